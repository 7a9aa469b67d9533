use std::collections::BTreeMap;
use std::sync::Arc;

use botpace_core::{
    BRIEF, Counter, Enforcer, LimitCheck, Penalty, Receipt, Ruling, Standing, Time,
};
use botpace_profile::{LimitChecks, Settlement};
use parking_lot::{Mutex, RwLock};

use super::new_counters::NewCounters;
use crate::body::Disk;
use crate::caps::Reached;
use crate::in_flight::{InFlight, InFlightCall};
use crate::journal::JournalWriter;
use crate::{BoxError, Caps, Clock, Journal};

/// The counters and penalties of all of an API's callers. Clones share them.
#[derive(Clone, Debug)]
pub struct GuardState(pub(super) Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    /// One lock, because one call may touch its token's, its workspace's and its address's counters.
    enforcer: Mutex<Enforcer>,
    tally: Mutex<Tally>,
    new_counters: NewCounters,
    clock: Clock,
    ready_at: Time,
    journal_writer: Option<JournalWriter>,
    #[cfg(feature = "redis")]
    pub(super) redis: std::sync::OnceLock<crate::Redis>,
    caps: RwLock<Arc<Caps>>,
    reached: Reached,
    in_flight: Arc<InFlight>,
    disk: Disk,
}

/// What has become of calls since the start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Those that went on to the API.
    pub passed: u64,
    /// Those that each limit refused.
    pub refused: BTreeMap<String, u64>,
    /// Those that each shadow limit would have refused.
    pub shadowed: BTreeMap<String, u64>,
    /// Those that were ambiguous, broken or too large.
    pub unreadable: u64,
}

impl Default for GuardState {
    fn default() -> Self {
        Self::new()
    }
}

impl GuardState {
    /// A guard state that forgets everything when it is dropped.
    pub fn new() -> Self {
        Self::start(Clock::start(), Time::EPOCH, None)
    }

