//! [`Outbox`] and its methods, by topic. Those that take new jobs in are in
//! [`intake`](crate::intake).

pub(crate) mod audiences;
pub(crate) mod control;
pub(crate) mod export;
pub(crate) mod files;
pub(crate) mod insight;
pub(crate) mod lease;
pub(crate) mod posts;
pub(crate) mod prune;
pub(crate) mod queued_text;
pub(crate) mod restore;
pub(crate) mod upcoming;
pub(crate) mod view;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use botpace_tower::Sender;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::audience::AudienceTracker;
use crate::delivery::{Allowances, Runners};
use crate::error::{Error, Result};
use crate::lease_holder::LeaseHolder;
use crate::moment::Moment;
use crate::records::{Job, Phase};
use crate::seal::Sealed;
use crate::storage::Storage;
use crate::storage_worker::{StorageWorker, transact};
use crate::{Counts, SecretKey, Senders, old_reasons};

const CAPS: [&str; 4] = ["audience", "jobs", "outbox", "queued_calls"];

/// Stored jobs, and the tasks that send them. Clones are the same outbox.
#[derive(Clone)]
pub struct Outbox(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) storage: StorageWorker,
    pub(crate) key: SecretKey,
    pub(crate) delivers: bool,
    pub(crate) runners: Runners,
    pub(crate) allowances: Allowances,
    pub(crate) lease: LeaseHolder,
    pub(crate) tasks: TaskTracker,
    pub(crate) closing: CancellationToken,
    pub(crate) reading_lists: tokio::sync::Mutex<()>,
    pub(crate) taking_apart: tokio::sync::Mutex<()>,
    pub(crate) recording: tokio::sync::Mutex<()>,
    pub(crate) tracker: AudienceTracker,
    pub(crate) senders: Box<dyn Senders>,
    pub(crate) totals: Mutex<Totals>,
    /// See [`Outbox::queued_calls_in_pacer`].
    pub(crate) queued_in_pacer: Arc<()>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    caps: Mutex<OutboxCaps>,
    reached: Mutex<BTreeMap<&'static str, u64>>,
}

/// What an [`Outbox`] is opened with.
#[non_exhaustive]
pub struct Setup {
    /// Where it is kept.
    pub storage: Box<dyn Storage>,
    /// What its secrets are encrypted with.
    pub key: SecretKey,
    /// Where it sends.
    pub ways: Box<dyn Senders>,
    /// Whether it sends at all. One that does not can still be read and changed.
    pub delivers: bool,
    /// The wall clock.
    pub clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    /// What it learns the bots' audiences from.
    pub tracker: AudienceTracker,
}

/// How much an [`Outbox`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutboxCaps {
    /// The bytes in its storage.
    pub size: u64,
    /// Unfinished jobs. As many bots' queues are allowed besides.
    pub jobs: u64,
    /// The calls that wait in one bot's queue.
    pub queued: u64,
    /// How long a finished job is kept.
    pub keep: Duration,
    /// The chats in one bot's audience.
    pub audience: u64,
}

impl Default for OutboxCaps {
    fn default() -> Self {
        let keep = Duration::from_secs(30 * 24 * 60 * 60);
        Self { size: 32 << 30, jobs: 10_000, queued: 1_000_000, keep, audience: 10_000_000 }
    }
}

impl Setup {
    /// An outbox that delivers, by the system's clock.
    pub fn new(storage: impl Storage, key: SecretKey, senders: impl Senders) -> Self {
        let (storage, ways) = (Box::new(storage), Box::new(senders));
        let (clock, tracker) = (Box::new(Timestamp::now), AudienceTracker::default());
        Self { storage, key, ways, delivers: true, clock, tracker }
    }
}

