//! From an order's times to a job's: its start, its schedule, and the offset of each row.

use std::time::Duration;

use botpace_profile::{Posting, Span};
use jiff::tz::TimeZone;

use super::rows::{Chats, Place};
use crate::error::{Error, Result, invalid};
use crate::moment::Moment;
use crate::order::{span, unless};
use crate::records::Job;
use crate::time::{Hours, Recurrence, Timetable};
use crate::{Correction, Order};

pub(crate) const DEFAULT_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Closer posts begin to eat a channel's limit.
pub(super) const SHORTEST_STEP: Duration = Duration::from_secs(60);
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

impl Job {
    pub(super) fn take_times(
        &mut self,
        order: &Order,
        posting: Posting<'_>,
        now: Moment,
    ) -> Result<()> {
        let lateness =
            span("lateness", order.lateness.as_ref())?.unwrap_or(Timetable::DEFAULT_LATENESS);
        let lifetime = span("lifetime", order.lifetime.as_ref())?.unwrap_or(DEFAULT_LIFETIME);
        let step = span("step", order.step.as_ref())?;
        let spread = span("spread", order.spread.as_ref())?;
        let offset = span("random offset", order.random_offset.as_ref())?;
        if step.is_some() && spread.is_some() {
            return invalid("give a step or a spread, not both");
        } else if lateness.min(lifetime) < SHORTEST_LIFE {
            return invalid("a lateness or a lifetime is at least 1s, or nothing could be sent");
        } else if offset.is_some() && order.cron.is_none() {
            return invalid("a random offset needs a cron schedule");
        } else if order.at.is_some() && order.cron.is_some() {
            return invalid("give a time or a cron schedule, not both");
        } else if let Some(step) = step.filter(|_| !order.allow_short_step) {
            check_step(step)?;
        }
        (self.lifetime, self.step) = (lifetime, step.unwrap_or_default());
        self.timetable = Timetable {
            at: order.at.as_deref().and_then(start_time),
            zone: order.zone.as_deref().map(|zone| zone.trim().to_owned()),
            hours: order.hours.as_deref().map_or(Ok(None), hours)?,
            date_order: order.date_order,
            given: now,
            start: now,
            lateness,
            grace: lifetime,
            spread: spread.unwrap_or_default(),
        };
        // Posts with times of their own expire one by one, so the job as a whole has no deadline.
        if self.has_posts && (step.or(spread).is_some() || self.timetable.has_time_column()) {
            self.timetable.grace = lifetime.min(lateness);
        } else if order.cron.is_none() && (order.at.is_some() || order.lateness.is_some()) {
            self.start_by = Some(Moment::NEVER);
        }
        self.recurrence = order.cron.clone().map(|cron| {
            let random_offset = offset.unwrap_or(posting.random_offset());
            Recurrence { cron, random_offset, lateness, ..Recurrence::default() }
        });
        self.find_start(now)
    }

    /// Applies a correction to `old`, and makes the result the job's timetable. Tells whether the
    /// job's start was worked out anew.
    pub(super) fn correct_timetable(
        &mut self,
        old: Timetable,
        correction: &Correction,
        now: Moment,
    ) -> Result<bool> {
        let (Correction { at, cron, zone, hours: new_hours, date_order, .. }, mut new) =
            (correction, old.clone());
        match (&mut self.recurrence, at, cron) {
            (Some(_), Some(_), _) => {
                return invalid("a schedule takes a new cron pattern, and no time");
            }
            (None, _, Some(_)) => return invalid("only a schedule takes a cron pattern"),
            (Some(recurrence), _, Some(cron)) => recurrence.cron.clone_from(cron),
            _ => {}
        }
        new.zone = zone.as_deref().map(|zone| zone.trim().to_owned()).or(new.zone);
        new.hours = new_hours.as_deref().map_or(Ok(old.hours), hours)?;
        new.date_order = date_order.or(old.date_order);
        if let Some(at) = at {
            (new.at, new.given) = (start_time(at), now);
            if self.has_posts && old.has_time_column() && !new.has_time_column() {
                return invalid(
                    "each of its posts has its own time: move them one by one, or name a column",
                );
            }
            // A time without a date keeps the job's day.
            match old.on_its_day(at).filter(|_| old.is_by_row() || new.is_by_row()) {
                Some(with_date) => new.at = Some(with_date),
                None if new.is_by_row() => {}
                None => new.given = end_of_previous_day(self.start, &new.zone_for(None)).max(now),
            }
            self.start_by = (new.grace == self.lifetime).then_some(Moment::NEVER);
        }
        let is_time_ahead = self.recurrence.is_some()
            || old.is_by_row()
            || new.is_by_row()
            || new.at.is_some() && self.start > now;
        let restarts = at.is_some()
            || cron.is_some()
            || is_time_ahead && (zone.is_some() || date_order.is_some());
        new.row_times().map_err(Error::Invalid)?;
        new.start = new.start.max(now);
        if restarts && self.recurrence.is_some() {
            new.given = now;
        }
        self.timetable = new;
        if restarts {
            self.find_start(now)?;
        } else if self.start > now && self.recurrence.is_none() {
            self.start = self.timetable.start;
            self.start_by = self.start_by.map(|_| self.start + old.lateness);
        }
        Ok(restarts)
    }

