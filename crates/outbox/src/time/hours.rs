//! The hours of the day within which a job may send.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::dates::{quoted, time_of_day};
use crate::moment::Moment;

const DAY_MINUTES: u16 = 24 * 60;
const MINUTE_MS: i64 = 60_000;
const DAY_MS: i64 = DAY_MINUTES as i64 * MINUTE_MS;
/// No job waits this long, and the limit bounds how many clock changes are stepped over.
const HORIZON_MS: i64 = 20 * 366 * DAY_MS;

/// Hours on the wall clock, in minutes since midnight. They pass midnight if `to` is before `from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub(crate) struct Hours {
    from: u16,
    to: u16,
}

/// Stored hours are checked like typed ones, so all `Hours` are open at least a minute a day.
#[derive(Deserialize)]
struct Unchecked {
    from: u16,
    to: u16,
}

impl TryFrom<Unchecked> for Hours {
    type Error = &'static str;

    fn try_from(Unchecked { from, to }: Unchecked) -> Result<Self, Self::Error> {
        if from > DAY_MINUTES || to > DAY_MINUTES {
            return Err("a day ends at 24:00");
        }
        if from == to || (from, to) == (DAY_MINUTES, 0) {
            return Err("the start and the end are the same (for all day, write 00:00-24:00)");
        }
        Ok(Self { from: from % DAY_MINUTES, to: if to == 0 { DAY_MINUTES } else { to } })
    }
}

impl Hours {
    /// `time` itself if the hours are open then, else their next opening. The start is included
    /// and the end is not.
    pub(crate) fn next_open(self, time: Moment, zone: &TimeZone) -> Moment {
        self.after(time, Duration::ZERO, zone)
    }

    /// The moment at which `span` of open time has passed since `start`. It lies within open
    /// hours, or is [`Moment::NEVER`] if it is more than about 20 years away.
    pub(crate) fn after(self, start: Moment, span: Duration, zone: &TimeZone) -> Moment {
        let daily_ms = i64::from(self.daily_minutes()) * MINUTE_MS;
        let horizon = start.0.saturating_add(HORIZON_MS).min(Timestamp::MAX.as_millisecond());
        // The open time within so many milliseconds of an opening.
        let open_within = |ms: i64| ms / DAY_MS * daily_ms + (ms % DAY_MS).min(daily_ms);
        let mut left_ms = (Moment(0) + span).0.min(HORIZON_MS);
        let mut time = start.0;
        // All days between two clock changes are alike, so each turn covers one such stretch.
        while time < horizon
            && let Ok(second) = Timestamp::from_second(time.div_euclid(1000))
        {
            let wall_clock = time + i64::from(zone.to_offset(second).seconds()) * 1000;
            let opening = time - (wall_clock - i64::from(self.from) * MINUTE_MS).rem_euclid(DAY_MS);
            let due_ms = open_within(time - opening) + left_ms;
            let end = opening + due_ms / daily_ms * DAY_MS + due_ms % daily_ms;
            let change = zone.following(second).next().map(|it| it.timestamp().as_millisecond());
            let change = change.filter(|change| *change > time).unwrap_or(horizon).min(horizon);
            if end < change {
                return Moment(end);
            }
            left_ms = due_ms - open_within(change - opening);
            time = change;
        }
        Moment::NEVER
    }

    fn daily_minutes(self) -> u16 {
        if self.from < self.to { self.to - self.from } else { DAY_MINUTES - self.from + self.to }
    }
}

impl FromStr for Hours {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| format!("{} is no range of hours: {why}", quoted(text));
        let unreadable = || refuse("write one such as 09:00-21:00");
        let plain: String = text.to_lowercase().split_whitespace().collect();
        let plain = plain.replace("a.m.", "am").replace("p.m.", "pm");
        let (start, end) = plain.split_once(['-', '–', '—', '−']).ok_or_else(unreadable)?;
        let (from, to) = minutes(start).zip(minutes(end)).ok_or_else(unreadable)?;
        // Read by the 24-hour clock, the 1 in `1-5pm` or the 5 in `9-5` would let a job send at night.
        let is_unclear = |text: &str, minutes: u16| {
            !text.ends_with('m') && !text.starts_with('0') && minutes < 13 * 60
        };
        if plain.contains('m') && (is_unclear(start, from) || is_unclear(end, to)) {
            return Err(refuse("write am or pm at both ends, as in 9am-5pm"));
        }
        if to < from && is_unclear(start, from) && is_unclear(end, to) {
            return Err(refuse(
                "write 9am-5pm or 09:00-17:00 for a day, and 09:00-05:00 for a night too",
            ));
        }
        Self::try_from(Unchecked { from, to }).map_err(refuse)
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to } = self;
        write!(f, "{:02}:{:02}-{:02}:{:02}", from / 60, from % 60, to / 60, to % 60)
    }
}

