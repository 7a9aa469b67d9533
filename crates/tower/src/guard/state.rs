use std::collections::BTreeMap;
use std::sync::Arc;

use botpace_core::{
    BRIEF, Counter, Enforcer, LimitCheck, Penalty, Receipt, Ruling, Standing, Time,
};
use botpace_profile::{Grants, LimitChecks, Settlement};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::new_counters::NewCounters;
use crate::resources::Resources;
use crate::{BoxError, Caps, Journal};

/// The counters and penalties of all of an API's callers. Clones share them.
#[derive(Clone, Debug)]
pub struct GuardState(pub(super) Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    /// One lock, because one call may touch its token's, its workspace's and its address's
    /// counters.
    enforcer: Mutex<Enforcer>,
    pub(super) grants: RwLock<Grants>,
    /// Until when each penalised counter in Redis has no room.
    pub(super) full_until: Mutex<HashMap<Counter, Time>>,
    tally: Mutex<Tally>,
    new_counters: NewCounters,
    ready_at: Time,
    pub(super) resources: Resources,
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
    /// Those that were [decided](crate::GuardLayer::decide) on with no body, although a limit reads it.
    pub without_body: u64,
}

impl Default for GuardState {
    fn default() -> Self {
        Self::new()
    }
}

impl GuardState {
    /// Counts in memory only, so everything is forgotten when it is dropped.
    pub fn new() -> Self {
        Self::start(Resources::new(), Time::EPOCH)
    }

    /// Takes over what the journal holds, and keeps that up to date.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn with_journal(journal: impl Journal) -> Result<Self, BoxError> {
        let (resources, saved) = Resources::with_journal(journal)?;
        let ready_at = if saved.is_some() { resources.clock.now() + BRIEF } else { Time::EPOCH };
        let state = Self::start(resources, ready_at);
        if let Some(saved) = saved {
            state.drive(|it, now| it.restore(saved.spends, saved.penalties, saved.aliases, now));
            saved.grants.into_iter().for_each(|grant| state.0.grants.write().insert(grant));
        }
        Ok(state)
    }

    /// Waits out the limits that are too short for the journal, which start as spent after a
    /// restart. A server that listens only afterwards need not refuse everyone for a second.
    pub async fn ready(&self) {
        self.0.resources.clock.sleep_until(self.0.ready_at).await;
    }

    /// Changes the caps. Of the engine's, only the one on keys applies.
    pub fn set_caps(&self, caps: Caps) {
        self.0.enforcer.lock().set_max_keys(caps.engine.keys);
        self.0.resources.set_caps(caps);
    }

    /// How often each cap has been reached, by its name.
    pub fn caps_reached(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.resources.reached.counts().filter(|(name, _)| {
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
        self.0.resources.is_journal_working()
    }

    /// The guard's time.
    pub fn now(&self) -> Time {
        self.0.resources.clock.now()
    }

    /// Where a counter stands. [`Profile::checks_of`](botpace_profile::Profile::checks_of) finds
    /// it.
    pub fn usage(&self, check: &LimitCheck) -> Standing {
        self.drive(|enforcer, now| enforcer.usage(check, now))
    }

    /// As [`GuardState::usage`], but over all the nodes that share its counters, if Redis answers.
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

    /// When a call can next pass a penalty's limit. That is after the penalty's own end if its
    /// counter is still full then.
    pub fn passes_at(&self, &Penalty { counter, until, .. }: &Penalty) -> Time {
        let in_redis = self.0.full_until.lock().get(&counter).copied();
        until.max(in_redis.unwrap_or_else(|| self.drive(|it, now| it.has_room_at(counter, now))))
    }

    /// Empties a check's counter, and ends any penalty on it.
    ///
    /// # Errors
    /// If Redis does not take that.
    pub async fn reset(&self, check: &LimitCheck) -> Result<(), BoxError> {
        self.try_lift([self.drive(|it, now| it.resolve(check.charge, now)).counter]).await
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
        self.0.resources.flush().await;
    }

    /// The ruling on a call, unless its counters cannot be reached, and when it was made.
    pub(super) async fn rule(&self, checks: &LimitChecks<'_>) -> (Option<Ruling>, Time) {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            let now = self.now();
            return (Box::pin(self.rule_in(redis, checks, now)).await, now);
        }
        self.drive(|enforcer, now| (Some(checks.admit(enforcer, now)), now))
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
            self.0.resources.record(record);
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

    pub(super) fn resources(&self) -> &Resources {
        &self.0.resources
    }

    fn start(resources: Resources, ready_at: Time) -> Self {
        let enforcer = Enforcer::new(resources.caps().engine.keys, fastrand::u64(..)).into();
        let (grants, full_until, tally, new_counters) = Default::default();
        Self(Arc::new(Shared {
            enforcer,
            grants,
            full_until,
            tally,
            new_counters,
            ready_at,
            resources,
        }))
    }
}
