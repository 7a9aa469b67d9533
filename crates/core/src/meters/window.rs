use std::collections::VecDeque;

use crate::{Rule, Time};

/// A sliding window: the moment from which each spent unit counts, oldest first.
///
/// Most windows never hold more than one, and take no memory of their own for it.
#[derive(Clone, Debug)]
pub(super) enum Window {
    Few(Option<Time>),
    Many(VecDeque<Time>),
}

impl Window {
    pub(super) const EMPTY: Self = Self::Few(None);

    /// When `units` more fit, beside `held` ones in flight that cannot count from before `floor`.
    pub(super) fn free_at(&self, rule: &Rule, units: u32, held: u32, floor: Time) -> Time {
        let held = held as usize;
        let wanted = self.len() as usize + held + units as usize;
        let Some(last_to_leave) = wanted.checked_sub(rule.count() as usize + 1) else {
            return Time::EPOCH;
        };
        // The held units stand in the order of leaving as if they were stamped at `floor`.
        let stamp = match self.get(last_to_leave) {
            Some(stamp) if stamp <= floor || held == 0 => Some(stamp),
            _ => last_to_leave.checked_sub(held).and_then(|it| self.get(it)).max(Some(floor)),
        };
        stamp.unwrap_or(floor) + rule.period()
    }

    /// Counts `cost` from `since`, and tells when the last of it leaves.
    /// What exceeds the limit is debt, which fills the windows that follow.
    pub(super) fn spend(&mut self, rule: &Rule, cost: u32, since: Time) -> Time {
        let (mut leaves, mut left) = (since, cost);
        loop {
            let units = left.min(rule.count());
            (0..units).for_each(|_| self.insert(leaves, rule));
            (leaves, left) = (leaves + rule.period(), left - units);
            if left == 0 {
                return leaves;
            }
        }
    }

    /// Takes out up to `units` that count from `since`.
    pub(super) fn remove(&mut self, units: u32, since: Time) {
        match self {
            Self::Few(stamp) => _ = stamp.take_if(|it| *it == since && units > 0),
            Self::Many(stamps) => {
                let first = stamps.partition_point(|stamp| *stamp < since);
                let same = stamps.range(first..).take(units as usize).filter(|it| **it == since);
                let end = first + same.count();
                stamps.drain(first..end);
            }
        }
    }

    /// Keeps at least one.
    pub(super) fn keep_newest(&mut self, units: u32) {
        if let Self::Many(stamps) = self {
            stamps.drain(..stamps.len().saturating_sub(units as usize));
        }
    }

    pub(super) fn len(&self) -> u32 {
        match self {
            Self::Few(stamp) => stamp.is_some().into(),
            Self::Many(stamps) => u32::try_from(stamps.len()).unwrap_or(u32::MAX),
        }
    }

    pub(super) fn forget_expired(&mut self, rule: &Rule, now: Time) {
        let has_left = |stamp: &mut Time| *stamp + rule.period() <= now;
        match self {
            Self::Few(stamp) => _ = stamp.take_if(has_left),
            Self::Many(stamps) => while stamps.pop_front_if(has_left).is_some() {},
        }
    }

    pub(super) fn empty_at(&self, rule: &Rule) -> Time {
        let newest = (self.len() as usize).checked_sub(1).and_then(|place| self.get(place));
        newest.map_or(Time::EPOCH, |stamp| stamp + rule.period())
    }

    pub(super) fn stamps(&self) -> impl Iterator<Item = Time> {
        (0..).map_while(|place| self.get(place))
    }

    fn get(&self, place: usize) -> Option<Time> {
        match self {
            Self::Few(stamp) => stamp.filter(|_| place == 0),
            Self::Many(stamps) => stamps.get(place).copied(),
        }
    }

    fn insert(&mut self, stamp: Time, rule: &Rule) {
        match self {
            Self::Few(only @ None) => *only = Some(stamp),
            &mut Self::Few(Some(only)) => {
                *self = Self::Many([only.min(stamp), only.max(stamp)].into());
            }
            Self::Many(stamps) => {
                // It doubles, but not past what the rule can fill.
                let (len, most) = (stamps.len(), rule.count() as usize);
                if len == stamps.capacity() && len < most {
                    stamps.reserve_exact(len.min(most - len));
                }
                if stamps.back().is_none_or(|newest| *newest <= stamp) {
                    stamps.push_back(stamp);
                } else {
                    stamps.insert(stamps.partition_point(|other| *other <= stamp), stamp);
                }
            }
        }
    }
}
