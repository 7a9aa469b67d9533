use std::collections::VecDeque;

use super::slices::{Slices, end_of_slice};
use crate::{Rule, Time};

/// A sliding window: the moment from which each spent unit counts, oldest first.
///
/// Most windows never hold more than one, and take no memory of their own for it.
#[derive(Clone, Debug)]
pub(super) enum Window {
    Few(Option<Time>),
    Many(VecDeque<Time>),
    /// For a count above [`Rule::LARGEST_EXACT`].
    Large(Box<Slices>),
}

impl Window {
    pub(super) fn new(rule: &Rule) -> Self {
        if rule.count() > Rule::LARGEST_EXACT {
            Self::Large(Box::default())
        } else {
            Self::Few(None)
        }
    }

    /// When `units` more fit, beside `held` ones in flight that cannot count from before `floor`.
    pub(super) fn free_at(&self, rule: &Rule, units: u32, held: u32, floor: Time) -> Time {
        let held = held as usize;
        let wanted = self.len() as usize + held + units as usize;
        let Some(last_to_leave) = wanted.checked_sub(rule.count() as usize + 1) else {
            return Time::EPOCH;
        };
        // The units in flight will leave the window as if they had been spent at `floor`.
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
            if let Self::Large(slices) = self {
                leaves = end_of_slice(rule, leaves);
                slices.add(leaves, units);
            } else {
                (0..units).for_each(|_| self.insert(leaves, rule));
            }
            (leaves, left) = (leaves + rule.period(), left - units);
            if left == 0 {
                return leaves;
            }
        }
    }

    /// Takes out up to `units` that count from `since`.
    pub(super) fn remove(&mut self, rule: &Rule, units: u32, since: Time) {
        match self {
            Self::Large(slices) => slices.remove(end_of_slice(rule, since), units),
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
        match self {
            Self::Few(_) => {}
            Self::Many(stamps) => _ = stamps.drain(..stamps.len().saturating_sub(units as usize)),
            Self::Large(slices) => slices.keep_newest(units),
        }
    }

    pub(super) fn len(&self) -> u32 {
        match self {
            Self::Few(stamp) => stamp.is_some().into(),
            Self::Many(stamps) => u32::try_from(stamps.len()).unwrap_or(u32::MAX),
            Self::Large(slices) => slices.len(),
        }
    }

    pub(super) fn forget_expired(&mut self, rule: &Rule, now: Time) {
        let has_left = |stamp: &mut Time| *stamp + rule.period() <= now;
        match self {
            Self::Few(stamp) => _ = stamp.take_if(has_left),
            Self::Many(stamps) => while stamps.pop_front_if(has_left).is_some() {},
            Self::Large(slices) => slices.forget_while(|mut stamp| has_left(&mut stamp)),
        }
    }

    pub(super) fn empty_at(&self, rule: &Rule) -> Time {
        let newest = (self.len() as usize).checked_sub(1).and_then(|index| self.get(index));
        newest.map_or(Time::EPOCH, |stamp| stamp + rule.period())
    }

    /// What it holds, as stamps with their units, for a meter with this rule to take on. A large
    /// window gives only its newest units, as many as that rule has room for.
    pub(super) fn contents_for(&self, rule: &Rule) -> Vec<(Time, u32)> {
        let Self::Large(slices) = self else {
            return (0..).map_while(|index| Some((self.get(index)?, 1))).collect();
        };
        let mut newest = slices.clone();
        newest.keep_newest(rule.count());
        newest.iter().collect()
    }

    fn get(&self, index: usize) -> Option<Time> {
        match self {
            Self::Few(stamp) => stamp.filter(|_| index == 0),
            Self::Many(stamps) => stamps.get(index).copied(),
            Self::Large(slices) => slices.get(index),
        }
    }

    fn insert(&mut self, stamp: Time, rule: &Rule) {
        match self {
            Self::Large(slices) => slices.add(stamp, 1),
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
