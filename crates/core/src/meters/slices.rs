//! A window that is too large to keep a stamp for each unit.
//!
//! Its period is cut into slices, and units count from the end of the slice that they fall in. So
//! time and memory depend neither on the count nor on costs, and a unit counts for at most one
//! slice too long.

use std::collections::VecDeque;

use crate::time::nanos;
use crate::{Rule, Time};

/// As in the Redis scripts. A slice is under 0.1% of its window.
const SLICES: u64 = 1_024;

/// The end of each slice that holds units, with their number, oldest first.
#[derive(Clone, Debug, Default)]
pub(super) struct Slices {
    slices: VecDeque<(Time, u32)>,
    total: u64,
}

/// The end of the slice that `time` falls in. Slices are whole microseconds, as on Redis.
pub(super) fn end_of_slice(rule: &Rule, time: Time) -> Time {
    let length = (nanos(rule.period()) / 1_000).div_ceil(SLICES).max(1) * 1_000;
    Time::from_nanos(time.as_nanos().div_ceil(length).saturating_mul(length))
}

impl Slices {
    pub(super) fn len(&self) -> u32 {
        u32::try_from(self.total).unwrap_or(u32::MAX)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Time, u32)> {
        self.slices.iter().copied()
    }

    /// The stamp of the unit at this place, from the oldest.
    pub(super) fn get(&self, index: usize) -> Option<Time> {
        let mut passed = 0;
        let found = self.iter().find(|(_, units)| {
            passed += *units as usize;
            passed > index
        });
        found.map(|(stamp, _)| stamp)
    }

    pub(super) fn add(&mut self, stamp: Time, units: u32) {
        let index = self.slices.partition_point(|(other, _)| *other < stamp);
        match self.slices.get_mut(index).filter(|(other, _)| *other == stamp) {
            Some((_, held)) => {
                let units = units.min(u32::MAX - *held);
                *held += units;
                self.total += u64::from(units);
            }
            None if units > 0 => {
                self.slices.insert(index, (stamp, units));
                self.total += u64::from(units);
            }
            None => {}
        }
    }

    /// Takes out up to `units` that have this stamp.
    pub(super) fn remove(&mut self, stamp: Time, units: u32) {
        let Ok(index) = self.slices.binary_search_by_key(&stamp, |slice| slice.0) else { return };
        let held = &mut self.slices[index].1;
        let units = units.min(*held);
        *held -= units;
        self.total -= u64::from(units);
        if *held == 0 {
            self.slices.remove(index);
        }
    }

    pub(super) fn keep_newest(&mut self, units: u32) {
        while let Some(excess @ 1..) = self.total.checked_sub(units.into())
            && let Some(&(oldest, _)) = self.slices.front()
        {
            self.remove(oldest, u32::try_from(excess).unwrap_or(u32::MAX));
        }
    }

    pub(super) fn forget_while(&mut self, has_left: impl Fn(Time) -> bool) {
        while let Some((_, units)) = self.slices.pop_front_if(|(stamp, _)| has_left(*stamp)) {
            self.total -= u64::from(units);
        }
    }
}
