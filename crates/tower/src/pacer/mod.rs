//! The engine, driven by tokio.

mod dedup;
mod outlook;
#[cfg(feature = "redis")]
mod redis_driver;
mod reservation;
mod shard;
mod shared_response;
mod split_messages;
mod strikes;
#[cfg(feature = "redis")]
mod with_redis;

use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Call, Freeze, Key, Lesson, Refusal, Scope, Time};
use botpace_profile::Report;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

pub(crate) use self::dedup::{DedupCache, DedupKind, Original};
pub use self::outlook::Outlook;
pub(crate) use self::reservation::{PauseCheck, Reservation};
use self::shard::Shard;
pub(crate) use self::shard::Turn;
pub(crate) use self::shared_response::{
    Effect, Follower, KeptResponse, ResponseState, SharedResponse,
};
use self::split_messages::{ExpiringTable, SplitMessages};
pub(crate) use self::split_messages::{Progress, Shown, ShownPart, SplitMessage};
use crate::resources::Resources;
use crate::{BoxError, Caps, Journal, Saved};

/// Bots in different shards never wait for each other's lock.
const SHARDS: usize = 16;

/// The counters, queues and freezes of any number of bots. Clones share them.
///
/// It must be made within a tokio runtime.
#[derive(Clone, Debug)]
pub struct Pacer(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    shards: [Arc<Shard>; SHARDS],
    resources: Arc<Resources>,
    calls: TaskTracker,
    split_messages: SplitMessages,
    lifts: watch::Sender<()>,
    closing: CancellationToken,
    /// Dropping the set stops them.
    _timers: JoinSet<()>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self::new()
    }
}

impl Pacer {
    /// A pacer that forgets everything when it is dropped.
    pub fn new() -> Self {
        Self::start(Resources::new().into())
    }

