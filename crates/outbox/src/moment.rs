use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// A time on the wall clock, in milliseconds since 1970. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Moment(pub(crate) i64);

impl Moment {
    pub(crate) const NEVER: Self = Self(i64::MAX);

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    pub(crate) fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }

    /// The last moment that [`Moment::text`] writes as it does this one.
    pub(crate) fn end_of_second(self) -> Self {
        Self(self.0.saturating_add(999 - self.0.rem_euclid(1000)))
    }

    /// As a clock in a zone shows it, for a message to a person.
    pub(crate) fn in_zone(self, zone: &TimeZone) -> String {
        self.timestamp().to_zoned_datetime(zone.clone()).strftime("%F %R %Z").to_string()
    }

    /// In RFC 3339, to the second.
    pub(crate) fn text(self) -> String {
        format!("{:.0}", self.timestamp())
    }
}

impl From<Timestamp> for Moment {
    fn from(time: Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

fn millis(span: Duration) -> i64 {
    span.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX)
}

/// A span of so many seconds. What is no span, such as a negative number, gives zero.
pub(crate) fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
