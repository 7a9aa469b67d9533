//! A call waits in its chat's line, then at the gate of whatever is in its way.

use super::gates::{GatePosition, Obstacle};
use super::{SOON, Scheduler, State};
use crate::{Action, Call, CallId, Cause, Charge, Key, Lane, NotUntil, Refusal, Request, Time};

impl Scheduler {
    /// Starts a new or a repeated call waiting.
    pub(super) fn enqueue(&mut self, id: CallId, now: Time) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        entry.state = State::Queued;
        match entry.call.line {
            Some(key) => {
                self.timers.set(id, entry.deadline);
                self.changed_lines.push_back(key);
            }
            None => self.take_turn(id, now),
        }
    }

    /// Makes the call whose turn it is the line's head, unless one is in flight.
    pub(super) fn advance_line(&mut self, key: Key, now: Time) {
        let Some(line) = self.lines.get(&key).filter(|it| it.in_flight.is_empty()) else { return };
        let Some(first) = line.first() else {
            self.lines.remove(&key);
            return;
        };
        let is_raised = self.calls.get(&first).is_some_and(|head| {
            head.state == State::Parked && self.urgency(&head.call, now) < head.place.lane
        });
        if line.head != Some(first) || is_raised {
            if let Some(old) = self.lines.get_mut(&key).and_then(|line| line.head.replace(first)) {
                self.step_back(old, now);
            }
            self.take_turn(first, now);
        }
    }

    /// Puts a call that was trying to go back into its line.
    pub(super) fn step_back(&mut self, id: CallId, now: Time) {
        self.release_lease(id, now);
        self.leave_gate(id, now);
        if let Some(entry) = self.calls.get_mut(&id) {
            entry.state = State::Queued;
            self.timers.set(id, entry.deadline);
        }
    }

    /// Nothing in its own chat is ahead of the call any more.
    pub(super) fn take_turn(&mut self, id: CallId, now: Time) {
        let turn = self.next_in_sequence();
        let Some(lane) = self.calls.get(&id).map(|it| self.urgency(&it.call, now)) else { return };
        let Some(entry) = self.calls.get_mut(&id) else { return };
        if entry.rests_until > now {
            entry.state = State::Resting;
            self.timers.set(id, entry.rests_until);
            return;
        }
        entry.place =
            GatePosition { lane, turn: entry.inherited_turn.take().unwrap_or(turn), call: id };
        let Some(entry) = self.calls.get(&id) else { return };
        let frozen = self.freezes.covering(&entry.call, entry.deadline, now).is_some();
        let crowded =
            entry.call.counters().find(|it| self.gates.ahead(Obstacle::Limit(*it), lane) > 0);
        let charge = entry.call.charges.iter().find(|it| Some(it.counter) == crowded).copied();
        match crowded {
            // Asking now could snatch a slot from calls that have waited longer.
            Some(counter) if !frozen => {
                let obstacle = Obstacle::Limit(counter);
                self.park(id, obstacle, self.gates.opens(obstacle), now);
                if lane == Lane::Reply && charge.is_some_and(|it| self.is_surging(&it, 0, now)) {
                    self.gates.open(obstacle, now);
                }
            }
            _ => self.try_to_go(id, now),
        }
    }

    pub(super) fn park(&mut self, id: CallId, obstacle: Obstacle, until: Time, now: Time) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        if let Some(left) = entry.gate.replace(obstacle).filter(|left| *left != obstacle) {
            self.gates.leave(left, entry.place, now);
        }
        self.gates.park(obstacle, entry.place, until);
        self.timers.set(id, entry.deadline);
        entry.state = State::Parked;
        entry.earliest = entry.earliest.max(until);
        entry.held_by = Some(match obstacle {
            Obstacle::Limit(counter) => counter.limit.into(),
            Obstacle::Freeze(_) => Cause::Freeze,
        });
    }

    pub(super) fn leave_gate(&mut self, id: CallId, now: Time) {
        if let Some(entry) = self.calls.get_mut(&id)
            && let Some(obstacle) = entry.gate.take()
        {
            self.gates.leave(obstacle, entry.place, now);
        }
    }

    /// The call's hold has run out.
    pub(super) fn expire(&mut self, id: CallId, now: Time) {
        let Some(entry) = self.calls.get(&id) else { return };
        let opens = entry.gate.map_or(now, |obstacle| self.gates.opens(obstacle));
        let frozen = self.freezes.covering(&entry.call, entry.deadline, now);
        let thaws = frozen.map_or(now, |frozen| frozen.freeze.until);
        let wait = entry.earliest.max(opens).max(thaws).since(now).max(SOON);
        let cause = frozen.map(|_| Cause::Freeze).or(entry.held_by).unwrap_or(Cause::Order);
        self.refuse(id, Refusal { wait, cause }, now);
    }

    /// The refusal for a call that an announced freeze will not let go in time.
    pub(super) fn refusal_by_freeze(
        &self,
        call: &Call,
        deadline: Time,
        now: Time,
    ) -> Option<Refusal> {
        let frozen = self.freezes.covering(call, deadline, now)?;
        let until = frozen.freeze.until;
        let too_long = frozen.freeze.long && until > now && !call.persistent;
        let hopeless = !call.queued || frozen.resume > deadline || too_long;
        hopeless.then(|| Refusal { wait: until.since(now), cause: Cause::Freeze })
    }

    /// The refusal for a newcomer whose gauge cannot let it past the calls ahead of it in time.
    pub(super) fn refusal_by_gauge(
        &self,
        call: &Call,
        deadline: Time,
        now: Time,
    ) -> Option<Refusal> {
        let gauge = call.gauge.as_ref()?;
        let line = call.line.and_then(|key| self.lines.get(&key));
        let in_line = line.map_or(0, |line| line.load(gauge.own, call.lane));
        let at_gate = self.gates.ahead(Obstacle::Limit(gauge.shared?), call.lane);
        let ahead = in_line.max(u32::try_from(at_gate).unwrap_or(u32::MAX));
        let later = self.gauges.wait(call, ahead, now).filter(|later| later.until > deadline)?;
        Some(Refusal { wait: later.until.since(now), cause: later.counter.limit.into() })
    }

    /// Asks the ledger when a new call could go, given the calls ahead of it.
    pub(super) fn forecast(&self, id: CallId, call: &Call, now: Time) -> Option<Request> {
        let is_reply = self.is_reply(call, now);
        // Replies may exceed an advisory limit when there are many, so it delays none for long.
        let load =
            self.load_ahead(call, now).filter(|(it, _)| !(is_reply && self.gives_way(it, now)));
        (!call.charges.is_empty()).then(|| Request::Forecast { call: id, load: load.collect() })
    }

    /// Each of a newcomer's charges, with the units that go first on its counter.
    pub(super) fn load_ahead(&self, call: &Call, now: Time) -> impl Iterator<Item = (Charge, u32)> {
        let line = call.line.and_then(|key| self.lines.get(&key));
        let lane = self.raised(call.lane, call, now);
        self.charges_of(call, now).into_iter().map(move |charge| {
            let in_line = line.map_or(0, |line| line.load(charge.counter, call.lane));
            let at_gate = self.gates.ahead(Obstacle::Limit(charge.counter), lane);
            // The line's head may be at that gate too, so a sum could count it twice.
            (charge, in_line.max(u32::try_from(at_gate).unwrap_or(u32::MAX)))
        })
    }

    pub(super) fn apply_forecast(&mut self, id: CallId, earliest: NotUntil, now: Time) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        if !matches!(entry.state, State::Queued | State::Parked) || entry.repeats > 0 {
            return;
        }
        let cause = Cause::Limit(earliest.counter.limit);
        if earliest.until > entry.earliest {
            entry.earliest = earliest.until;
            entry.held_by = Some(cause);
        }
        if earliest.until > entry.deadline {
            let wait = entry.earliest.since(now);
            self.refuse(id, Refusal { wait, cause }, now);
        }
    }

    pub(super) fn ask(&mut self, request: Request) {
        self.actions.push_back(Action::Ask(request));
    }
}
