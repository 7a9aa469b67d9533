//! What is remembered of the texts that went as several messages.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use botpace_core::{CallId, Key, Time};
use bytes::Bytes;
use foldhash::HashMap;
use http::Response;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::watch;

/// Past this many entries in a table, those that would expire first are forgotten.
const MOST_KEPT: usize = 50_000;

/// The two tables. They are in memory only.
#[derive(Debug, Default)]
pub(crate) struct SplitMessages {
    /// By the message that the bot knows of.
    pub(crate) by_message: ExpiringTable<Arc<SplitMessage>>,
    /// By the signature of a send that stopped between two parts.
    pub(crate) unfinished: ExpiringTable<Progress>,
}

/// A message that the bot edits as one, and that may be several.
#[derive(Debug, Default)]
pub(crate) struct SplitMessage {
    /// The latest edit that has had its turn.
    pub(crate) newest_edit: watch::Sender<Option<CallId>>,
    pub(crate) is_deleted: AtomicBool,
    /// Locked by the one call that is changing the messages.
    pub(crate) shown: tokio::sync::Mutex<Shown>,
}

/// What the chat shows of a [`SplitMessage`].
#[derive(Debug, Default)]
pub(crate) struct Shown {
    /// In the chat's order.
    pub(crate) messages: Vec<ShownPart>,
    /// The id of the photo or video whose caption the text began as. Only a delete removes it.
    pub(crate) medium: Option<String>,
    /// The ids of the messages in which an album's captions go on. Only a delete reaches them.
    pub(crate) after_album: Vec<String>,
    /// The ids of the messages that a shorter text no longer needs, and that are to be deleted.
    pub(crate) surplus: Vec<String>,
    /// Where they are, as [`Editing::place`](botpace_profile::Editing::place) tells.
    pub(crate) place: Map<String, Value>,
    /// The latest edit that has begun to change them.
    pub(crate) applied_edit: Option<CallId>,
}

#[derive(Clone, Debug)]
pub(crate) struct ShownPart {
    /// `None` if its send got no answer, so that it may or may not be there.
    pub(crate) id: Option<String>,
    /// A hash of the part that it was last given, if that is known.
    pub(crate) content: Option<Key>,
}

/// How far a send has got.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    pub(crate) sent: usize,
    /// The indexes at which a part was replaced by its plain text.
    pub(crate) plain: Vec<usize>,
    pub(crate) message_ids: Vec<String>,
    /// The response to a part that made several messages. Its caller expects that list.
    pub(crate) album: Option<Response<Bytes>>,
}

#[derive(Debug)]
pub(crate) struct ExpiringTable<V>(Mutex<Entries<V>>);

#[derive(Debug)]
struct Entries<V> {
    by_key: HashMap<Key, (Time, V)>,
    /// How many entries the last sweep left. The next comes when there are twice as many.
    swept_to: usize,
}

impl<V> Default for ExpiringTable<V> {
    fn default() -> Self {
        Self(Mutex::new(Entries { by_key: HashMap::default(), swept_to: 0 }))
    }
}

impl<V: Clone> ExpiringTable<V> {
    pub(crate) fn get(&self, key: Key, now: Time) -> Option<V> {
        self.0
            .lock()
            .by_key
            .get(&key)
            .filter(|(until, _)| *until > now)
            .map(|(_, value)| value.clone())
    }

    pub(crate) fn take(&self, key: Key, now: Time) -> Option<V> {
        self.0.lock().by_key.remove(&key).filter(|(until, _)| *until > now).map(|(_, value)| value)
    }

    /// The entry for `key`, made by `make` if there is none, and from now on kept for at least
    /// `span`. Also tells whether live entries were forgotten to make room.
    pub(crate) fn keep(
        &self,
        key: Key,
        make: impl FnOnce() -> V,
        span: Duration,
        now: Time,
    ) -> (V, bool) {
        let entries = &mut *self.0.lock();
        let (until, value) = match entries.by_key.remove(&key).filter(|(until, _)| *until > now) {
            Some((until, value)) => (until.max(now + span), value),
            None => (now + span, make()),
        };
        let was_full = entries.sweep(now);
        entries.by_key.insert(key, (until, value.clone()));
        (value, was_full)
    }
}

impl<V> Entries<V> {
    /// Drops what has expired, now and then. Tells whether live entries had to go too.
    fn sweep(&mut self, now: Time) -> bool {
        if self.by_key.len() < MOST_KEPT.min(2 * self.swept_to + 1) {
            return false;
        }
        let mut ends: Vec<_> = self.by_key.values().map(|(until, _)| *until).collect();
        // A tenth goes at once, so that a full table is not swept for each new entry.
        let is_full = ends.len() >= MOST_KEPT;
        let cutoff = if is_full { *ends.select_nth_unstable(MOST_KEPT / 10).1 } else { now };
        self.by_key.retain(|_, (until, _)| *until > cutoff.max(now));
        self.swept_to = self.by_key.len();
        cutoff > now
    }
}