/// Reads one end of the hours as whole minutes since midnight.
fn minutes(text: &str) -> Option<u16> {
    if matches!(text, "24" | "24:00" | "24:00:00") {
        return Some(DAY_MINUTES);
    }
    let time = time_of_day(text).filter(|time| time.second() == 0)?;
    (i16::from(time.hour()) * 60 + i16::from(time.minute())).try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde::de::value::{Error, MapDeserializer};

    use super::*;

    fn hours(text: &str) -> Hours {
        text.parse().unwrap()
    }

    fn at(text: &str) -> Moment {
        text.parse::<Timestamp>().unwrap().into()
    }

    #[test]
    fn reads_hours_as_people_write_them() {
        for (text, shown, daily_minutes) in [
            ("09:00-21:00", "09:00-21:00", 720),
            ("9-21", "09:00-21:00", 720),
            ("9:30 – 21", "09:30-21:00", 690),
            ("9am-9 PM", "09:00-21:00", 720),
            ("22:00-06:00", "22:00-06:00", 480),
            ("9am-12am", "09:00-24:00", 900),
            ("09:00-05:00", "09:00-05:00", 1200),
            ("24-6", "00:00-06:00", 360),
            ("00:00-24:00", "00:00-24:00", 1440),
        ] {
            assert_eq!(hours(text).to_string(), shown);
            assert_eq!(hours(text).daily_minutes(), daily_minutes, "{text}");
        }
        for text in ["", "9", "9-", "9-9", "0-0", "24-0", "9-25", "9-24:01", "1-5pm", "9am-5"] {
            assert!(text.parse::<Hours>().is_err(), "{text}");
        }
        for text in ["9-5", "10:30-6:00"] {
            assert!(text.parse::<Hours>().unwrap_err().contains("9am-5pm"), "{text}");
        }
    }

    #[test]
    fn damaged_stored_hours_are_refused() {
        let load = |from: u16, to: u16| {
            let fields = [("from", from), ("to", to)].into_iter();
            Hours::deserialize(MapDeserializer::<_, Error>::new(fields)).ok()
        };
        assert_eq!(load(540, 1260), Some(hours("9-21")));
        assert_eq!([load(60, 60), load(1440, 0), load(0, 1441), load(u16::MAX, 0)], [None; 4]);
    }

    #[test]
    fn agrees_with_counting_minutes_across_clock_changes() {
        for name in ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"] {
            let zone = TimeZone::get(name).unwrap();
            for change in zone.following(at("2027-01-01T00:00Z").timestamp()).take(2) {
                let first = Moment::from(change.timestamp()) - Duration::from_hours(26);
                for text in ["9-21", "22-6", "0-24", "2:15-5", "1:45-2:15", "2:10-2:20", "22-1:45"]
                {
                    compare_with_count(hours(text), first, &zone);
                }
                compare_with_count(hours("02:20-02:10"), first, &zone);
            }
        }
    }

    fn compare_with_count(hours: Hours, first: Moment, zone: &TimeZone) {
        let minute = |count| first + Duration::from_mins(count);
        let is_open = |time: &Moment| {
            let clock = zone.to_datetime(time.timestamp());
            let now = clock.hour() as u16 * 60 + clock.minute() as u16;
            let (has_begun, has_ended) = (now >= hours.from, now >= hours.to);
            if hours.from < hours.to { has_begun && !has_ended } else { has_begun || !has_ended }
        };
        let open: Vec<Moment> = (0..5 * 1440).map(minute).filter(is_open).collect();
        for start in (0..30 * 60).step_by(5).map(minute) {
            let later = &open[open.partition_point(|time| *time < start)..];
            assert_eq!(hours.next_open(start, zone), later[0], "{hours} {}", start.text());
            for count in [1, 10, 30, 165, 720, 1500] {
                let Some(&expected) = later.get(count) else { continue };
                let found = hours.after(start, Duration::from_mins(count as u64), zone);
                assert_eq!(found, expected, "{hours} {} {count}", start.text());
                assert_eq!(hours.next_open(found, zone), found);
            }
        }
    }

    #[test]
    fn long_spans_end_or_give_never() {
        let zone = TimeZone::get("Europe/Berlin").unwrap();
        let (start, year) = (at("2027-01-01T08:00:00.001Z"), Duration::from_hours(365 * 24));
        assert_eq!(hours("9-21").after(start, year, &zone), at("2028-12-31T08:00:00.001Z"));
        for zone in [zone, TimeZone::UTC] {
            assert_eq!(hours("9-9:01").after(start, year, &zone), Moment::NEVER);
            assert_eq!(hours("0-24").after(start, Duration::MAX, &zone), Moment::NEVER);
            for time in [Moment::NEVER, Moment(i64::MIN), Timestamp::MAX.into()] {
                assert_eq!(hours("9-21").next_open(time, &zone), Moment::NEVER);
            }
        }
    }
}
