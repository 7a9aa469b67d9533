use std::ops::RangeInclusive;
use std::time::Duration;

use fastrand::Rng;

use crate::time::nanos;

/// When a call that failed goes again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RetryPolicy {
    /// The most times that one call is repeated.
    pub repeats: u32,
    /// The wait before the first repeat, where the platform names none. It doubles each time.
    pub backoff: Duration,
    /// Added to every wait, so that bots that were stopped together do not return together.
    pub jitter: RangeInclusive<Duration>,
    /// A longer pause is not sat out: it goes back to the caller.
    pub longest_pause: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            repeats: 3,
            backoff: Duration::from_millis(500),
            jitter: Duration::from_millis(200)..=Duration::from_millis(500),
            longest_pause: Duration::from_secs(60),
        }
    }
}

impl RetryPolicy {
    pub(super) fn backoff_after(&self, repeats_made: u32) -> Duration {
        let doubled = self.backoff.saturating_mul(2_u32.saturating_pow(repeats_made));
        doubled.min(self.longest_pause.max(self.backoff))
    }

    pub(super) fn draw_jitter(&self, rng: &mut Rng) -> Duration {
        let (least, most) = (nanos(*self.jitter.start()), nanos(*self.jitter.end()));
        Duration::from_nanos(rng.u64(least..=most.max(least)))
    }
}
