//! The times of a cron schedule.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::time_zone;
use crate::error::{Error, Result, invalid};
use crate::moment::Moment;
use crate::storage::JobId;

/// It is part of a schedule's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recurrence {
    pub(crate) cron: String,
    pub(crate) zone: String,
    pub(crate) random_offset: Duration,
    pub(crate) lateness: Duration,
    /// The next time that the pattern names.
    pub(crate) occurrence: Moment,
    /// That time plus a random offset.
    pub(crate) next_run: Moment,
    pub(crate) last_run: Option<JobId>,
    /// The runs that were unfinished when the last one began. Only runs across zones overlap.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) earlier_runs: Vec<JobId>,
}

impl Recurrence {
    /// A schedule whose rows have zones of their own makes each run when its time comes in the
    /// world's earliest zone, which is this one.
    pub(crate) const EARLIEST_ZONE: &str = "Etc/GMT-14";
    /// How much later that time comes in the world's last zone.
    pub(crate) const ZONES_APART: Duration = Duration::from_secs(26 * 60 * 60);

    /// Moves on to the first time of the pattern after this one.
    pub(crate) fn advance(&mut self, after: Moment) -> Result<()> {
        self.occurrence = self.next_after(after)?;
        // A run must start before the next one is due.
        let gap = self.next_after(self.occurrence).unwrap_or(Moment::NEVER).since(self.occurrence);
        let window = self.random_offset.min(gap / 10 * 9);
        self.next_run = self.occurrence + window.mul_f64(fastrand::f64());
        Ok(())
    }

    /// The last time of the pattern that has come.
    pub(crate) fn latest(&self, now: Moment) -> Result<Moment> {
        let now = now.timestamp().to_zoned_datetime(self.time_zone()?);
        let found = self.pattern()?.find_previous_occurrence(&now, true);
        Ok(found.map_or(self.occurrence, |time| time.timestamp().into()))
    }

    pub(crate) fn next_after(&self, after: Moment) -> Result<Moment> {
        let never = || invalid(format!("`{}` names no time that is still to come", self.cron));
        self.times_after(after)?.next().map_or_else(never, Ok)
    }

    /// Each time of the pattern after this one.
    pub(crate) fn times_after(
        &self,
        after: Moment,
    ) -> Result<impl Iterator<Item = Moment> + use<>> {
        let (zone, pattern) = (self.time_zone()?, self.pattern()?);
        let mut time = Moment(after.0 - after.0.rem_euclid(1000));
        Ok(std::iter::from_fn(move || {
            let last = time.timestamp().to_zoned_datetime(zone.clone());
            time = pattern.find_next_occurrence(&last, false).ok()?.timestamp().into();
            Some(time)
        }))
    }

    /// The pattern in English, such as "At 09:00, on Monday".
    pub(crate) fn in_words(&self) -> Result<String> {
        Ok(self.pattern()?.describe().trim_end_matches('.').to_owned())
    }

    /// What a clock in the pattern's zone shows at `time`.
    pub(crate) fn wall_time(&self, time: Moment) -> Result<String> {
        Ok(format!("{:.0}", self.time_zone()?.to_datetime(time.timestamp())))
    }

    /// When a clock in `zone` shows what one in the pattern's zone shows at `time`.
    pub(crate) fn same_time_in(&self, zone: &TimeZone, time: Moment) -> Moment {
        let wall_time = self.time_zone().map(|own| own.to_datetime(time.timestamp())).ok();
        wall_time.and_then(|it| zone.to_timestamp(it).ok()).map_or(time, Moment::from)
    }

    /// The end, in the pattern's zone, of the day that it was at `time` in the zone of `other`.
    pub(crate) fn end_of_day(&self, other: &Self, time: Moment) -> Result<Moment> {
        let end = other.time_zone()?.to_datetime(time.timestamp()).end_of_day();
        Ok(self.time_zone()?.to_timestamp(end).map_or(time, Moment::from))
    }

    fn time_zone(&self) -> Result<TimeZone> {
        time_zone(&self.zone).map_err(Error::Invalid)
    }

    /// As in Vixie cron, a set time goes once on a day when the clocks skip or repeat it.
    fn pattern(&self) -> Result<Cron> {
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        parser.parse(self.cron.trim()).or_else(|why| {
            invalid(format!("`{}` is no cron pattern, such as `0 9 * * 1-5`: {why}", self.cron))
        })
    }
}
