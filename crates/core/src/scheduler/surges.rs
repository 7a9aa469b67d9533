//! A surge is more replies than an advisory limit allows. They go anyway, and lower lanes slow
//! down.

use std::collections::VecDeque;

use super::lane_turns::PASSED_OVER_AT_MOST;
use crate::table::{Expires, Table, TableCap};
use crate::{Charge, Counter, Lane, Time};

/// The recent replies on each advisory counter.
#[derive(Debug)]
pub(super) struct Surges {
    by_counter: Table<Counter, Flow>,
}

#[derive(Debug, Default)]
struct Flow {
    /// When each recent reply leaves the window. No more than the limit's count are kept.
    replies_until: VecDeque<Time>,
    /// When a lower lane may next send. The window is always full in a surge, so this goes by the
    /// clock.
    next_share: Time,
    last_share: Lane,
}

impl Expires for Flow {
    fn is_over(&self, now: Time) -> bool {
        self.replies_until.back().is_none_or(|until| *until <= now)
    }
}

impl Surges {
    pub(super) fn new(cap: &TableCap) -> Self {
        Self { by_counter: Table::new(cap) }
    }

    /// How many replies have left within the limit's window.
    pub(super) fn replies(&self, counter: Counter, now: Time) -> usize {
        self.by_counter.get(&counter, now).map_or(0, |flow| {
            flow.replies_until.len() - flow.replies_until.partition_point(|until| *until <= now)
        })
    }

    pub(super) fn next_share(&self, counter: Counter, now: Time) -> Time {
        self.by_counter.get(&counter, now).map_or(now, |flow| flow.next_share)
    }

    /// The two lower lanes take turns at the share.
    pub(super) fn lane_to_share(&self, counter: Counter, now: Time) -> Lane {
        let last = self.by_counter.get(&counter, now).map(|flow| flow.last_share);
        if last == Some(Lane::Normal) { Lane::Bulk } else { Lane::Normal }
    }

    pub(super) fn departed(&mut self, charge: &Charge, lane: Lane, now: Time) {
        let Charge { counter, rule, .. } = *charge;
        if lane == Lane::Reply
            && (self.by_counter.get_mut(&counter).is_some() || self.by_counter.has_room(now))
        {
            let replies = &mut self.by_counter.get_or_insert(counter, Flow::default).replies_until;
            replies.drain(..replies.len().saturating_sub(rule.count() as usize));
            replies.push_back(now + rule.period());
        } else if let Some(flow) = self.by_counter.get_mut(&counter) {
            flow.last_share = lane;
            flow.next_share = now + rule.time_for(u32::from(PASSED_OVER_AT_MOST) + 1);
        }
    }
}
