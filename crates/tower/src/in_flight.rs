//! The cap on calls in flight. A call outlives a caller that hangs up, so without this cap a silent
//! upstream would hold any number of sockets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::caps::Count;

/// Counts the calls in flight. At the cap, each new call takes the place of the oldest one whose
/// caller has gone. So callers that hang up cannot lock out those that stay.
#[derive(Debug, Default)]
pub(crate) struct InFlight {
    calls: AtomicUsize,
    hang_ups: AtomicU64,
    /// The calls whose callers have gone, oldest first. Dropping a sender gives its call up.
    without_caller: Mutex<BTreeMap<u64, oneshot::Sender<()>>>,
}

/// Counts one call as in flight until it is dropped.
#[derive(Debug)]
pub(crate) struct InFlightCall {
    all: Arc<InFlight>,
    /// Its key in `without_caller`, once its caller has gone.
    hang_up: Option<u64>,
}

impl InFlight {
    /// Counts a call, and adds to `reached` if another had to be given up for it.
    pub(crate) fn enter(self: &Arc<Self>, cap: usize, reached: &Count) -> InFlightCall {
        let is_full = self.calls.fetch_add(1, Ordering::Relaxed) >= cap;
        if is_full && self.without_caller.lock().pop_first().is_some() {
            reached.add();
        }
        InFlightCall { all: self.clone(), hang_up: None }
    }
}

impl InFlightCall {
    /// The call's caller has gone. Returns when the call must be given up to make room.
    pub(crate) async fn until_displaced(&mut self) {
        let (displace, displaced) = oneshot::channel();
        let key = self.hang_up.get_or_insert(self.all.hang_ups.fetch_add(1, Ordering::Relaxed));
        self.all.without_caller.lock().insert(*key, displace);
        _ = displaced.await;
    }
}

impl Drop for InFlightCall {
    fn drop(&mut self) {
        self.all.calls.fetch_sub(1, Ordering::Relaxed);
        if let Some(key) = self.hang_up {
            self.all.without_caller.lock().remove(&key);
        }
    }
}