    /// A guard state that takes over what the journal holds, and keeps it up to date.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn with_journal(mut journal: impl Journal) -> Result<Self, BoxError> {
        let clock = Clock::start();
        let saved = journal.load(clock.now())?;
        let ready_at = if saved.is_some() { clock.now() + BRIEF } else { Time::EPOCH };
        let guard_state = Self::start(clock, ready_at, Some(JournalWriter::start(journal, clock)?));
        if let Some(saved) = saved {
            guard_state
                .drive(|it, now| it.restore(saved.spends, saved.penalties, saved.aliases, now));
        }
        Ok(guard_state)
    }

    /// Returns once the limits that are too short for the journal have outlived the last process.
    /// Waiting for that is kinder than refusing everyone for a second.
    pub async fn ready(&self) {
        self.0.clock.sleep_until(self.0.ready_at).await;
    }

    /// Changes the caps. Of the engine's, only the one on keys applies.
    pub fn set_caps(&self, caps: Caps) {
        self.0.enforcer.lock().set_max_keys(caps.engine.keys);
        *self.0.caps.write() = Arc::new(caps);
    }

    /// How often each cap has been reached, by its name.
    pub fn caps_reached(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.reached.counts().filter(|(name, _)| {
            matches!(*name, "keys" | "calls_in_flight" | "body" | "spool" | "journal")
        })
    }

    /// What has become of calls since the start.
    pub fn tally(&self) -> Tally {
        self.0.tally.lock().clone()
    }

    /// How many keys are in memory.
    pub fn keys(&self) -> usize {
        self.0.enforcer.lock().keys()
    }

    /// Whether the journal's last write worked.
    pub fn is_journal_working(&self) -> bool {
        self.0.journal_writer.as_ref().is_none_or(JournalWriter::is_working)
    }

    /// The guard state's time.
    pub fn now(&self) -> Time {
        self.0.clock.now()
    }

    /// Where a counter stands. [`Profile::checks_of`](botpace_profile::Profile::checks_of) finds it.
    pub fn usage(&self, check: &LimitCheck) -> Standing {
        self.drive(|enforcer, now| enforcer.usage(check, now))
    }

    /// As [`GuardState::usage`], but over all the guard states that share its counters, if those can be read.
    pub async fn total_usage(&self, check: &LimitCheck) -> Option<Standing> {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            return self.usage_in(redis, check).await;
        }
        Some(self.usage(check))
    }

    /// The pauses that are being served, in the order of their labels.
    pub fn penalties(&self) -> Vec<Penalty> {
        let mut all: Vec<_> = self.drive(|it, now| it.penalties(now).cloned().collect());
        all.sort_by(|a, b| a.label.cmp(&b.label));
        all
    }

    /// Ends penalties early and empties their counters, also in the journal.
    pub async fn lift(&self, counters: impl IntoIterator<Item = Counter>) {
        for counter in counters {
            self.drive(|enforcer, _| enforcer.lift(counter));
            #[cfg(feature = "redis")]
            if let Some(redis) = self.redis() {
                redis.spawn(redis.post(crate::redis::Note::Pardoned(counter)));
            }
        }
        self.flush().await;
    }

    /// As [`GuardState::lift`], but a penalty that Redis shares ends only once Redis has been told.
    ///
    /// # Errors
    /// If Redis does not take a lift. That penalty and those after it stay.
    pub async fn try_lift(
        &self,
        counters: impl IntoIterator<Item = Counter>,
    ) -> Result<(), BoxError> {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            let notes = counters.into_iter().map(crate::redis::Note::Pardoned);
            let lifted = redis.post_or_fail(&Arc::downgrade(&self.0), notes).await;
            self.flush().await;
            return Ok(lifted?);
        }
        self.lift(counters).await;
        Ok(())
    }

    /// Returns once the journal has everything so far.
    pub async fn flush(&self) {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            redis.flush().await;
        }
        if let Some(journal_writer) = &self.0.journal_writer {
            journal_writer.flush().await;
        }
    }

    pub(super) async fn flush_pauses(&self) {
        if let Some(journal_writer) = &self.0.journal_writer {
            journal_writer.flush_pauses().await;
        }
    }

    /// The ruling on a call, unless its counters cannot be reached, and when it was made.
    pub(super) async fn rule(&self, checks: &LimitChecks<'_>) -> (Option<Ruling>, Time) {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            let now = self.now();
            return (Box::pin(self.rule_in(redis, checks, now)).await, now);
        }
        self.drive(|enforcer, now| (Some(checks.present(enforcer, now)), now))
    }

    pub(super) async fn settle(&self, receipt: Receipt, settlement: Settlement) {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            return Box::pin(self.settle_in(redis, receipt, settlement)).await;
        }
        self.drive(|enforcer, now| settlement.apply(receipt, enforcer, now));
    }

    /// Gives the enforcer an event, and the journal what follows from it.
    pub(super) fn drive<T>(&self, event: impl FnOnce(&mut Enforcer, Time) -> T) -> T {
        let enforcer = &mut *self.0.enforcer.lock();
        let result = event(enforcer, self.now());
        while let Some(record) = enforcer.poll_record() {
            if self
                .0
                .journal_writer
                .as_ref()
                .is_some_and(|journal_writer| !journal_writer.write(record))
            {
                self.0.reached.journal.add();
            }
        }
        result
    }

    pub(super) fn new_counters(&self) -> &NewCounters {
        &self.0.new_counters
    }

    pub(super) fn remove_counter(&self, counter: Counter) {
        self.drive(|enforcer, _| enforcer.lift(counter));
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            redis.remove_counter(counter);
        }
    }

    pub(super) fn count<T>(&self, note: impl FnOnce(&mut Tally) -> T) -> T {
        note(&mut self.0.tally.lock())
    }

    pub(super) fn enter_flight(&self) -> InFlightCall {
        let cap = self.0.caps.read().calls_in_flight;
        self.0.in_flight.enter(cap, &self.0.reached.calls_in_flight)
    }

    pub(super) fn caps(&self) -> Arc<Caps> {
        self.0.caps.read().clone()
    }

    pub(super) fn reached(&self) -> &Reached {
        &self.0.reached
    }

    pub(super) fn disk(&self) -> &Disk {
        &self.0.disk
    }

    fn start(clock: Clock, ready_at: Time, journal_writer: Option<JournalWriter>) -> Self {
        let caps = Caps::default();
        Self(Arc::new(Shared {
            enforcer: Mutex::new(Enforcer::new(caps.engine.keys, fastrand::u64(..))),
            tally: Mutex::default(),
            new_counters: NewCounters::default(),
            clock,
            ready_at,
            journal_writer,
            #[cfg(feature = "redis")]
            redis: std::sync::OnceLock::new(),
            caps: RwLock::new(caps.into()),
            reached: Reached::default(),
            in_flight: Arc::default(),
            disk: Disk::default(),
        }))
    }
}
