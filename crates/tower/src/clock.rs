use std::time::SystemTime;

use botpace_core::Time;
use tokio::time::Instant;

/// The wall clock as it stood at the start, carried on by tokio's steady one.
///
/// So a correction of the system's time cannot shorten a wait, and a paused test controls it.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    started: Instant,
    started_at: Time,
}

impl Clock {
    /// A clock that agrees with the system's at this moment.
    pub fn start() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { started: Instant::now(), started_at: Time::EPOCH + since_epoch }
    }

    /// The time.
    pub fn now(&self) -> Time {
        self.started_at + self.started.elapsed()
    }

    pub(crate) async fn sleep_until(&self, time: Time) {
        tokio::time::sleep(time.since(self.now())).await;
    }
}
