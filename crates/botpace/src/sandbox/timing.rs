//! How long a call takes: on the network each way, and at the platform once it has been counted.

use std::f64::consts::TAU;
use std::time::Duration;

use tokio::time::sleep;

/// The spread of work times: about one in twelve takes over twice the median.
const WORK_SIGMA: f64 = 0.5;

#[derive(Clone, Copy)]
pub(crate) struct Timing {
    /// The delay of each request and of each response.
    pub(crate) latency: Duration,
    /// The mean of a further delay each way, which is exponentially distributed.
    pub(crate) jitter: Duration,
    /// The median of the time from counting a call to answering it, which is log-normal.
    pub(crate) work: Duration,
}

impl Timing {
    pub(super) async fn travel(self) {
        let delay = self.latency.saturating_add(scaled(self.jitter, exponential()));
        if !delay.is_zero() {
            sleep(delay).await;
        }
    }

    pub(super) fn draw_work(self) -> Duration {
        // The Box-Muller transform.
        let normal = (2.0 * exponential()).sqrt() * (TAU * fastrand::f64()).cos();
        scaled(self.work, (WORK_SIGMA * normal).exp())
    }
}

fn exponential() -> f64 {
    -(1.0 - fastrand::f64()).ln()
}

fn scaled(time: Duration, factor: f64) -> Duration {
    Duration::try_from_secs_f64(time.as_secs_f64() * factor).unwrap_or_default()
}