impl Outbox {
    /// Opens an outbox. Until [`Outbox::start`] it sends only the jobs that it is asked about.
    ///
    /// # Errors
    /// If the storage fails, was written with another key, or has a node that this one cannot run
    /// beside.
    pub async fn open(setup: Setup) -> Result<Self> {
        let Setup { mut storage, key, ways: senders, delivers, clock, tracker } = setup;
        let (more, lease) = storage.sharing().map(|it| (it.connections, it.lease)).unzip();
        let prepared = spawn_blocking(move || {
            let sample = key.seal(&true)?;
            let sample = transact(&mut *storage, |it| Ok(it.setting("key_check", &sample.0)?))?;
            key.open::<bool>(&Sealed(sample))?;
            old_reasons::redact_once(&mut *storage, &key).map(|()| (storage, key))
        });
        let (storage, key) = prepared.await??;
        let outbox = Self(Arc::new(Shared {
            storage: StorageWorker::start(storage, more),
            lease: LeaseHolder::begin(lease.filter(|_| delivers)).await?,
            key,
            delivers,
            senders,
            clock,
            tracker,
            recording: Default::default(),
            runners: Runners::default(),
            allowances: Allowances::default(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            reading_lists: Default::default(),
            taking_apart: Default::default(),
            totals: Mutex::default(),
            queued_in_pacer: Arc::default(),
            caps: Mutex::default(),
            reached: Mutex::new(CAPS.into_iter().map(|cap| (cap, 0)).collect()),
        }));
        outbox.keep_lease();
        let closing = outbox.0.closing.clone();
        outbox.0.tasks.spawn(closing.run_until_cancelled_owned(outbox.clone().keep_recording()));
        Ok(outbox)
    }

    /// Takes up every unfinished job that no other node holds, and prunes old ones from here on.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn start(&self) -> Result<()> {
        if !self.0.lease.start_taking_over() {
            let unfinished = self.unfinished_jobs().await?;
            let loaded = unfinished.iter().rev().filter(|it| it.phase != Phase::Loading);
            loaded.for_each(|it| self.nudge(it.id));
        }
        let (outbox, closing) = (self.clone(), self.0.closing.clone());
        self.0.tasks.spawn(closing.run_until_cancelled_owned(outbox.keep_pruning()));
        Ok(())
    }

    /// Starts no more calls, and returns once those in flight have been written down.
    pub async fn close(&self) {
        self.0.closing.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        // The worker has logged a failure. Those chats are noted when they are next seen.
        _ = self.flush_audiences().await;
        self.0.lease.end().await;
    }

    /// Changes the caps. What is already held stays.
    pub fn set_caps(&self, caps: OutboxCaps) {
        *self.0.caps.lock() = caps;
    }

    /// How often each cap has been reached, by its name.
    pub fn caps_reached(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        let backlog = ("audience_backlog", self.0.tracker.dropped());
        self.0.reached.lock().clone().into_iter().chain([backlog])
    }

    /// Whether its last transaction failed, its storage hangs, or it cannot renew its lease.
    pub fn is_failing(&self) -> bool {
        self.0.storage.is_failing() || self.0.lease.is_failing()
    }

    pub(crate) fn caps(&self) -> OutboxCaps {
        *self.0.caps.lock()
    }

    /// Counts a refusal by a cap.
    pub(crate) fn reached(&self, cap: &'static str) -> Error {
        *self.0.reached.lock().entry(cap).or_default() += 1;
        Error::Full(cap)
    }

    pub(crate) fn now(&self) -> Moment {
        (self.0.clock)().into()
    }

    pub(crate) fn sender_of(&self, job: &Job) -> Result<Sender> {
        if job.is_damaged {
            return Err(Error::Damaged(job.id));
        }
        self.0.senders.courier(&job.platform, &[&job.fingerprint, &job.bot]).map_err(Error::Invalid)
    }
}

impl std::fmt::Debug for Outbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Outbox").finish_non_exhaustive()
    }
}

/// What this process's jobs have come to since it started.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Totals {
    /// The recipients that have ended.
    pub ended: Counts,
    /// Those of them that were queued calls.
    pub queued: Counts,
    /// The most that paid calls can have cost.
    pub stars: f64,
}
