use std::collections::BTreeSet;

use foldhash::HashMap;

use super::lane_turns::{LaneTurns, Waiting};
use crate::timers::Timers;
use crate::{CallId, Counter, Lane, Scope, Time};

/// Something that calls wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Obstacle {
    Limit(Counter),
    Freeze(Scope),
}

/// A call's place at any gate: by lane, then by when it reached the head of its chat's queue.
/// A chat's next call starts at the back, which is how chats take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GatePosition {
    pub(super) lane: Lane,
    pub(super) turn: u64,
    pub(super) call: CallId,
}

/// A gate is the queue of the calls that wait for one obstacle.
///
/// It has one timer, and lets one call at a time ask the ledger again. So the cost of a departure
/// does not depend on how many calls wait, and an obstacle that nobody waits for costs nothing.
#[derive(Debug, Default)]
pub(super) struct Gates {
    gates: HashMap<Obstacle, Gate>,
    openings: Timers<Obstacle>,
}

#[derive(Debug, Default)]
struct Gate {
    waiting: [BTreeSet<GatePosition>; Lane::COUNT],
    /// The call that was let through, and has no answer from the ledger yet.
    candidate: Option<GatePosition>,
    opens: Time,
    lane_turns: LaneTurns,
}

impl Gate {
    fn first(&self) -> Option<GatePosition> {
        self.waiting[self.lane_turns.pick(self.lanes())?].first().copied()
    }

    fn lanes(&self) -> Waiting {
        self.waiting.each_ref().map(|lane| !lane.is_empty())
    }
}

impl Gates {
    /// How many calls at this obstacle go before a newcomer in `lane`.
    pub(super) fn ahead(&self, obstacle: Obstacle, lane: Lane) -> usize {
        self.gates.get(&obstacle).map_or(0, |gate| {
            let waiting: usize = gate.waiting[..=lane.rank()].iter().map(BTreeSet::len).sum();
            waiting + usize::from(gate.candidate.is_some_and(|candidate| candidate.lane <= lane))
        })
    }

    /// How many replies wait at this obstacle, apart from the candidate.
    pub(super) fn replies_waiting(&self, obstacle: Obstacle) -> usize {
        self.gates.get(&obstacle).map_or(0, |gate| gate.waiting[Lane::Reply.rank()].len())
    }

    /// Makes this lane go next, unless a reply is waiting.
    pub(super) fn favour(&mut self, obstacle: Obstacle, lane: Lane) {
        if let Some(gate) = self.gates.get_mut(&obstacle) {
            gate.lane_turns.favour(if gate.lanes()[Lane::Reply.rank()] {
                Lane::Reply
            } else {
                lane
            });
        }
    }

    pub(super) fn opens(&self, obstacle: Obstacle) -> Time {
        self.gates.get(&obstacle).map_or(Time::EPOCH, |gate| gate.opens)
    }

    /// Makes a call wait. The first in line sets the time at which the gate opens.
    pub(super) fn park(&mut self, obstacle: Obstacle, place: GatePosition, until: Time) {
        let gate = self.gates.entry(obstacle).or_default();
        gate.candidate.take_if(|candidate| candidate.call == place.call);
        gate.waiting[place.lane.rank()].insert(place);
        if gate.first() == Some(place) {
            gate.opens = until;
        }
        if gate.candidate.is_none() {
            self.openings.set(obstacle, gate.opens);
        }
    }

    /// Takes out a waiting call or the candidate. If it was first, the next one gets its try.
    pub(super) fn leave(&mut self, obstacle: Obstacle, place: GatePosition, now: Time) {
        let Some(gate) = self.gates.get_mut(&obstacle) else { return };
        let was_candidate =
            gate.candidate.take_if(|candidate| candidate.call == place.call).is_some();
        let was_first = gate.first() == Some(place);
        gate.waiting[place.lane.rank()].remove(&place);
        if was_candidate {
            gate.lane_turns.served(place.lane, gate.lanes());
        }
        if gate.candidate.is_none() && gate.first().is_none() {
            self.gates.remove(&obstacle);
            self.openings.clear(obstacle);
        } else if was_candidate || was_first {
            self.open(obstacle, now);
        }
    }

    /// The obstacle may have gone sooner than expected.
    pub(super) fn open(&mut self, obstacle: Obstacle, now: Time) {
        if let Some(gate) = self.gates.get_mut(&obstacle) {
            gate.opens = now;
            if gate.candidate.is_none() {
                self.openings.set(obstacle, now);
            }
        }
    }

    /// The next call to be let through. It must [`park`](Self::park) or [`leave`](Self::leave).
    pub(super) fn pop_candidate(&mut self, now: Time) -> Option<CallId> {
        let gate = self.gates.get_mut(&self.openings.pop_due(now)?)?;
        gate.candidate =
            gate.lane_turns.pick(gate.lanes()).and_then(|rank| gate.waiting[rank].pop_first());
        gate.candidate.map(|candidate| candidate.call)
    }

    pub(super) fn next_opening(&self) -> Option<Time> {
        self.openings.next()
    }
}
