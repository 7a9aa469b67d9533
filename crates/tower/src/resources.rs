use std::sync::Arc;

use botpace_core::Record;
use parking_lot::RwLock;

use crate::body::Disk;
use crate::caps::Reached;
use crate::in_flight::{InFlight, InFlightCall};
use crate::journal::JournalWriter;
use crate::{BoxError, Caps, Clock, Journal, Saved};

/// What a [`Pacer`](crate::Pacer) and a [`GuardState`](crate::GuardState) both have besides their
/// counters: a clock, storage and caps.
#[derive(Debug)]
pub(crate) struct Resources {
    pub(crate) clock: Clock,
    pub(crate) reached: Reached,
    pub(crate) disk: Disk,
    #[cfg(feature = "redis")]
    pub(crate) redis: std::sync::OnceLock<crate::Redis>,
    journal: Option<JournalWriter>,
    caps: RwLock<Arc<Caps>>,
    in_flight: Arc<InFlight>,
}

impl Resources {
    pub(crate) fn new() -> Self {
        Self {
            clock: Clock::start(),
            reached: Reached::default(),
            disk: Disk::default(),
            #[cfg(feature = "redis")]
            redis: std::sync::OnceLock::new(),
            journal: None,
            caps: RwLock::default(),
            in_flight: Arc::default(),
        }
    }

    /// Also returns what an earlier process has left in the journal.
    pub(crate) fn with_journal(
        mut journal: impl Journal,
    ) -> Result<(Self, Option<Saved>), BoxError> {
        let mut resources = Self::new();
        let saved = journal.load(resources.clock.now())?;
        resources.journal = Some(JournalWriter::start(journal, resources.clock)?);
        Ok((resources, saved))
    }

    pub(crate) fn caps(&self) -> Arc<Caps> {
        self.caps.read().clone()
    }

    pub(crate) fn set_caps(&self, caps: Caps) {
        *self.caps.write() = Arc::new(caps);
    }

    pub(crate) fn enter_flight(&self) -> InFlightCall {
        self.in_flight.enter(self.caps.read().calls_in_flight, &self.reached.calls_in_flight)
    }

    pub(crate) fn record(&self, record: Record) {
        if self.journal.as_ref().is_some_and(|journal| !journal.write(record)) {
            self.reached.journal.add();
        }
    }

    pub(crate) fn is_journal_working(&self) -> bool {
        self.journal.as_ref().is_none_or(JournalWriter::is_working)
    }

    /// Returns once Redis and the journal have everything so far.
    pub(crate) async fn flush(&self) {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis.get() {
            redis.flush().await;
        }
        self.flush_journal().await;
    }

    /// Tells whether the journal has everything so far.
    pub(crate) async fn flush_journal(&self) -> bool {
        let Some(journal) = &self.journal else { return true };
        journal.flush().await && journal.is_working()
    }

    /// Returns once the journal has every freeze and penalty so far.
    pub(crate) async fn flush_pauses(&self) {
        if let Some(journal) = self.journal.as_ref().filter(|it| it.has_unwritten_pauses()) {
            journal.flush().await;
        }
    }
}
