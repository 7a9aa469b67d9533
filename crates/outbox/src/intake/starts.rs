//! When the rows of a list start, and from that, when the job would end.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::moment::{Moment, seconds};
use crate::time::Timetable;

/// Past this many, groups are merged, and the estimate is rougher.
const MOST_GROUPS: usize = 10_000;
/// The estimate goes forward by this much at a time, or by more if that would take too many steps.
const SHORTEST_STEP: Duration = Duration::from_secs(5);
const MOST_STEPS: u32 = 50_000;

/// How many rows there are of each start and zone.
#[derive(Default)]
pub(super) struct Starts(BTreeMap<(Moment, Option<String>), u64>);

impl Starts {
    pub(super) fn add(&mut self, start: Moment, zone: Option<String>, rows: u64) {
        *self.0.entry((start, zone)).or_default() += rows;
        // The first and the last start are always kept.
        if self.0.len() > MOST_GROUPS
            && let Some(key) = self.0.keys().nth_back(1).cloned()
            && let Some(rows) = self.0.remove(&key)
        {
            self.0.values_mut().take(1).for_each(|first| *first += rows);
        }
    }

    /// The same rows, each with the start that its zone gives.
    pub(super) fn by_zone(&self, start_in: impl Fn(Option<&str>) -> Moment) -> Self {
        let mut moved = Self::default();
        for ((_, zone), rows) in &self.0 {
            moved.add(start_in(zone.as_deref()), zone.clone(), *rows);
        }
        moved
    }

    /// When the first group is due, of those that start after `time`.
    pub(super) fn first_after(&self, timetable: &Timetable, time: Moment) -> Option<Moment> {
        let later = self.0.keys().filter(|(start, _)| *start > time);
        later.map(|(start, zone)| timetable.after(*start, Duration::ZERO, zone.as_deref())).min()
    }

    /// When the last group is due, if each is put off by `offset`.
    pub(super) fn last(&self, timetable: &Timetable, offset: Duration) -> Option<Moment> {
        self.0.keys().map(|(start, zone)| timetable.after(*start, offset, zone.as_deref())).max()
    }

    /// When the last row goes, if sending them all takes `sending` and begins no earlier than `now`.
    /// The groups go in the order in which they are due, each only while its hours are open.
    pub(super) fn end(&self, timetable: &Timetable, sending: Duration, mut now: Moment) -> Moment {
        let (all, step) = (self.0.values().sum::<u64>(), SHORTEST_STEP.max(sending / MOST_STEPS));
        let each = sending.as_secs_f64() / all.max(1) as f64;
        let groups = self.0.iter().enumerate();
        let groups = groups.map(|(id, ((start, zone), rows))| {
            ((*start, id), (zone, seconds(each * *rows as f64)))
        });
        let mut waiting: BTreeMap<_, _> = groups.collect();
        while let Some(((due, id), (zone, left))) = waiting.pop_first() {
            now = now.max(due);
            if let Some(opening) = timetable.closed_until(now, zone.as_deref()) {
                waiting.extend((opening < Moment::NEVER).then_some(((opening, id), (zone, left))));
                continue;
            }
            now = now + left.min(step);
            waiting.extend(left.checked_sub(step).map(|left| ((due, id), (zone, left))));
        }
        now
    }
}
