use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::lane_turns::{LaneTurns, Waiting};
use crate::{Call, CallId, Counter, Lane};

/// One chat's ordered calls: those that wait, and the one in flight that they wait for.
#[derive(Debug, Default)]
pub(super) struct Line {
    /// The waiting calls of each lane, sorted by their order. That is a call's own id, or that of
    /// the older call whose place it took. A repeated call keeps its order, so it goes before later
    /// ones.
    queues: [BTreeSet<(CallId, CallId)>; Lane::COUNT],
    lane_turns: LaneTurns,
    /// The units that each lane's calls will spend on each counter, kept so that no forecast has
    /// to walk a queue.
    load: SmallVec<[(Counter, [u32; Lane::COUNT]); 3]>,
    /// The one call that is trying to go.
    pub(super) head: Option<CallId>,
    /// One at most, except just after two lines have turned out to be one chat.
    pub(super) in_flight: SmallVec<[CallId; 1]>,
}

impl Line {
    pub(super) fn len(&self) -> usize {
        self.queues.iter().map(BTreeSet::len).sum::<usize>() + self.in_flight.len()
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = CallId> {
        self.queues.iter().flatten().map(|(_, id)| *id).chain(self.in_flight.iter().copied())
    }

    /// The call that is to go next.
    pub(super) fn first(&self) -> Option<CallId> {
        self.queues[self.lane_turns.pick(self.lanes())?].first().map(|(_, id)| *id)
    }

    pub(super) fn top_lane(&self) -> Option<Lane> {
        [Lane::Reply, Lane::Normal, Lane::Bulk].into_iter().find(|lane| self.lanes()[lane.rank()])
    }

    pub(super) fn reorder(&mut self, id: CallId, lane: Lane, from: CallId, to: CallId) {
        if self.queues[lane.rank()].remove(&(from, id)) {
            self.queues[lane.rank()].insert((to, id));
        }
    }

    /// Adds a new call, or one that was in flight and is to go again.
    pub(super) fn insert(&mut self, id: CallId, order: CallId, call: &Call) {
        self.in_flight.retain(|other| *other != id);
        self.queues[call.lane.rank()].insert((order, id));
        self.add_load(call, u32::saturating_add);
    }

    pub(super) fn remove(&mut self, id: CallId, order: CallId, call: &Call) {
        self.in_flight.retain(|other| *other != id);
        self.head.take_if(|head| *head == id);
        if self.queues[call.lane.rank()].remove(&(order, id)) {
            self.add_load(call, u32::saturating_sub);
        }
    }

    /// Marks a call as in flight, whether it has waited here or not.
    pub(super) fn depart(&mut self, id: CallId, order: CallId, call: &Call) {
        self.remove(id, order, call);
        self.head = None;
        self.lane_turns.served(call.lane, self.lanes());
        self.in_flight.push(id);
    }

    /// The units that waiting calls of this lane and higher ones will spend on `counter`.
    pub(super) fn load(&self, counter: Counter, lane: Lane) -> u32 {
        let by_lane = self.load.iter().find(|(other, _)| *other == counter);
        by_lane.map_or(0, |(_, units)| {
            units[..=lane.rank()].iter().fold(0, |a, b| b.saturating_add(a))
        })
    }

    fn lanes(&self) -> Waiting {
        self.queues.each_ref().map(|lane| !lane.is_empty())
    }

    fn add_load(&mut self, call: &Call, apply: fn(u32, u32) -> u32) {
        let charges = call.charges.iter().map(|charge| (charge.counter, charge.cost));
        for (charged, cost) in charges.chain(call.gauge.as_ref().map(|gauge| (gauge.own, 1))) {
            let known = self.load.iter().position(|(counter, _)| *counter == charged);
            let place = known.unwrap_or_else(|| {
                self.load.push((charged, [0; Lane::COUNT]));
                self.load.len() - 1
            });
            let units = &mut self.load[place].1[call.lane.rank()];
            *units = apply(*units, cost);
        }
        self.load.retain(|(_, units)| *units != [0; Lane::COUNT]);
    }
}
