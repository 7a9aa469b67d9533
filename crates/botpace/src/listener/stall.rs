//! How long a connection has been waiting for its client: to call, to upload or to read.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// When the wait began. There is none while the client is waiting for botpace.
#[derive(Clone)]
pub(super) struct Stall(Arc<Mutex<Option<Instant>>>);

impl Stall {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(Instant::now()))))
    }

    pub(super) fn length(&self) -> Duration {
        self.0.lock().map(|since| since.elapsed()).unwrap_or_default()
    }

    pub(super) fn set(&self, since: Option<Instant>) {
        *self.0.lock() = since;
    }
}
