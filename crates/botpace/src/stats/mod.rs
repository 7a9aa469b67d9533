//! What a gateway or a guard remembers of its recent calls. Every table here has a cap.

mod bot;
mod chats;
mod counters;
mod health;
mod log;
mod patterns;
mod series;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use botpace_core::{Charge, Key, Outcome, Time};
use botpace_profile::Profile;
use botpace_tower::{CallEvent, Fate, Watcher};
use foldhash::HashMap;
use http::StatusCode;
use parking_lot::Mutex;

use self::bot::Bot;
pub(crate) use self::bot::{BotView, LimitView};
pub(crate) use self::chats::ChatView;
use self::chats::Chats;
use self::counters::PlatformCounters;
pub(crate) use self::counters::{Counters, lane_name};
pub(crate) use self::health::Health;
pub(crate) use self::log::Entry;
use self::log::Log;
use self::series::Series;
pub(crate) use self::series::SeriesView;

const SHARDS: usize = 16;
const MOST_BOTS_IN_SHARD: usize = 1_024;
/// When the table is full, a bot that has been quiet for this long makes room.
const QUIET: Duration = Duration::from_secs(15 * 60);
const FORGOTTEN: Duration = Duration::from_secs(24 * 60 * 60);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

pub(crate) struct Stats {
    pub(crate) counters: Counters,
    shards: [Mutex<Shard>; SHARDS],
    log: Mutex<Log>,
}

/// Feeds one platform's calls into a [`Stats`].
#[derive(Debug)]
struct PlatformStats {
    stats: Arc<Stats>,
    counters: PlatformCounters,
}

#[derive(Default)]
struct Shard {
    bots: HashMap<Key, Bot>,
    chats: Chats,
    all: Series,
    swept: Time,
}

impl Stats {
    pub(crate) fn new() -> anyhow::Result<Self> {
        Ok(Self { counters: Counters::new()?, shards: Default::default(), log: Mutex::default() })
    }

    pub(crate) fn watcher(self: &Arc<Self>, profile: &Profile) -> Arc<dyn Watcher> {
        let counters = self.counters.of_platform(profile.name());
        Arc::new(PlatformStats { stats: self.clone(), counters })
    }

    /// The busiest first.
    pub(crate) fn bots(&self, now: Time) -> Vec<BotView> {
        let mut bots = self.gather(|shard| shard.bots.values().map(|bot| bot.view(now)).collect());
        bots.sort_by_key(|bot| {
            Reverse((bot.calls_per_minute, bot.calls_today, bot.fingerprint.clone()))
        });
        bots
    }

    /// The busiest first.
    pub(crate) fn chats(&self, now: Time) -> Vec<ChatView> {
        let mut chats = self.gather(|shard| shard.chats.busiest(now));
        chats.sort_by(|a, b| (b.calls, &a.chat).cmp(&(a.calls, &b.chat)));
        chats
    }

    /// Of one bot, or of all.
    pub(crate) fn series(&self, bot: Option<Key>, now: Time) -> SeriesView {
        let mut view = SeriesView::ending(now);
        for shard in self.shards.iter().map(Mutex::lock) {
            let series =
                bot.map_or(Some(&shard.all), |key| shard.bots.get(&key).map(|it| &it.series));
            series.into_iter().for_each(|series| view.add(series));
        }
        view
    }

    pub(crate) fn log(&self) -> Vec<Entry> {
        self.log.lock().newest_first()
    }

    /// The platform, the name and the latest charge of each limit that a bot has lately paid.
    pub(crate) fn budgets(&self, now: Time) -> Vec<(String, String, Charge)> {
        self.gather(|shard| shard.bots.values().flat_map(|bot| bot.budgets(now)).collect())
    }

    fn gather<T>(&self, from: impl Fn(&Shard) -> Vec<T>) -> Vec<T> {
        self.shards.iter().flat_map(|shard| from(&shard.lock())).collect()
    }
}

impl Watcher for PlatformStats {
    fn see(&self, event: &CallEvent<'_>) {
        let Self { stats, counters } = self;
        stats.counters.count(counters, event);
        if let Some(entry) = Entry::of(event) {
            stats.log.lock().add(entry);
        }
        let shard = &mut *stats.shards[usize::from(event.call.bot().family()) % SHARDS].lock();
        shard.all.add(event);
        if let Some(bot) = shard.bot(event) {
            bot.add(event);
            shard.chats.add(event);
        }
    }

    fn see_unreadable(&self, profile: &Profile) {
        self.stats.counters.count_unreadable(profile);
    }
}

impl Shard {
    /// A token is remembered once the platform has taken it, so forged ones take no room.
    fn bot(&mut self, event: &CallEvent<'_>) -> Option<&mut Bot> {
        let (key, now) = (event.call.bot(), event.at);
        if now >= self.swept + SWEEP_EVERY {
            let kept_for = if self.bots.len() < MOST_BOTS_IN_SHARD { FORGOTTEN } else { QUIET };
            self.bots.retain(|_, bot| now < bot.seen + kept_for);
            self.swept = now;
        }
        let is_real = matches!(
            event.fate,
            Fate::Attempted { outcome: Outcome::Answered | Outcome::Paused(_), .. }
                | Fate::Attempted { status: Some(StatusCode::FORBIDDEN), .. }
        );
        if is_real && self.bots.len() < MOST_BOTS_IN_SHARD {
            return Some(self.bots.entry(key).or_insert_with(|| Bot::new(event)));
        }
        self.bots.get_mut(&key)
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
