//! What a gateway or a guard remembers of its recent calls. Every table here has a cap.

mod bot;
mod chats;
mod counters;
mod counts;
mod drift;
mod failures;
mod health;
mod names;
mod patterns;
mod series;
mod shard;
#[cfg(test)]
pub(crate) mod tests;
mod unsaved;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::SystemTime;

use botpace_core::{Charge, Key, Outcome, Time};
pub(crate) use botpace_profile::Role;
use botpace_profile::{Identity, Profile};
use botpace_tower::{CallEvent, Fate, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::bot::Bot;
pub(crate) use self::bot::{BotView, LimitView};
pub(crate) use self::chats::{BusyChat, ChatView, LISTED_CHATS};
use self::counters::PlatformCounters;
pub(crate) use self::counters::{Counters, lane_name};
pub(crate) use self::counts::Counts;
use self::failures::Failure;
pub(crate) use self::health::Health;
pub(crate) use self::names::BotNames;
pub(crate) use self::series::SeriesView;
use self::shard::Shard;
pub(crate) use self::unsaved::{Batch, LoggedCall, Minute, UnsavedBot};

const SHARDS: usize = 16;

pub(crate) struct Stats {
    pub(crate) counters: Counters,
    /// Wakes the history's writer.
    pub(crate) has_unsaved: Notify,
    role: Role,
    shards: [Mutex<Shard>; SHARDS],
}

/// In a request's extensions, marks a call that botpace makes to check a token.
#[derive(Clone, Copy)]
pub(crate) struct TokenCheck;

/// Feeds the calls of one platform, or of one named bot, into a [`Stats`].
#[derive(Debug)]
struct PlatformStats {
    stats: Arc<Stats>,
    profile: Arc<Profile>,
    counters: PlatformCounters,
    bot_name: Option<String>,
}

impl Stats {
    pub(crate) fn new(role: Role) -> anyhow::Result<Self> {
        Ok(Self {
            counters: Counters::new()?,
            has_unsaved: Notify::new(),
            role,
            shards: Default::default(),
        })
    }

    pub(crate) fn watcher(
        self: &Arc<Self>,
        profile: &Arc<Profile>,
        bot_name: Option<&str>,
    ) -> Arc<dyn Watcher> {
        let (counters, bot_name) =
            (self.counters.of_platform(profile.name()), bot_name.map(str::to_owned));
        Arc::new(PlatformStats {
            stats: self.clone(),
            profile: profile.clone(),
            counters,
            bot_name,
        })
    }

    /// The busiest first.
    pub(crate) fn bots(&self, now: Time) -> Vec<BotView> {
        self.shards.iter().for_each(|shard| shard.lock().sweep(now));
        let mut bots =
            self.gather(|shard| shard.bots.values().map(|bot| bot.view(self.role, now)).collect());
        bots.sort_by_cached_key(|bot| {
            let calls = bot.last_minute.attempts.saturating_add(bot.last_minute.own_429s);
            Reverse((calls, bot.calls_today, bot.names.fingerprint.clone()))
        });
        bots
    }

    /// The busiest first.
    pub(crate) fn chats(&self, now: Time) -> Vec<BusyChat> {
        let mut chats = self.gather(|shard| shard.chats.recent(now));
        chats.sort_by(|a, b| (b.calls, a.label()).cmp(&(a.calls, b.label())));
        chats
    }

    /// Of one bot, or of all.
    pub(crate) fn series(&self, bot: Option<Key>, now: Time) -> SeriesView {
        let mut view = SeriesView::ending(now);
        for shard in self.shards.iter().map(Mutex::lock) {
            let series =
                bot.map_or(Some(&shard.series), |key| shard.bots.get(&key).map(|it| &it.series));
            series.into_iter().for_each(|series| series.add_to(&mut view));
        }
        view
    }

    /// Of all bots, also those that are not followed.
    pub(crate) fn last_minute(&self, now: Time) -> Counts {
        let mut total = Counts::default();
        self.shards.iter().for_each(|shard| total.add(shard.lock().series.last_minute(now)));
        total
    }

    /// The platform, the name and the latest charge of each limit that a bot has lately paid.
    pub(crate) fn budgets(&self, now: Time) -> Vec<(String, String, Charge)> {
        self.gather(|shard| shard.bots.values().flat_map(|bot| bot.budgets(now)).collect())
    }

    /// The fingerprint and the identity of each of a guard's recent callers.
    pub(crate) fn identities(&self) -> Vec<(String, Identity)> {
        self.gather(|shard| shard.bots.values().filter_map(Bot::identity).collect())
    }

    /// How often each of its caps has been reached.
    pub(crate) fn caps_reached(&self) -> [(&'static str, u64); 2] {
        let total = |count: fn(&Shard) -> u64| self.shards.iter().map(|it| count(&it.lock())).sum();
        [
            ("followed_bots", total(|it| it.dropped_bots)),
            ("history_backlog", total(|it| it.unlisted_calls)),
        ]
    }

    pub(crate) fn has_unsaved_calls(&self) -> bool {
        self.shards.iter().any(|shard| shard.lock().has_unsaved_calls())
    }

    /// Takes what the history has not been given yet.
    pub(crate) fn take_unsaved(&self) -> Batch {
        let mut batch = Batch::default();
        self.shards.iter().for_each(|shard| shard.lock().take_unsaved(&mut batch));
        batch
    }

    fn gather<T>(&self, from: impl Fn(&Shard) -> Vec<T>) -> Vec<T> {
        self.shards.iter().flat_map(|shard| from(&shard.lock())).collect()
    }
}

impl Watcher for PlatformStats {
    fn see(&self, event: &CallEvent<'_>) {
        let (Self { stats, profile, counters, bot_name }, failure) = (self, Failure::of(event));
        stats.counters.count(counters, event);
        let mut shard = stats.shards[usize::from(event.call.bot().family()) % SHARDS].lock();
        if !shard.has_unsaved() {
            stats.has_unsaved.notify_one();
        }
        shard.add(event, profile, failure, bot_name.as_deref());
    }

    fn see_unreadable(&self, profile: &Profile) {
        self.stats.counters.count_unreadable(profile);
    }
}

impl std::fmt::Debug for Stats {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stats").finish_non_exhaustive()
    }
}

/// What has become of a call, in a word.
fn outcome_of(fate: Fate<'_>) -> &'static str {
    match fate {
        Fate::Attempted { outcome, .. } => match outcome {
            Outcome::Answered => "ok",
            Outcome::Paused(_) => "rate_limited",
            Outcome::Unknown => "unknown",
            Outcome::NotSent => "not_sent",
            _ => "failed",
        },
        Fate::Refused => "refused",
        Fate::Merged => "merged",
        Fate::Queued => "queued",
        _ => "abandoned",
    }
}

pub(crate) fn timestamp(time: Time) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + time.since(Time::EPOCH)).to_string()
}

fn seconds_of(time: Time) -> u64 {
    time.since(Time::EPOCH).as_secs()
}

pub(crate) fn key_of(fingerprint: &str) -> Option<Key> {
    u64::from_str_radix(fingerprint, 16)
        .ok()
        .filter(|_| fingerprint.len() == 16)
        .map(Key::from_bits)
}
