//! Times as people write them: in a zone, or as a cron pattern.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

use crate::error::{Error, Result, invalid};
use crate::moment::Moment;
use crate::records::Recurrence;

pub(crate) fn zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name.trim())
        .or_else(|_| invalid(format!("`{name}` is no time zone: write one such as Europe/Berlin")))
}

/// Reads a time as a user writes it. A time of day without a date means its next occurrence.
pub(crate) fn moment(text: &str, zone: &TimeZone, now: Moment) -> Result<Moment> {
    let text = text.trim();
    if let Ok(exact) = text.parse::<Timestamp>() {
        return Ok(exact.into());
    }
    if text.contains('[') {
        return invalid("give the zone by itself (--zone), and not within the time");
    }
    let with_zero =
        |text: &str| if text.find(':') == Some(1) { format!("0{text}") } else { text.into() };
    let next_at = |time: Time| {
        let now = zone.to_datetime(now.timestamp());
        let day = if time > now.time() { now.date() } else { now.date().tomorrow().ok()? };
        Some(day.to_datetime(time))
    };
    let local = match text.split_once([' ', 'T']) {
        Some((date, time)) => format!("{date}T{}", with_zero(time.trim())).parse().ok(),
        None => with_zero(text).parse().ok().filter(|_| text.contains(':')).and_then(next_at),
    };
    let local: DateTime = local.ok_or_else(|| {
        Error::Invalid(format!("`{text}` is no time: write 2027-01-15 09:00, or just 09:00"))
    })?;
    zone.to_ambiguous_timestamp(local).unambiguous().map(Moment::from).or_else(|_| {
        let name = zone.iana_name().unwrap_or("this zone");
        invalid(format!(
            "the clocks of {name} skip or repeat {local}: write the time with its offset, as in \
             {local}+01:00"
        ))
    })
}

impl Recurrence {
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
        let now = now.timestamp().to_zoned_datetime(zone(&self.zone)?);
        let found = self.pattern()?.find_previous_occurrence(&now, true);
        Ok(found.map_or(self.occurrence, |time| time.timestamp().into()))
    }

    pub(crate) fn next_after(&self, after: Moment) -> Result<Moment> {
        let whole_second = Moment(after.0 - after.0.rem_euclid(1000));
        let after = whole_second.timestamp().to_zoned_datetime(zone(&self.zone)?);
        let found = self.pattern()?.find_next_occurrence(&after, false);
        let never = |_| invalid(format!("`{}` names no time that is still to come", self.cron));
        found.map(|time| time.timestamp().into()).or_else(never)
    }

    /// As in Vixie cron, a set time goes once on a day when the clocks skip or repeat it.
    fn pattern(&self) -> Result<Cron> {
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        parser.parse(self.cron.trim()).or_else(|why| {
            invalid(format!("`{}` is no cron pattern, such as `0 9 * * 1-5`: {why}", self.cron))
        })
    }
}
