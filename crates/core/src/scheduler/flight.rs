//! A call leaves, and what comes back decides whether it goes again.

use std::time::Duration;

use super::gates::Obstacle;
use super::margins::FULL_MARGIN;
use super::{Scheduler, State};
use crate::{
    Action, Arrival, CallId, Cause, Freeze, Lane, LeaseId, Next, Outcome, Pause, Record, Request,
    Time,
};

/// Often enough that a lease survives one lost renewal.
const RENEW_EVERY: Duration = Duration::from_secs(3);

impl Scheduler {
    /// The last byte of the call has been written.
    pub fn handle_written(&mut self, id: CallId, now: Time) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        let State::InFlight { lease, written } = &mut entry.state else { return };
        *written = Some(now);
        if lease.is_none() {
            return;
        }
        // An upload is not timed: it is still on its way long after its last byte was written.
        let crowded = entry.call.advisory_charge().filter(|charge| {
            entry.call.timed && self.gates.ahead(Obstacle::Limit(charge.counter), Lane::Bulk) > 0
        });
        let margin = crowded.map_or(FULL_MARGIN, |it| self.margins.next_margin(it, now));
        entry.departure.short_margin = (margin < FULL_MARGIN).then_some(margin);
        self.timers.set(id, now + margin);
    }

    /// An attempt has ended.
    pub fn handle_outcome(&mut self, id: CallId, outcome: Outcome, now: Time) -> Next {
        let Some(entry) = self.calls.get_mut(&id).filter(|entry| entry.is_in_flight()) else {
            return Next::Finish;
        };
        let edit = entry.call.edit.inspect(|edit| self.edits.landed(edit, &outcome, now));
        if let Some(edit) = entry.call.edit.as_mut().filter(|_| outcome == Outcome::Mended) {
            // A newer edit must not replace this one. It might be rejected in its turn, and so
            // might each after it, while the message never changed.
            (edit.content, edit.kind) = (None, edit.kind.child([id.0.to_le_bytes()]));
        }
        if outcome != Outcome::NotSent && !entry.departure.is_read {
            self.gauges.assume_spent(&entry.call);
        }
        match outcome {
            Outcome::NotSent => self.release_lease(id, now),
            _ => self.settle_lease(id, &outcome, now),
        }
        let failed = outcome == Outcome::Unknown;
        let goes_again_at = match outcome {
            Outcome::Answered | Outcome::Rejected => {
                self.note_pass(id, now);
                self.learn_from_pass(id, now);
                None
            }
            Outcome::Mended => {
                self.note_pass(id, now);
                Some(now)
            }
            Outcome::Paused(pause) => self.handle_pause(id, pause, now),
            Outcome::Unknown => self.back_off(id, false, now),
            Outcome::NotSent => self.back_off(id, true, now),
        };
        let next = self.repeat_or_finish(id, goes_again_at, now);
        if failed {
            self.set_aside(id, now);
        }
        edit.iter().for_each(|edit| self.skip_unchanged(edit.message, now));
        self.run(now);
        next
    }

    /// Tells the driver to send a call that has waited.
    pub(super) fn depart(&mut self, id: CallId, lease: Option<LeaseId>, now: Time) {
        self.leave_gate(id, now);
        self.drop_overtaken(id, now);
        self.start_flight(id, lease, now);
        let held_by = self.calls.get(&id).and_then(|entry| entry.held_by);
        self.actions.push_back(Action::Send { call: id, held_by });
    }

    pub(super) fn start_flight(&mut self, id: CallId, lease: Option<LeaseId>, now: Time) {
        let lane = self.calls.get(&id).map(|it| self.raised(it.call.lane, &it.call, now));
        let lane = lane.unwrap_or_default();
        self.note_departure(id, lane);
        let Some(entry) = self.calls.get_mut(&id) else { return };
        for charge in entry.call.charges.iter().filter(|charge| charge.leeway.advisory) {
            self.surges.departed(charge, lane, now);
        }
        entry.state = State::InFlight { lease, written: None };
        (entry.departure.at, entry.departure.is_read) = (now, false);
        if let Some(key) = entry.call.line {
            self.lines.entry(key).or_default().depart(id, entry.order, &entry.call);
        }
        self.guesses.departed(id, &entry.call.scopes, now);
        match lease {
            Some(_) => self.timers.set(id, now + RENEW_EVERY),
            None => self.timers.clear(id),
        }
    }

    pub(super) fn renew_lease(&mut self, id: CallId, now: Time) {
        if let Some(entry) = self.calls.get_mut(&id)
            && let State::InFlight { lease: Some(lease), written } = entry.state
        {
            // This answer is already late, so the margin is told now and not only when it comes.
            if written.is_some_and(|written| now >= written + FULL_MARGIN)
                && let Some(charge) = entry.call.advisory_charge().filter(|_| entry.call.timed)
                && !std::mem::replace(&mut entry.departure.is_known_slow, true)
            {
                self.margins.observe(charge, FULL_MARGIN, now);
            }
            self.timers.set(id, now + RENEW_EVERY);
            self.ask(Request::Renew { lease, presumed_arrived: written.is_some() });
        }
    }

    fn settle_lease(&mut self, id: CallId, outcome: &Outcome, now: Time) {
        let answered = *outcome != Outcome::Unknown;
        let rejected = matches!(
            outcome,
            Outcome::Rejected | Outcome::Mended | Outcome::Paused(Pause { repeatable: true, .. })
        );
        let Some(entry) = self.calls.get_mut(&id) else { return };
        let State::InFlight { lease, written } = &mut entry.state else { return };
        let round_trips = self.round_trips.entry(entry.call.upstream).or_default();
        if let Some(written) = written.filter(|_| answered && entry.call.timed) {
            let took = now.since(written);
            round_trips.observe(took);
            if let Some(charge) = entry.call.advisory_charge() {
                let credit = round_trips.credit_once_warm().min(charge.rule.largest_credit());
                if !entry.departure.is_known_slow {
                    self.margins.observe(charge, took.saturating_sub(credit), now);
                }
                if let (Some(margin), Outcome::Paused(_)) = (entry.departure.short_margin, outcome)
                {
                    self.margins.refused(charge, margin, took, now);
                }
            }
        }
        let credit = if answered { round_trips.credit() } else { Duration::ZERO };
        if let Some(lease) = lease.take() {
            self.ask(Request::Settle {
                lease,
                arrival: Arrival { answered: now, credit, rejected },
            });
        }
    }

    fn note_pass(&mut self, id: CallId, now: Time) {
        let Some(entry) = self.calls.get(&id) else { return };
        self.guesses.passed(id, &entry.call.scopes, now);
        for scope in entry.call.scopes.iter().skip(1) {
            self.gates.open(Obstacle::Freeze(*scope), now);
        }
    }

    /// Freezes what the platform refused, and tells when the call could go again, if it may.
    fn handle_pause(&mut self, id: CallId, pause: Pause, now: Time) -> Option<Time> {
        let entry = self.calls.get_mut(&id)?;
        let call = &entry.call;
        let wait = pause.wait.unwrap_or_else(|| call.retry.backoff_after(entry.repeats));
        let (until, long) = (now + wait, wait > call.retry.longest_pause);
        let jitter = call.retry.draw_jitter(&mut self.rng);

        match call.scopes.get(pause.scope..) {
            Some(scopes @ [scope, wider @ ..]) => {
                let proven = wider.first().filter(|wide| {
                    long && !pause.named && self.guesses.is_proven(id, **wide, until, now)
                });
                for (place, scope) in [scope].into_iter().chain(proven).enumerate() {
                    let label = pause.labels.get(place).cloned().unwrap_or_default();
                    let freeze = Freeze { scope: *scope, until, long, label };
                    let extended = self.freezes.extend(freeze, jitter, now);
                    self.actions.extend(extended.map(Record::Frozen).map(Action::Record));
                }
                if pause.named || proven.is_some() {
                    self.guesses.passed(id, wider, now);
                } else {
                    self.guesses.refused(id, scopes, &pause.labels, until, now);
                }
                for scope in wider {
                    self.gates.open(Obstacle::Freeze(*scope), now);
                }
            }
            // With no scope to freeze, the call keeps the pause by itself.
            _ => entry.rests_until = until + jitter,
        }
        entry.held_by = Some(Cause::Freeze);
        let goes_again = pause.repeatable && call.queued && (!long || call.persistent);
        self.learn_from_pause(id, &pause, wait, now);
        goes_again.then_some(until + jitter)
    }

    /// Tells when a failed call could go again, if it may.
    fn back_off(&mut self, id: CallId, had_no_effect: bool, now: Time) -> Option<Time> {
        let entry = self.calls.get_mut(&id)?;
        let retry = &entry.call.retry;
        let backoff = retry.backoff_after(entry.repeats);
        entry.rests_until = now + backoff + retry.draw_jitter(&mut self.rng);
        entry.held_by = Some(Cause::Backoff);
        if !had_no_effect && !entry.call.safe_to_repeat {
            // Once the platform has forgotten this attempt, a repeat could be a duplicate.
            let forgotten = entry.departure.at + entry.call.deduplicated_for?;
            entry.call.hold = entry.call.hold.saturating_sub(entry.deadline.since(forgotten));
            entry.deadline = entry.deadline.min(forgotten);
        }
        Some(entry.rests_until)
    }

    fn repeat_or_finish(&mut self, id: CallId, goes_again_at: Option<Time>, now: Time) -> Next {
        let Some(entry) = self.calls.get_mut(&id) else { return Next::Finish };
        let allowed =
            entry.call.persistent || entry.repeats < entry.call.retry.repeats && !self.closing;
        if !(allowed && goes_again_at.is_some_and(|at| at <= entry.deadline)) {
            self.remove(id, now);
            return Next::Finish;
        }
        entry.repeats += 1;
        if let Some(line) = entry.call.line.and_then(|key| self.lines.get_mut(&key)) {
            line.insert(id, entry.order, &entry.call);
        }
        self.enqueue(id, now);
        if let Some(newer) = self.replacement_for(id) {
            self.replace(id, newer, now);
        }
        Next::Repeat
    }
}
