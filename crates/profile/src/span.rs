use std::str::FromStr;
use std::time::{Duration, SystemTime};

use botpace_core::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

/// humantime can overflow, and panic, on a longer text.
const LONGEST_TEXT: usize = 20;

/// A length of time as people write it, such as `500ms` or `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Span(pub Duration);

impl Span {
    /// The longest span, and the longest wait that is believed.
    pub const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

    /// Reads a span into a plain [`Duration`], for serde's `deserialize_with`.
    ///
    /// # Errors
    /// If the value is no span.
    pub fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Self::deserialize(deserializer).map(|span| span.0)
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = (text.len() <= LONGEST_TEXT).then(|| humantime::parse_duration(text).ok());
        let span = parsed.flatten().filter(|span| *span <= Self::LONGEST).map(Self);
        span.ok_or("write a time of up to 366 days with its unit, such as 500ms, 4s, 5m, 1h or 7d")
    }
}

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// A wait in seconds, rounded up so that whoever waits that long has waited enough.
pub fn whole_seconds(span: Duration) -> u64 {
    span.as_secs().saturating_add((span.subsec_nanos() > 0).into())
}

pub(crate) fn timestamp(time: Time) -> String {
    let since_epoch = Duration::from_secs(whole_seconds(time.since(Time::EPOCH)));
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since_epoch).to_string()
}
