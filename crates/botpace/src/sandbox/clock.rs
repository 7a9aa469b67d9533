use std::time::Duration;

use botpace_core::Time;
use botpace_tower::Clock;

use crate::config::Speed;

/// The sandbox's time, which a test can speed up, stop and advance.
pub(super) struct SandboxClock {
    real: Clock,
    speed: Speed,
    /// The real time and the sandbox's time when the clock was last changed.
    set_at: (Time, Time),
}

impl SandboxClock {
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
