//! A new call goes at once, waits or is refused.

use super::gates::{GatePosition, Obstacle};
use super::line::Line;
use super::terms::takes_leeway;
use super::{CallId, Departure, Entry, SOON, Scheduler, State};
use crate::{
    Action, Answer, Call, Cap, Cause, LeaseId, NotUntil, Refusal, Request, Time, Verdict, WaitStats,
};

/// What [`Scheduler::admit`] has decided about a call that it has accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Admission {
    /// Send it now. No [`Action::Send`] follows.
    Go(CallId),
    /// An [`Action`] will say what becomes of it.
    Wait(CallId),
}

impl Scheduler {
    /// Accepts a call, and lets it go at once if nothing is in its way. It then joins no queue.
    ///
    /// `ask` puts a [`Request::Reserve`] to a ledger that answers at once. If it returns `None`, it
    /// must have reserved nothing, and the call waits as after [`handle_call`](Self::handle_call).
    ///
    /// # Errors
    /// The call is refused at once if a cap is reached, or a freeze or a gauge outlasts its hold.
    pub fn admit(
        &mut self,
        mut call: Call,
        ask: impl FnOnce(&Call, Request) -> Option<Answer>,
        now: Time,
    ) -> Result<Admission, Refusal> {
        let (id, replaced) = self.accept(&mut call, now)?;
        let reserved = self.is_unobstructed(&call, now).then(|| self.reserve(id, &call, ask, now));
        match reserved.unwrap_or(Err(None)) {
            Ok((lease, departure)) => {
                self.add_entry(id, call, now).departure = departure;
                self.start_flight(id, lease, now);
                self.run(now);
                Ok(Admission::Go(id))
            }
            Err(told_to_wait) => {
                self.add_waiting(id, call, replaced, told_to_wait, now);
                Ok(Admission::Wait(id))
            }
        }
    }

    /// Accepts a call. It ends with an [`Action::Refuse`] or [`Action::Drop`], a
    /// [`Next::Finish`](crate::Next::Finish) or a hang-up.
    ///
    /// # Errors
    /// As for [`admit`](Self::admit).
    pub fn handle_call(&mut self, mut call: Call, now: Time) -> Result<CallId, Refusal> {
        let (id, replaced) = self.accept(&mut call, now)?;
        self.add_waiting(id, call, replaced, None, now);
        Ok(id)
    }

    /// Returns the call's id, and the waiting edit that it replaces.
    fn accept(&mut self, call: &mut Call, now: Time) -> Result<(CallId, Option<CallId>), Refusal> {
        self.resolve_aliases(call, now);
        self.gauges.resolve(call, now);
        let deadline = now + call.hold;
        // A call that resumes is not behind those that wait, so they do not count against it.
        let too_many_ahead =
            || call.resumes.is_none().then(|| self.refusal_by_gauge(call, deadline, now))?;
        if let Some(refusal) = self.refusal_by_freeze(call, deadline, now).or_else(too_many_ahead) {
            return Err(refusal);
        }
        let replaced = self.replaced_by(call, deadline).filter(|_| !self.closing);
        if let Some(cause) = self.no_room_for(call, now).filter(|_| replaced.is_none()) {
            return Err(Refusal { wait: SOON, cause });
        }
        call.cancels.iter().for_each(|message| self.cancel_edits(*message, now));
        Ok((CallId(self.next_in_sequence()), replaced))
    }

    fn no_room_for(&mut self, call: &Call, now: Time) -> Option<Cause> {
        let in_line = call.line.and_then(|key| self.lines.get(&key)).map_or(0, Line::len);
        let of_bot = self.bots.get(&call.bot).map_or(0, |bot_calls| bot_calls.calls);
        // A persistent call that resumes another is the rest of something already begun.
        if self.closing && !(call.persistent && call.resumes.is_some()) {
            Some(Cause::Closing)
        } else if in_line >= self.caps.calls_per_chat {
            Some(Cause::Full(Cap::CallsPerChat))
        } else if call.queued && of_bot >= self.caps.calls_per_bot {
            Some(Cause::Full(Cap::CallsPerBot))
        } else if !self.freezes.has_room(now) {
            Some(Cause::Full(Cap::Keys))
        } else {
            None
        }
    }