    /// A pacer that takes over what the journal holds, and keeps it up to date.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn with_journal(journal: impl Journal) -> Result<Self, BoxError> {
        let (resources, saved) = Resources::with_journal(journal)?;
        let pacer = Self::start(resources.into());
        if let Some(saved) = saved {
            pacer.restore(&saved);
        }
        Ok(pacer)
    }

    /// Changes the caps. What is already held stays.
    pub fn set_caps(&self, caps: Caps) {
        for shard in &self.0.shards {
            shard.drive(|engine, _| {
                engine.scheduler.set_caps(caps.engine);
                engine.ledger.set_max_keys(caps.engine.keys);
            });
        }
        self.0.resources.set_caps(caps);
    }

    /// How often each cap has been reached, by its name.
    pub fn caps_reached(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.resources.reached.counts()
    }

    /// How many calls are waiting or in flight.
    pub fn calls(&self) -> usize {
        self.0.shards.iter().map(|shard| shard.drive(|engine, _| engine.scheduler.calls())).sum()
    }

    /// The pacer's time.
    pub fn now(&self) -> Time {
        self.0.resources.clock.now()
    }

    /// The freezes that are in force, in the order of their labels.
    pub fn freezes(&self) -> Vec<Freeze> {
        let mut freezes = Vec::new();
        for shard in &self.0.shards {
            shard.drive(|engine, now| freezes.extend(engine.scheduler.freezes(now).cloned()));
        }
        freezes.sort_by(|a, b| a.label.cmp(&b.label));
        freezes
    }

    /// What refusals have taught, in the order of their labels.
    pub fn lessons(&self) -> Vec<Lesson> {
        let mut lessons = Vec::new();
        for shard in &self.0.shards {
            shard.drive(|engine, now| lessons.extend(engine.scheduler.lessons(now).cloned()));
        }
        lessons.sort_by(|a, b| a.label.cmp(&b.label));
        lessons
    }

    /// Ends freezes early, also in the journal. A Redis that is down is told when it is back, if
    /// this pacer is still there.
    pub async fn lift(&self, scopes: impl IntoIterator<Item = Scope>) {
        for scope in scopes {
            self.shard(scope.key).drive(|engine, now| engine.scheduler.lift(scope, now));
        }
        self.0.lifts.send_replace(());
        self.flush().await;
    }

    /// As [`Pacer::lift`], but a freeze that Redis shares ends only once Redis has been told.
    ///
    /// # Errors
    /// If Redis does not take a lift. That freeze and those after it stay.
    pub async fn try_lift(&self, scopes: impl IntoIterator<Item = Scope>) -> Result<(), BoxError> {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            let notes = scopes.into_iter().map(crate::redis::Note::Lifted);
            let lifted = redis.post_or_fail(&Arc::downgrade(&self.0), notes).await;
            self.flush().await;
            return Ok(lifted?);
        }
        self.lift(scopes).await;
        Ok(())
    }

    /// Refuses the calls that wait, all later ones and the long polls, and returns once the calls
    /// in flight, and the edits that were acknowledged, have finished.
    pub async fn close(&self) {
        for shard in &self.0.shards {
            shard.drive(|engine, now| engine.scheduler.close(now));
        }
        self.0.closing.cancel();
        self.0.calls.close();
        self.0.calls.wait().await;
    }

    /// Returns once the journal has everything so far.
    pub async fn flush(&self) {
        self.0.resources.flush().await;
    }

    pub(crate) async fn flush_freezes(&self) {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            redis.posted().await;
        }
        self.0.resources.flush_pauses().await;
    }

    pub(crate) fn lifts(&self) -> watch::Receiver<()> {
        self.0.lifts.subscribe()
    }

    pub(crate) fn is_frozen(&self, scope: Scope) -> bool {
        self.shard(scope.key).drive(|engine, now| engine.scheduler.is_frozen(scope, now))
    }

    /// The callers of the edits that this call replaces will get `shared_response`.
    pub(crate) fn admit(
        &self,
        call: Call,
        shared_response: Option<SharedResponse>,
    ) -> Result<Reservation, Refusal> {
        Reservation::new(self.shard(call.bot).clone(), call, shared_response)
    }

    /// Reports a call's last attempt. A pause that it brings is in the journal when this returns.
    pub(crate) async fn settle(&self, reservation: &mut Reservation, report: Report) {
        let freezes = report.freezes();
        _ = reservation.report(report);
        if freezes {
            self.flush_freezes().await;
        }
    }

    /// Runs `work` on the duplicate cache of the shard that holds `name`.
    pub(crate) fn with_dedup_cache<T>(
        &self,
        name: Key,
        work: impl FnOnce(&mut DedupCache, Time) -> T,
    ) -> T {
        let (dedup, now) = (&mut *self.shard(name).dedup.lock(), self.now());
        if dedup.sweep(now) {
            self.0.resources.reached.kept_responses.add();
        }
        work(dedup, now)
    }

    pub(crate) fn split_messages(&self) -> &SplitMessages {
        &self.0.split_messages
    }

    /// As [`ExpiringTable::keep`], and counts the times that the table was full.
    pub(crate) fn remember<V: Clone>(
        &self,
        table: &ExpiringTable<V>,
        key: Key,
        make: impl FnOnce() -> V,
        span: Duration,
    ) -> V {
        let (value, was_full) = table.keep(key, make, span, self.now());
        if was_full {
            self.0.resources.reached.split_messages.add();
        }
        value
    }

    /// [`Pacer::close`] waits until this is dropped.
    pub(crate) fn track_call(&self) -> TaskTrackerToken {
        self.0.calls.token()
    }

    pub(crate) async fn closing(&self) {
        self.0.closing.cancelled().await;
    }

    pub(crate) fn resources(&self) -> &Resources {
        &self.0.resources
    }

    fn start(resources: Arc<Resources>) -> Self {
        let strikes = strikes::AddressStrikes::default();
        let shards =
            std::array::from_fn(|_| Arc::new(Shard::new(resources.clone(), strikes.clone())));
        Self(Arc::new(Shared {
            _timers: shards.iter().cloned().map(Shard::keep_time).collect(),
            shards,
            resources,
            calls: TaskTracker::new(),
            split_messages: SplitMessages::default(),
            lifts: watch::Sender::new(()),
            closing: CancellationToken::new(),
        }))
    }

    fn restore(&self, saved: &Saved) {
        for (index, shard) in self.0.shards.iter().enumerate() {
            let here = |key| shard_index(key) == index;
            let spends = saved.spends.iter().filter(|spend| here(spend.charge.counter.key));
            let freezes = saved.freezes.iter().filter(|freeze| here(freeze.scope.key));
            let aliases = saved.aliases.iter().filter(|alias| here(alias.from));
            shard.drive(|engine, now| {
                engine.ledger.restore(spends.copied(), now);
                engine.scheduler.restore(freezes.cloned(), aliases.copied(), now);
            });
        }
    }

    fn shard(&self, key: Key) -> &Arc<Shard> {
        &self.0.shards[shard_index(key)]
    }
}

fn shard_index(key: Key) -> usize {
    usize::from(key.family()) % SHARDS
}
