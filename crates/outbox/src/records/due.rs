//! When a job's items are due, and when a schedule's runs are.

use std::time::Duration;

use super::{Item, Job, Kind, Wait};
use crate::error::Result;
use crate::moment::Moment;
use crate::time::{Recurrence, RowTimes, Timetable};

impl Job {
    /// Its timetable. A job of the first release gets the one that its other fields imply.
    pub(crate) fn timetable_or_implied(&self) -> Timetable {
        if self.timetable != Timetable::default() {
            return self.timetable.clone();
        }
        let of_schedule = self.recurrence.as_ref().map(|it| it.lateness);
        let lateness = of_schedule.or(self.start_by.map(|by| by.since(self.start)));
        let lateness = lateness.filter(|it| !it.is_zero()).unwrap_or(Timetable::DEFAULT_LATENESS);
        Timetable {
            zone: self.recurrence.as_ref().map(|it| it.zone.clone()),
            given: self.created,
            start: self.start,
            lateness,
            grace: if self.step.is_zero() { self.lifetime } else { self.lifetime.min(lateness) },
            ..Timetable::default()
        }
    }

    /// Sets when an item is due and when it expires, from its own start, offset and zone.
    pub(crate) fn set_due(&self, item: &mut Item) {
        let (timetable, detail) = (&self.timetable, &mut item.detail);
        let start = detail.start.unwrap_or(timetable.start);
        item.due =
            timetable.after(start, detail.offset.unwrap_or_default(), detail.zone.as_deref());
        item.expires = item.due + timetable.grace;
        detail.slot = None;
        detail.wait = (detail.offset.is_none() && item.due > start).then_some(Wait::Hours);
    }

    /// Whether this is a run across zones whose time had passed in an item's zone when its schedule
    /// was made. A chat with several posts is kept, because they follow each other.
    pub(crate) fn is_too_new_for(&self, item: &Item) -> bool {
        let has_passed = item.detail.start.is_some_and(|start| start < self.timetable.given);
        self.parent.is_some() && has_passed && item.line.is_none()
    }

    /// The run that this schedule makes at the next time of `recurrence`, without its items.
    pub(crate) fn run_at(&self, recurrence: &Recurrence, now: Moment) -> Result<Self> {
        let (mut run, start) = (self.derived(Kind::Send, now), recurrence.next_run);
        run.timetable = Timetable { start, ..self.timetable_or_implied() };
        if run.timetable.has_zone_column() {
            (run.timetable.at, run.start) =
                (Some(recurrence.wall_time(start)?), start.max(run.timetable.given));
        } else {
            run.start = run.timetable.after(start, Duration::ZERO, None);
            run.start_by = self.step.is_zero().then(|| run.start + recurrence.lateness);
        }
        Ok(run)
    }

    /// Turns a schedule's item into one of this run. It keeps its distance from the start.
    pub(crate) fn take_into_run(&self, item: &mut Item, schedule_start: Moment, times: &RowTimes) {
        item.detail.offset = Some(item.due.since(schedule_start)).filter(|it| !it.is_zero());
        // Each row's zone was checked when the list or the zone was given.
        item.set_time(times.of(item.row(&self.message.columns)).unwrap_or_default());
        self.set_due(item);
    }
}
