use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use botpace_core::Cap;

/// How much a [`Pacer`](crate::Pacer) or a [`GuardState`](crate::GuardState) holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caps {
    /// The engine's caps. In a pacer, the one on keys applies to each of 16 shards of bots.
    pub engine: botpace_core::SchedulerCaps,
    /// The most live calls in flight. Past it, those whose callers have hung up are given up.
    pub calls_in_flight: usize,
    /// The largest request body, in bytes.
    pub body: u64,
    /// The most bytes of bodies on disk at one time.
    pub spool: u64,
    /// Where bodies that are too large for memory wait.
    pub spool_dir: PathBuf,
}

impl Default for Caps {
    fn default() -> Self {
        Self {
            engine: botpace_core::SchedulerCaps::default(),
            calls_in_flight: 10_000,
            body: 2 << 30,
            spool: 16 << 30,
            spool_dir: std::env::temp_dir(),
        }
    }
}

/// How often each cap has turned something away.
#[derive(Debug, Default)]
pub(crate) struct Reached {
    calls_per_chat: Count,
    calls_per_bot: Count,
    keys: Count,
    pub(crate) calls_in_flight: Count,
    pub(crate) body: Count,
    pub(crate) spool: Count,
    pub(crate) journal: Count,
    pub(crate) kept_responses: Count,
    pub(crate) split_messages: Count,
    pub(crate) text: Count,
}

#[derive(Debug, Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    /// Adds one, and tells the sum.
    pub(crate) fn add(&self) -> u64 {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }
}

impl Reached {
    /// The name and the count of one of the engine's caps.
    pub(crate) fn engine(&self, cap: Cap) -> (&'static str, &Count) {
        match cap {
            Cap::CallsPerChat => ("calls_per_chat", &self.calls_per_chat),
            Cap::CallsPerBot => ("calls_per_bot", &self.calls_per_bot),
            _ => ("keys", &self.keys),
        }
    }

    pub(crate) fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let engine = [Cap::CallsPerChat, Cap::CallsPerBot, Cap::Keys].map(|cap| self.engine(cap));
        let own = [
            ("calls_in_flight", &self.calls_in_flight),
            ("body", &self.body),
            ("spool", &self.spool),
            ("journal", &self.journal),
            ("kept_responses", &self.kept_responses),
            ("split_messages", &self.split_messages),
            ("text", &self.text),
        ];
        engine.into_iter().chain(own).map(|(name, count)| (name, count.0.load(Ordering::Relaxed)))
    }
}
