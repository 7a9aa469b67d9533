//! Calls that may come again, and must not be sent again.

use std::time::Duration;

use botpace_core::{Key, Time};
use foldhash::HashMap;

use super::shared_response::{Effect, Follower, ResponseState, SharedResponse};

const ORPHAN_KEPT: Duration = Duration::from_secs(60);
const KEYED_KEPT: Duration = Duration::from_secs(60 * 60);
/// Longer than any pause between an SDK's tries. Each try starts it afresh, up to the longest.
const DOUBT_KEPT: Duration = Duration::from_secs(8);
const LONGEST_DOUBT: Duration = Duration::from_secs(30);
const SWEEP_EVERY: Duration = Duration::from_secs(5);
/// Past this the oldest responses are forgotten.
const MOST_BYTES: usize = 64 << 20;
/// About what a response's head and its entry take.
const OVERHEAD_BYTES: usize = 2 << 10;

/// The responses that a duplicate call would get, by the call's signature or idempotency key.
#[derive(Debug, Default)]
pub(crate) struct DedupCache {
    by_name: HashMap<Key, Vec<DedupEntry>>,
    swept: Time,
}

#[derive(Debug)]
struct DedupEntry {
    shared_response: SharedResponse,
    kind: DedupKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DedupKind {
    /// Its caller hung up after it went out. One other caller can take its place.
    Orphan,
    /// Its outcome is unknown, and it was last asked for at this time.
    Doubt(Time),
    /// It has an idempotency key, and this signature.
    Keyed(Key),
}

/// An earlier call that a new one turns out to be.
pub(crate) struct Original {
    pub(crate) follower: Follower,
    pub(crate) shared_response: SharedResponse,
    pub(crate) kind: DedupKind,
}

impl DedupEntry {
    fn is_live(&self, now: Time) -> bool {
        let answer = match self.shared_response.state() {
            ResponseState::Pending => return true,
            ResponseState::Answered(answer) if answer.effect != Effect::None => answer,
            _ => return false,
        };
        now < match self.kind {
            DedupKind::Orphan => answer.at + ORPHAN_KEPT,
            DedupKind::Doubt(asked) => asked + DOUBT_KEPT,
            DedupKind::Keyed(_) => answer.at + KEYED_KEPT,
        }
    }

    fn is_in_doubt(&self) -> bool {
        matches!(self.shared_response.state(), ResponseState::Answered(answer) if answer.effect == Effect::Unknown)
    }

    /// When its response came, and how much it takes.
    fn weight(&self) -> Option<(Time, usize)> {
        let ResponseState::Answered(answer) = self.shared_response.state() else { return None };
        Some((answer.at, answer.response.body().len() + OVERHEAD_BYTES))
    }
}

impl DedupCache {
    pub(crate) fn add(&mut self, name: Key, shared_response: SharedResponse, kind: DedupKind) {
        self.by_name.entry(name).or_default().push(DedupEntry { shared_response, kind });
    }

    /// Finds the original of a call. `at_least_once` is the signature of a call that accepts
    /// duplicates: it is sent again when the original's outcome is unknown.
    pub(crate) fn claim(
        &mut self,
        name: Key,
        at_least_once: Option<Key>,
        now: Time,
    ) -> Option<Original> {
        let entries = self.by_name.get_mut(&name)?;
        entries.retain(|entry| entry.is_live(now));
        let is_passed_over = |entry: &DedupEntry| match (at_least_once, entry.kind) {
            (Some(signature), DedupKind::Keyed(original)) if signature != original => false,
            _ => at_least_once.is_some() && entry.is_in_doubt(),
        };
        let index = entries.iter().position(|entry| !is_passed_over(entry))?;
        let DedupEntry { shared_response, kind } = entries.get_mut(index)?;
        let original = Original {
            follower: shared_response.follow(),
            shared_response: shared_response.clone(),
            kind: *kind,
        };
        match kind {
            DedupKind::Orphan => _ = entries.remove(index),
            DedupKind::Doubt(asked) => {
                let since = if let ResponseState::Answered(it) = shared_response.state() {
                    it.at
                } else {
                    now
                };
                *asked = now.min(since + LONGEST_DOUBT - DOUBT_KEPT).max(*asked);
            }
            DedupKind::Keyed(_) => {}
        }
        Some(original)
    }

    /// Drops what has run out, now and then. Tells whether live responses had to go too.
    pub(crate) fn sweep(&mut self, now: Time) -> bool {
        if now < self.swept + SWEEP_EVERY {
            return false;
        }
        self.swept = now;
        self.retain(|entry| entry.is_live(now));
        let mut weights: Vec<_> =
            self.by_name.values().flatten().filter_map(DedupEntry::weight).collect();
        weights.sort_unstable();
        let mut bytes = 0;
        let too_old = weights.into_iter().rev().find(|(_, more)| {
            bytes += more;
            bytes > MOST_BYTES
        });
        if let Some((cutoff, _)) = too_old {
            self.retain(|entry| entry.weight().is_none_or(|(at, _)| at > cutoff));
        }
        too_old.is_some()
    }

    fn retain(&mut self, keep: impl Fn(&DedupEntry) -> bool) {
        self.by_name.retain(|_, entries| {
            entries.retain(&keep);
            !entries.is_empty()
        });
    }
}
