//! Learns a bot's chats from the responses to its calls.
//!
//! It runs on each call's own path, so it only fills a backlog in memory. The outbox stores that
//! backlog later, a batch at a time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use botpace_core::Key;
use botpace_profile::{AudienceRules, Classified, Contact, Profile, Reach, text_of};
use botpace_tower::{CallEvent, Fate, Watcher};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::AudienceId;
use super::backlog::{Backlog, Observations};

/// Past this, what is seen is dropped. The chat is noted the next time that it is seen.
const LONGEST_BACKLOG: usize = 100_000;
/// A chat that was noted this lately is not noted again, unless something about it has changed. So
/// `last_seen` can be this much too early.
const NOTED_FOR: Duration = Duration::from_secs(5 * 60);
const MOST_RECENT: usize = 250_000;
const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// No platform has longer names.
const LONGEST_FIELD: usize = 255;

/// Collects the chats that bots are seen with, for an [`Outbox`](crate::Outbox) that has it in its
/// [`Setup`](crate::Setup). Clones are the same tracker.
#[derive(Clone, Debug, Default)]
pub struct AudienceTracker(Arc<State>);

#[derive(Debug)]
struct State {
    backlog: Mutex<Backlog>,
    filled: Notify,
    dropped: AtomicU64,
    /// When each reachable chat was last noted, with a hash of what was seen of it.
    recent: Cache<Key, (Instant, u64)>,
    swept: Mutex<Instant>,
}

/// Feeds one platform's calls into a tracker.
struct PlatformWatcher {
    state: Arc<State>,
    platform: String,
    platform_key: Key,
    rules: &'static dyn AudienceRules,
}

impl Default for State {
    fn default() -> Self {
        let (backlog, filled, dropped) = Default::default();
        Self {
            backlog,
            filled,
            dropped,
            recent: Cache::new(MOST_RECENT),
            swept: Instant::now().into(),
        }
    }
}

impl AudienceTracker {
    /// A watcher for the calls of the bots whose audiences are to be kept.
    pub fn watcher(&self, platform: &str, rules: &'static dyn AudienceRules) -> Arc<dyn Watcher> {
        let (state, platform_key) = (self.0.clone(), Key::of_bot([platform]));
        Arc::new(PlatformWatcher { state, platform: platform.to_owned(), platform_key, rules })
    }

    /// Returns once there may be something in the backlog.
    pub(crate) async fn filled(&self) {
        if self.0.backlog.lock().len() == 0 {
            self.0.filled.notified().await;
        }
    }

    /// Has all that was seen so far come before anything newer, and tells how many chats that is.
    pub(crate) fn seal(&self) -> usize {
        self.0.backlog.lock().seal()
    }

    /// The next part of the backlog. It stays there until [`AudienceTracker::remove`].
    pub(crate) fn next_batch(&self, most: usize) -> Vec<Observations> {
        self.0.sweep();
        self.0.backlog.lock().next_batch(most)
    }

    pub(crate) fn remove(&self, count: usize) {
        self.0.backlog.lock().remove(count);
    }

    /// How many responses the backlog has had no room for.
    pub(crate) fn dropped(&self) -> u64 {
        self.0.dropped.load(Ordering::Relaxed)
    }

    /// Has every chat noted again when it is next seen, because an operator has changed some.
    pub(crate) fn forget_recent(&self) {
        self.0.recent.clear();
    }
}

impl Watcher for PlatformWatcher {
    fn see(&self, CallEvent { call, fate, response, .. }: &CallEvent<'_>) {
        let (Fate::Attempted { status: Some(status), .. }, Some((headers, body))) =
            (fate, response)
        else {
            return;
        };
        let addressee = self.rules.addressee(call).map(|chat| (chat, call.bot().child([chat])));
        let is_news = match addressee {
            Some((_, key)) => !status.is_success() || self.noted_lately(key).is_none(),
            None => status.is_success() && self.rules.carries_updates(call),
        };
        if is_news && self.state.has_room() {
            let contacts = self.rules.contacts(call, *status, &text_of(headers, body));
            contacts.into_iter().for_each(|contact| self.note(call, contact, addressee));
        }
    }

    fn see_unreadable(&self, _: &Profile) {}
}

impl PlatformWatcher {
    fn noted_lately(&self, key: Key) -> Option<u64> {
        let (at, hash) = self.state.recent.get(&key)?;
        (at.elapsed() < NOTED_FOR).then_some(hash)
    }

    /// `addressee` is the chat as the call has named it, which may be by its username, with its key.
    fn note(&self, call: &Classified<'_>, mut contact: Contact, addressee: Option<(&str, Key)>) {
        let Contact { chat, kind, name, first_name, username, language, reach, .. } = &mut contact;
        let key = match addressee {
            Some((named, key)) if named == chat.as_str() => key,
            _ => call.bot().child([chat.as_str()]),
        };
        let mut hasher = DefaultHasher::new();
        for field in [kind, name, first_name, username, language] {
            // An upstream that echoes its requests must not get the token stored.
            field
                .take_if(|it| it.contains(call.token()) || it.chars().nth(LONGEST_FIELD).is_some());
            field.hash(&mut hasher);
        }
        let hash = hasher.finish();
        let is_unreachable = reach.is_some_and(|reach| reach != Reach::Reachable);
        if !is_unreachable && self.noted_lately(key) == Some(hash) {
            return;
        }
        let (is_reachable, at) = (*reach == Some(Reach::Reachable), Instant::now());
        self.push(call, contact, at);
        let other = addressee.map(|(_, other)| other).filter(|other| *other != key);
        for key in other.into_iter().chain([key]) {
            if is_reachable {
                self.state.recent.insert(key, (at, hash));
            } else if is_unreachable {
                self.state.recent.remove(&key);
            }
        }
    }

    fn push(&self, call: &Classified<'_>, contact: Contact, at: Instant) {
        let audience = || AudienceId { platform: self.platform.clone(), bot: call.bot_label() };
        let mut backlog = self.state.backlog.lock();
        backlog.push([self.platform_key, call.bot()], audience, (contact, at));
        if backlog.len() == 1 {
            self.state.filled.notify_one();
        }
    }
}

impl State {
    /// Forgets the chats that were noted too long ago to matter, so that memory follows the chats
    /// that are active, and not all that have ever been seen.
    fn sweep(&self) {
        let (swept, now) = (&mut *self.swept.lock(), Instant::now());
        if now - *swept >= SWEEP_EVERY {
            *swept = now;
            self.recent.retain(|_, (at, _)| now - *at < NOTED_FOR);
        }
    }

    /// Counts a response as dropped if the backlog is full.
    fn has_room(&self) -> bool {
        let has_room = self.backlog.lock().len() < LONGEST_BACKLOG;
        self.dropped.fetch_add(u64::from(!has_room), Ordering::Relaxed);
        has_room
    }
}

impl std::fmt::Debug for PlatformWatcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PlatformWatcher").field("platform", &self.platform).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_the_chats_of_the_last_minutes_take_memory() {
        let tracker = AudienceTracker::default();
        for minute in 0..60 {
            tracker.0.recent.insert(Key::from_bits(minute), (Instant::now(), 0));
            tokio::time::advance(Duration::from_secs(60)).await;
            tracker.next_batch(1);
        }
        assert_eq!(tracker.0.recent.len(), 4);
    }
}
