//! A node keeps its place in a storage that others use too, and knows when it may have lost it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::Outbox;
use crate::error::{Error, Result};
use crate::storage::{LEASE, Lease, LeaseStatus, Stored};

/// A job that another node has changed waits this long, at most, for its holder to notice.
const BEAT: Duration = Duration::from_millis(250);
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
    shared: Option<SharedLease>,
    fence: Mutex<Fence>,
    takes_over: AtomicBool,
    has_missed_beat: AtomicBool,
    ended: CancellationToken,
    superseded: CancellationToken,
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

    async fn renew(&self) -> Result<Option<LeaseStatus>> {
        let fence = Fence::from_now();
        let status = self.ask(|lease| lease.renew()).await?;
        if status == Some(LeaseStatus::Admitted) {
            *self.fence.lock() = fence;
        }
        Ok(status)
    }

    async fn ask<T: Send + 'static>(
        &self,
        ask: fn(&mut dyn Lease) -> Stored<T>,
    ) -> Result<Option<T>> {
        let Some(lease) = self.shared.clone() else { return Ok(None) };
        Ok(spawn_blocking(move || lease.lock().as_deref_mut().map(ask).transpose()).await??)
    }
}

impl Outbox {
    /// Whether it shares a storage with other nodes, and cannot reach it.
    pub fn is_cut_off(&self) -> bool {
        self.0.lease.is_failing()
    }

    /// Returns if it has lost its lease to a node that it cannot run beside. It then sends no more.
    pub async fn superseded(&self) {
        self.0.lease.superseded.cancelled().await;
    }

    pub(crate) fn keep_lease(&self) {
        if self.0.lease.shared.is_some() {
            let ended = self.0.lease.ended.clone();
            tokio::spawn(ended.run_until_cancelled_owned(self.clone().keep_beating()));
        }
    }

    async fn keep_beating(self) {
        let holder = &self.0.lease;
        while !holder.superseded.is_cancelled() {
            let beat = self.beat().await;
            match (holder.has_missed_beat.swap(beat.is_err(), Ordering::Relaxed), beat) {
                (false, Err(error)) => tracing::error!("this node's lease is at risk: {error}"),
                (true, Ok(())) => tracing::info!("the outbox's storage is back"),
                _ => {}
            }
            sleep(BEAT).await;
        }
    }

    async fn beat(&self) -> Result<()> {
        let holder = &self.0.lease;
        if let Some(LeaseStatus::Barred(_)) = holder.renew().await? {
            holder.superseded.cancel();
            return Err(Error::NotAlone);
        }
        self.0.storage.probe();
        if self.0.closing.is_cancelled() {
            return Ok(());
        }
        if holder.takes_over.load(Ordering::Relaxed) {
            holder.ask(|lease| lease.take_over()).await?;
        }
        let stirred = holder.ask(|lease| lease.stirred()).await?;
        stirred.into_iter().flatten().for_each(|job| self.0.runners.nudge(self, job));
        Ok(())
    }
}