    /// Whether only the ledger can keep a new call from going. Edits and resumed calls always join
    /// the queue, and a call whose gate is due to open goes before a new one.
    fn is_unobstructed(&self, call: &Call, now: Time) -> bool {
        let lane = self.raised(call.lane, call, now);
        call.edit.is_none()
            && call.resumes.is_none()
            && !self.shares_ledger
            && self.gates.next_opening().is_none_or(|opening| opening > now)
            && call.line.is_none_or(|key| !self.lines.contains_key(&key))
            && call.counters().all(|it| self.gates.ahead(Obstacle::Limit(it), lane) == 0)
            && self.freezes.covering(call, now + call.hold, now).is_none()
            && self.guesses.covering(&call.scopes, now).is_none()
            && self.gauges.wait(call, 0, now).is_none()
    }

    /// A call that costs nothing has its slots without a lease. The error is the wait that the
    /// ledger has named, if it has.
    fn reserve(
        &mut self,
        id: CallId,
        call: &Call,
        ask: impl FnOnce(&Call, Request) -> Option<Answer>,
        now: Time,
    ) -> Result<(Option<LeaseId>, Departure), Option<NotUntil>> {
        let Some(charges) = self.charges_to_reserve(call, now) else {
            return Ok((None, Departure::default()));
        };
        let (lease, took_leeway) = (LeaseId(self.rng.u64(..)), takes_leeway(&charges));
        let spread = !call.hold.is_zero();
        match ask(call, Request::Reserve { call: id, lease, charges, spread }) {
            Some(Answer::Reserve { verdict: Verdict::Now, fullest, .. }) => {
                Ok((Some(lease), Departure { fullest, took_leeway, ..Departure::default() }))
            }
            Some(Answer::Reserve { verdict: Verdict::Later(later), .. }) => Err(Some(later)),
            _ => Err(None),
        }
    }

    fn add_waiting(
        &mut self,
        id: CallId,
        call: Call,
        replaced: Option<CallId>,
        told_to_wait: Option<NotUntil>,
        now: Time,
    ) {
        let needs_forecast = call.resumes.is_none() && replaced.is_none() && told_to_wait.is_none();
        let forecast = needs_forecast.then(|| self.forecast(id, &call, now)).flatten();
        let edit = call.edit.inspect(|edit| self.edits.add(id, edit));
        if let Some(key) = call.line {
            self.lines.entry(key).or_default().insert(id, call.resumes.unwrap_or(id), &call);
        }
        self.add_entry(id, call, now).told_to_wait = told_to_wait;
        replaced.into_iter().for_each(|old| self.replace(old, id, now));
        edit.iter().for_each(|edit| self.skip_unchanged(edit.message, now));
        self.enqueue(id, now);
        self.run(now);
        if let Some(entry) = self.calls.get_mut(&id)
            && matches!(entry.state, State::Queued | State::Parked)
        {
            entry.held_by.get_or_insert(Cause::Order);
            self.actions.extend(forecast.map(Action::Ask));
        }
    }

    fn add_entry(&mut self, id: CallId, call: Call, now: Time) -> &mut Entry {
        if call.queued {
            self.bots.entry(call.bot).or_default().calls += 1;
        }
        let departures_before = self.departures_of(call.bot);
        self.calls.entry(id).or_insert(Entry {
            state: State::Queued,
            deadline: now + call.hold,
            order: call.resumes.unwrap_or(id),
            inherited_turn: call.resumes.map(|earlier| earlier.0),
            undoes: false,
            departure: Departure::default(),
            departures_before,
            wait_stats: WaitStats::default(),
            place: GatePosition { lane: call.lane, turn: 0, call: id },
            gate: None,
            held_by: None,
            told_to_wait: None,
            earliest: now,
            rests_until: now,
            repeats: 0,
            unanswered_asks: 0,
            call,
        })
    }
}
