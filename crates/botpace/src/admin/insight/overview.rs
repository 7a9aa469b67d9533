//! The essentials, in one answer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use botpace_outbox::Senders;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::health::{Queues, bots};
use crate::admin::freezes::Row;
use crate::admin::{AdminState, Listing, learned, timestamp};
use crate::reload::Rejection;
use crate::stats::{BotView, BusyChat, ChatView, Counts, Health, LISTED_CHATS};

const MOST_BOTS: usize = 50;
const MOST_ROWS: usize = 100;
const LARGEST_LIMIT: usize = 10_000;
/// No more tokens that the platform has never accepted stand before healthy bots, so that a flood of
/// forged ones hides none.
const UNACCEPTED_FIRST: usize = 10;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    /// Only the bots, freezes and lessons that have this text in a name, an id or a state.
    search: Option<String>,
    /// How many of each to list. With it, or with many bots, those in trouble come first.
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Overview {
    pub(crate) role: String,
    pub(crate) version: String,
    now: String,
    #[serde(default)]
    started_at: String,
    /// Only the calls that wait in memory. `totals` adds those that are queued.
    pub(crate) waiting: usize,
    pub(crate) oldest_waiting_seconds: f64,
    #[serde(default)]
    pub(crate) totals: Totals,
    /// How many of each fit the search, listed or not.
    #[serde(default)]
    found: BTreeMap<String, usize>,
    /// Whether each is working.
    pub(crate) stores: BTreeMap<String, bool>,
    /// Why the last reload failed, if it did.
    #[serde(default)]
    pub(crate) rejected_config: Option<Rejection>,
    /// The changed keys of the config that are not in force yet.
    #[serde(default)]
    pub(crate) needs_restart: Vec<String>,
    pub(crate) bots: Vec<BotView>,
    chats: Vec<ChatView>,
    pub(crate) freezes: Vec<Row>,
    learned: Vec<Value>,
    platforms: Vec<Value>,
    named_bots: Vec<Value>,
}

/// The figures of all bots, however many the lists show.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    last_minute: Counts,
    pub(crate) bots: usize,
    pub(crate) healthy_bots: usize,
    pub(crate) freezes: usize,
    longest_freeze_seconds: u64,
    /// The calls that wait in memory or in a queue.
    pub(crate) waiting: u64,
    /// Those of them that are queued. It is unknown while the outbox does not answer.
    pub(crate) queued: Option<u64>,
    pub(crate) oldest_waiting_seconds: f64,
}

impl Overview {
    pub(super) async fn of(state: &AdminState, Selection { search, limit }: Selection) -> Self {
        let (engine, gateway) = (&state.engine, state.engine.gateway());
        let queues = Queues::of(engine).await;
        let (now, backlog, mut freezes) =
            (engine.now(), engine.backlog(), Listing::of(engine).freezes);
        let mut bots = bots(state, &freezes, queues.as_ref());
        let mut chats: Vec<_> =
            state.stats.chats(now).iter().take(LISTED_CHATS).map(BusyChat::view).collect();
        let mut learned: Vec<_> = gateway.iter().flat_map(|it| learned::rows(&it.pacer)).collect();
        let waiting = backlog.by_lane.iter().sum::<usize>();
        let oldest = backlog.oldest.max(queues.as_ref().map(Queues::oldest).unwrap_or_default());
        let totals = Totals {
            last_minute: state.stats.last_minute(now),
            bots: bots.len(),
            healthy_bots: bots.iter().filter(|bot| bot.health == Health::Healthy).count(),
            freezes: freezes.len(),
            longest_freeze_seconds: freezes.iter().map(|it| it.seconds_left).max().unwrap_or(0),
            waiting: queues.as_ref().map_or(waiting as u64, |it| {
                it.calls() + waiting.saturating_sub(it.in_pacer) as u64
            }),
            queued: queues.as_ref().map(Queues::calls),
            oldest_waiting_seconds: oldest.as_millis() as f64 / 1e3,
        };

        let named = bots.iter().filter_map(|BotView { names, .. }| {
            Some(((&*names.platform, &*names.bot), names.name.as_ref()?))
        });
        let named: BTreeMap<_, _> = named.collect();
        let name_of = |platform: &str, bot: &str| {
            let configured = || gateway?.routes.bot_name(platform, &[bot]);
            named.get(&(platform, bot)).map(|name| (*name).clone()).or_else(configured)
        };
        freezes.iter_mut().for_each(|it| it.bot_name = name_of(&it.platform, &it.bot));
        chats.iter_mut().for_each(|it| it.bot_name = name_of(&it.platform, &it.bot));
        for lesson in &mut learned {
            let text = |key: &str| lesson[key].as_str().unwrap_or_default();
            lesson["bot_name"] = name_of(text("platform"), text("bot")).into();
        }

        if let Some(search) = search.map(|it| it.trim().to_lowercase()) {
            let has = |text: &str| text.to_lowercase().contains(&search);
            bots.retain(|BotView { names, identity, health, .. }| {
                [
                    &*names.platform,
                    names.shown(),
                    &names.bot,
                    &names.fingerprint,
                    &crate::terminal::word(health),
                ]
                .into_iter()
                .chain(identity.values().map(String::as_str))
                .any(has)
            });
            freezes.retain(|it| {
                [&it.platform, &it.bot, &it.scope, &it.key]
                    .into_iter()
                    .chain(&it.bot_name)
                    .any(|it| has(it))
            });
            learned.retain(|it| {
                ["platform", "bot", "bot_name", "name", "key"]
                    .iter()
                    .filter_map(|key| it[key].as_str())
                    .any(has)
            });
        }
        let found = [("bots", bots.len()), ("freezes", freezes.len()), ("learned", learned.len())];
        let most = |usual: usize| limit.unwrap_or(usual).min(LARGEST_LIMIT);
        if limit.is_some() || bots.len() > MOST_BOTS {
            put_troubled_first(&mut bots);
        }
        bots.truncate(most(MOST_BOTS));
        freezes.sort_by_key(|row| (!row.key.is_empty(), Reverse(row.until.clone())));
        freezes.truncate(most(MOST_ROWS));
        learned.truncate(most(MOST_ROWS));
        Self {
            role: gateway.map_or("guard", |_| "gateway").to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            now: timestamp(now),
            started_at: timestamp(state.started),
            waiting,
            oldest_waiting_seconds: backlog.oldest.as_millis() as f64 / 1e3,
            totals,
            found: found.into_iter().map(|(list, count)| (list.to_owned(), count)).collect(),
            stores: state.stores().into_iter().map(|(name, works)| (name.into(), works)).collect(),
            rejected_config: state.reloads.rejection(),
            needs_restart: state.reloads.needs_restart(),
            bots,
            chats,
            freezes,
            learned,
            platforms: gateway.map(|it| it.routes.describe_platforms()).unwrap_or_default(),
            named_bots: gateway.map(|it| it.routes.describe_bots()).unwrap_or_default(),
        }
    }
}

/// Otherwise the order stays as it is.
fn put_troubled_first(bots: &mut [BotView]) {
    let mut unaccepted = 0;
    bots.sort_by_cached_key(|bot| {
        unaccepted += usize::from(!bot.is_accepted);
        match bot.health {
            _ if !bot.is_accepted && unaccepted > UNACCEPTED_FIRST => 2,
            Health::Healthy => 1,
            _ => 0,
        }
    });
}
