use std::str::FromStr;
use std::time::Duration;

use botpace_core::Time;
use botpace_tower::Clock;
use schemars::JsonSchema;
use serde::Deserialize;

/// A day in under a second. Even at this speed the clock runs for over a day before it tops out.
const FASTEST: f64 = 100_000.0;

/// How many of the sandbox's seconds pass in a real one. At 0 its clock stands still.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(with = "f64")]
pub(crate) struct Speed(f64);

/// The sandbox's time, which a test can hurry, stop and step.
pub(super) struct Steerable {
    real: Clock,
    speed: Speed,
    /// The real time and its own when the speed was set.
    set_at: (Time, Time),
}

impl Steerable {
    pub(super) fn start(speed: Speed) -> Self {
        let real = Clock::start();
        let now = real.now();
        Self { real, speed, set_at: (now, now) }
    }

    pub(super) fn now(&self) -> Time {
        let (real, own) = self.set_at;
        own + self.real.now().since(real).mul_f64(self.speed.0)
    }

    pub(super) fn steer(&mut self, advance: Duration, speed: Option<Speed>) {
        self.set_at = (self.real.now(), self.now() + advance);
        self.speed = speed.unwrap_or(self.speed);
    }
}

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