    /// Checks a timetable that is new, and works out the start that it gives. If rows have starts
    /// of their own, the survey moves that to the first of them.
    fn find_start(&mut self, now: Moment) -> Result<()> {
        let timetable = &mut self.timetable;
        if timetable.has_time_column() && !(self.step.is_zero() && timetable.spread.is_zero()) {
            return invalid("a column gives each post its time, so it takes no step and no spread");
        }
        let set = timetable.row_times().and_then(|it| it.common_start()).map_err(Error::Invalid)?;
        let mut start = set.unwrap_or(now);
        if let Some(recurrence) = &mut self.recurrence {
            let zone = timetable.zone.as_deref().unwrap_or("UTC");
            let zone = if timetable.has_zone_column() { Recurrence::EARLIEST_ZONE } else { zone };
            recurrence.zone = zone.to_owned();
            recurrence.advance(now)?;
            start = recurrence.next_run;
        }
        timetable.check_not_past(start, None, now).map_err(Error::Invalid)?;
        (timetable.start, self.start) = (start.max(now), start.max(now));
        self.start_by = self.start_by.map(|_| start + timetable.lateness);
        Ok(())
    }

    /// Checks the offsets against the chat with the most posts. A spread gets the step that it
    /// implies.
    pub(super) fn fit_step(&mut self, most_posts: u32, allows_short_step: bool) -> Result<()> {
        let spread = self.timetable.spread;
        let step = if spread.is_zero() { self.step } else { spread / most_posts.max(1) };
        if !spread.is_zero() {
            if most_posts > 1 && !allows_short_step {
                check_step(step)?;
            }
            // Posts that have fallen behind their slots catch up, but not in a burst.
            self.step = if most_posts > 1 { step.min(SHORTEST_STEP) } else { Duration::ZERO };
        }
        if step.saturating_mul(most_posts) > Span::LONGEST {
            return invalid("at this step the last post would be more than a year away");
        }
        Ok(())
    }

    /// How long after the start a row is due. Under a spread the chats take turns.
    pub(super) fn offset_at(&self, place: Place, chats: &Chats) -> Duration {
        let spread = self.timetable.spread;
        if spread.is_zero() {
            return self.step.saturating_mul(place.post);
        }
        let turn = f64::from(place.post) + f64::from(place.chat) / f64::from(chats.count());
        spread.mul_f64(turn / f64::from(chats.posts_to(place.chat)))
    }

    pub(super) fn is_smoothed(&self) -> bool {
        !self.step.is_zero() || !self.timetable.spread.is_zero()
    }
}

/// A start as a timetable keeps it.
fn start_time(text: &str) -> Option<String> {
    (!text.trim().eq_ignore_ascii_case("now")).then(|| text.to_owned())
}

fn hours(text: &str) -> Result<Option<Hours>> {
    unless("none", text).map(str::parse).transpose().map_err(Error::Invalid)
}

/// The last moment of the day before `time`. A time of day that is read from then on keeps the day.
pub(crate) fn end_of_previous_day(time: Moment, zone: &TimeZone) -> Moment {
    let midnight = zone.to_timestamp(zone.to_datetime(time.timestamp()).start_of_day());
    midnight.map_or(time, Moment::from) - Duration::from_millis(1)
}

fn check_step(step: Duration) -> Result<()> {
    if step >= SHORTEST_STEP {
        return Ok(());
    }
    invalid(format!(
        "a chat's posts would be {:.0} s apart, and posts under a minute apart can use up its limit: \
         give them more time, or turn on --allow-short-step",
        step.as_secs_f64()
    ))
}
