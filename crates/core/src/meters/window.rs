use std::collections::VecDeque;

use crate::{Rule, Time};

/// A sliding window: the moment from which each spent unit counts, oldest first.
#[derive(Clone, Debug, Default)]
pub(super) struct Window {
    stamps: VecDeque<Time>,
}

impl Window {
    /// When `units` more fit, beside `held` ones in flight that cannot count from before `floor`.
    pub(super) fn free_at(&self, rule: &Rule, units: u32, held: u32, floor: Time) -> Time {
        let held = held as usize;
        let wanted = self.stamps.len() + held + units as usize;
        let Some(last_to_leave) = wanted.checked_sub(rule.count() as usize + 1) else {
            return Time::EPOCH;
        };
        // The held units stand in the order of leaving as if they were stamped at `floor`.
        let older = self.stamps.partition_point(|stamp| *stamp <= floor);
        let stamp = match last_to_leave {
            place if place < older => self.stamps.get(place),
            place if place < older + held => None,
            place => self.stamps.get(place - held),
        };
        stamp.copied().unwrap_or(floor) + rule.period()
    }

    /// Counts `cost` from `since`, and tells when the last of it leaves.
    /// What exceeds the limit is debt, which fills the windows that follow.
    pub(super) fn spend(&mut self, rule: &Rule, cost: u32, since: Time) -> Time {
        let mut stamp = since;
        for unit in 0..cost {
            stamp = since + rule.period().saturating_mul(unit / rule.count());
            let place = self.stamps.partition_point(|other| *other <= stamp);
            self.stamps.insert(place, stamp);
        }
        stamp + rule.period()
    }

    /// Takes out up to `units` that count from `since`.
    pub(super) fn remove(&mut self, units: u32, since: Time) {
        let first = self.stamps.partition_point(|stamp| *stamp < since);
        let same = self.stamps.range(first..).take(units as usize).filter(|it| **it == since);
        let end = first + same.count();
        self.stamps.drain(first..end);
    }

    pub(super) fn keep_newest(&mut self, units: u32) {
        self.stamps.drain(..self.stamps.len().saturating_sub(units as usize));
    }

    pub(super) fn len(&self) -> u32 {
        u32::try_from(self.stamps.len()).unwrap_or(u32::MAX)
    }

    pub(super) fn forget_expired(&mut self, rule: &Rule, now: Time) {
        while self.stamps.pop_front_if(|stamp| *stamp + rule.period() <= now).is_some() {}
    }

    pub(super) fn empty_at(&self, rule: &Rule) -> Time {
        self.stamps.back().map_or(Time::EPOCH, |stamp| *stamp + rule.period())
    }

    pub(super) fn stamps(&self) -> impl Iterator<Item = Time> {
        self.stamps.iter().copied()
    }
}
