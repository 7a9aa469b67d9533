//! A call whose turn has come is checked against the freezes, and asks the ledger for its slots.

use std::time::Duration;

use super::gates::Obstacle;
use super::terms::takes_leeway;
use super::{Entry, SOON, Scheduler, State};
use crate::{
    Answer, Call, CallId, Cap, Cause, Charges, Lane, LeaseId, NotUntil, Refusal, Request, Time,
    Verdict,
};

/// How long the first answer may take. It doubles with each one missed.
const FIRST_TIMEOUT: Duration = Duration::from_millis(250);
/// A slot that is granted must be known, and renewed, well before its lease ends. A short timeout
/// also means that a ledger which is back is soon asked again.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(2);

impl Scheduler {
    /// The ledger has answered, perhaps too late to matter.
    pub fn handle_answer(&mut self, answer: Answer, now: Time) {
        match answer {
            Answer::Forecast { call, earliest } => self.apply_forecast(call, earliest, now),
            Answer::Reserve { call, lease, verdict, fullest } => {
                if let Some(entry) = self.calls.get_mut(&call)
                    && entry.state == State::Asking(lease)
                {
                    entry.departure.fullest = fullest;
                }
                self.apply_verdict(call, lease, verdict, now);
            }
        }
        self.run(now);
    }

    pub(super) fn try_to_go(&mut self, id: CallId, now: Time) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        self.gauges.resolve(&mut entry.call, now);
        let told_to_wait = entry.told_to_wait.take();
        if self.stop_for_freeze(id, now) {
            return;
        }
        let Some(entry @ Entry { call, .. }) = self.calls.get(&id) else { return };
        if let Some(later) = told_to_wait.or_else(|| self.gauges.wait(call, 0, now)) {
            return self.wait_for(id, later, now);
        }
        let Some(charges) = self.charges_to_reserve(call, now) else {
            return self.depart(id, None, now);
        };
        let lease = LeaseId(self.rng.u64(..));
        let spread = entry.deadline > now;
        let timeout = FIRST_TIMEOUT.saturating_mul(2_u32.saturating_pow(entry.unanswered_asks));
        self.timers.set(id, now + timeout.min(LONGEST_TIMEOUT));
        if let Some(entry) = self.calls.get_mut(&id) {
            entry.state = State::Asking(lease);
            entry.departure.took_leeway = takes_leeway(&charges);
        }
        self.ask(Request::Reserve { call: id, lease, charges, spread });
    }

    /// What to ask the ledger for. `None` if the call can go without asking.
    pub(super) fn charges_to_reserve(&self, call: &Call, now: Time) -> Option<Charges> {
        let mut charges = self.charges_of(call, now);
        charges.extend(self.gauge_charges(call, now));
        // The driver checks the address's strikes, and other nodes' order, when it is asked.
        let must_ask =
            call.queued && call.tolerance.is_some() || self.shares_ledger && call.line.is_some();
        (must_ask || !charges.is_empty()).then_some(charges)
    }

    /// No answer came. Whatever became of that question, withdraw it and put a new one.
    pub(super) fn ask_again(&mut self, id: CallId, now: Time) {
        self.release_lease(id, now);
        let Some(entry) = self.calls.get_mut(&id) else { return };
        entry.unanswered_asks += 1;
        entry.held_by = Some(Cause::Ledger);
        if entry.deadline <= now {
            self.refuse(id, Refusal { wait: SOON, cause: Cause::Ledger }, now);
        } else {
            self.try_to_go(id, now);
        }
    }

    /// Gives back what the call has reserved, or may have.
    pub(super) fn release_lease(&mut self, id: CallId, now: Time) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        let lease = match &mut entry.state {
            State::InFlight { lease, .. } => lease.take(),
            &mut State::Asking(lease) => {
                entry.state = State::Queued;
                Some(lease)
            }
            _ => None,
        };
        if let Some(lease) = lease {
            for counter in entry.call.counters() {
                self.gates.open(Obstacle::Limit(counter), now);
            }
            self.ask(Request::Release(lease));
        }
    }

    fn apply_verdict(&mut self, id: CallId, lease: LeaseId, verdict: Verdict, now: Time) {
        let entry = self.calls.get_mut(&id);
        let state = entry.as_ref().map(|entry| entry.state);
        let Some(entry) = entry.filter(|entry| entry.state == State::Asking(lease)) else {
            let in_use =
                matches!(state, Some(State::InFlight { lease: Some(it), .. }) if it == lease);
            if verdict == Verdict::Now && !in_use {
                self.ask(Request::Release(lease));
            }
            return;
        };
        if verdict == Verdict::Now {
            // A freeze may have come since the ledger was asked.
            if !self.stop_for_freeze(id, now) {
                self.depart(id, Some(lease), now);
            }
            return;
        }
        // Nothing was reserved, so there is nothing to release.
        entry.state = State::Queued;
        match verdict {
            Verdict::Later(later) => self.wait_for(id, later, now),
            Verdict::Frozen => self.try_to_go(id, now),
            _ => self.refuse(id, Refusal { wait: SOON, cause: Cause::Full(Cap::Keys) }, now),
        }
    }

    /// Parks the call at a limit's gate, or refuses it if that would take too long.
    fn wait_for(&mut self, id: CallId, later: NotUntil, now: Time) {
        if self.calls.get(&id).is_some_and(|entry| later.until <= entry.deadline) {
            let until = self.next_try(id, later, now);
            self.park(id, Obstacle::Limit(later.counter), until, now);
        } else {
            let cause = later.counter.limit.into();
            self.refuse(id, Refusal { wait: later.until.since(now), cause }, now);
        }
    }

    /// Parks or refuses the call if it is frozen, and tells whether it was.
    fn stop_for_freeze(&mut self, id: CallId, now: Time) -> bool {
        let Some(entry) = self.calls.get(&id) else { return true };
        if let Some(refusal) = self.refusal_by_freeze(&entry.call, entry.deadline, now) {
            self.refuse(id, refusal, now);
            return true;
        }
        let announced = self.freezes.covering(&entry.call, entry.deadline, now);
        let announced = announced.map(|frozen| (frozen.freeze.scope, frozen.resume));
        // A guess is too weak a reason to fail a call that is never queued.
        let guess = self.guesses.covering(&entry.call.scopes, now).filter(|_| entry.call.queued);
        let guessed = guess.map(|guess| (guess.freeze.scope, guess.freeze.until));
        let Some((scope, until)) = announced.or(guessed) else { return false };
        if until > entry.deadline && guess.is_some_and(|guess| !guess.is_being_probed()) {
            self.refuse(id, Refusal { wait: until.since(now), cause: Cause::Freeze }, now);
            return true;
        }
        self.release_lease(id, now);
        self.park(id, Obstacle::Freeze(scope), until, now);
        true
    }

    /// When to try again for a limit that says `later`. A surge of replies keeps it full, so a
    /// lower lane comes back for its share instead.
    fn next_try(&mut self, id: CallId, later: NotUntil, now: Time) -> Time {
        let Some(entry) = self.calls.get(&id) else { return later.until };
        let charge = entry.call.charges.iter().find(|charge| charge.counter == later.counter);
        if !charge.is_some_and(|charge| self.is_surging(charge, 0, now)) {
            return later.until;
        }
        // Passing the turn on from the reply lane would only bring it straight back.
        let is_raised = entry.place.lane == Lane::Reply;
        let lane =
            if is_raised { Lane::Reply } else { self.surges.lane_to_share(later.counter, now) };
        self.gates.favour(Obstacle::Limit(later.counter), lane);
        later.until.min(self.surges.next_share(later.counter, now).max(now))
    }
}
