//! The `sandbox` table, as it is written.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use botpace_core::Time;
use botpace_profile::Span;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::net::listener::Address;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SandboxTable {
    pub(crate) profile: Option<String>,
    pub(crate) listen: Option<Address>,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) latency: Duration,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) jitter: Duration,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) work: Duration,
    pub(crate) strict: bool,
    pub(crate) tokens: Vec<String>,
    pub(crate) speed: Speed,
    pub(crate) faults: Vec<Fault>,
}

/// Trouble for the calls whose keys have certain values.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fault {
    pub(crate) fault: FaultKind,
    #[serde(default)]
    pub(crate) when: BTreeMap<String, Value>,
    /// How often it strikes before it is used up.
    pub(crate) times: Option<u32>,
    /// The share of those calls that it strikes.
    pub(crate) rate: Option<f64>,
    pub(crate) status: Option<u16>,
    pub(crate) seconds: Option<u32>,
    /// A wait starts with the first call that it refuses.
    #[serde(skip)]
    pub(crate) ends: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Kind")]
pub(crate) enum FaultKind {
    Blocked,
    Error,
    Lost,
    Wait,
    Slow,
    Unavailable,
}

/// A day in under a second. Even at this speed the clock runs for over a day before it tops out.
const FASTEST: f64 = 100_000.0;

/// How many of the sandbox's seconds pass in a real one. At 0 its clock stands still.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(with = "f64")]
pub(crate) struct Speed(pub(crate) f64);

impl Default for Speed {
    fn default() -> Self {
        Self(1.0)
    }
}

impl TryFrom<f64> for Speed {
    type Error = String;

    fn try_from(speed: f64) -> Result<Self, String> {
        let is_sane = (0.0..=FASTEST).contains(&speed);
        is_sane.then_some(Self(speed)).ok_or(format!("a speed is a number from 0 to {FASTEST}"))
    }
}

impl FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim_end_matches('x').parse().unwrap_or(f64::NAN).try_into()
    }
}
