//! A node keeps its place in a storage that others use too, and knows when it may have lost it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::storage::{LEASE, Lease, LeaseStatus, Stored};

/// A job that another node has changed waits this long, at most, for its holder to notice.
pub(crate) const BEAT: Duration = Duration::from_millis(250);
/// A node stops this long before its lease ends, so that a call is out before another takes the
/// job.
const MARGIN: Duration = Duration::from_secs(2);

/// Until when a node can be sure of its lease.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Fence {
    /// It has the storage to itself.
    #[default]
    Needless,
    /// By both clocks: the steady one stands still while a machine sleeps, and the other can be
    /// set.
    Until(Instant, SystemTime),
}

impl Fence {
    /// For a renewal that is about to be asked for.
    fn from_now() -> Self {
        let span = LEASE.saturating_sub(MARGIN);
        Self::Until(Instant::now() + span, SystemTime::now() + span)
    }

    /// Whether there is a lease, with time left on it.
    pub(crate) fn is_running(self) -> bool {
        matches!(self, Self::Until(..)) && self.is_open()
    }

    pub(crate) fn is_open(self) -> bool {
        match self {
            Self::Needless => true,
            Self::Until(steady, wall) => Instant::now() < steady && SystemTime::now() < wall,
        }
    }
}

/// Emptied when the node leaves, so that no late beat brings it back.
type SharedLease = Arc<Mutex<Option<Box<dyn Lease>>>>;

#[derive(Default)]
pub(crate) struct LeaseHolder {
    pub(crate) shared: Option<SharedLease>,
    fence: Mutex<Fence>,
    pub(crate) takes_over: AtomicBool,
    pub(crate) has_missed_beat: AtomicBool,
    pub(crate) ended: CancellationToken,
    pub(crate) superseded: CancellationToken,
}

impl LeaseHolder {
    /// Waits for the lease of a node that has died to run out, but not for one that is being
    /// renewed.
    pub(crate) async fn begin(lease: Option<Box<dyn Lease>>) -> Result<Self> {
        let shared = lease.map(|it| Arc::new(Mutex::new(Some(it))));
        let holder = Self { shared, ..Self::default() };
        let mut first = None;
        while let Some(LeaseStatus::Barred(until)) = holder.renew().await? {
            if until > *first.get_or_insert(until) {
                return Err(Error::NotAlone);
            }
            sleep(BEAT).await;
        }
        Ok(holder)
    }

    /// Tells whether the storage is shared, so that jobs come by taking them over.
    pub(crate) fn start_taking_over(&self) -> bool {
        self.takes_over.store(true, Ordering::Relaxed);
        self.shared.is_some()
    }

    pub(crate) fn fence(&self) -> Fence {
        *self.fence.lock()
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.has_missed_beat.load(Ordering::Relaxed) || !self.fence().is_open()
    }

    /// Gives up the lease. If that fails, the lease runs out by itself.
    pub(crate) async fn end(&self) {
        self.ended.cancel();
        if let Some(lease) = self.shared.clone() {
            _ = spawn_blocking(move || lease.lock().take().map(|mut it| it.leave())).await;
        }
    }

    pub(crate) async fn renew(&self) -> Result<Option<LeaseStatus>> {
        let fence = Fence::from_now();
        let status = self.ask(|lease| lease.renew()).await?;
        if status == Some(LeaseStatus::Admitted) {
            *self.fence.lock() = fence;
        }
        Ok(status)
    }

    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        ask: fn(&mut dyn Lease) -> Stored<T>,
    ) -> Result<Option<T>> {
        let Some(lease) = self.shared.clone() else { return Ok(None) };
        Ok(spawn_blocking(move || lease.lock().as_deref_mut().map(ask).transpose()).await??)
    }
}
