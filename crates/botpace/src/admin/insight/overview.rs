//! The essentials, in one answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::admin::freezes::Row;
use crate::admin::{AdminState, Engine, Listing, learned, timestamp};
use crate::stats::{BotView, ChatView, Health};
use crate::terminal::seconds;

const MOST_BOTS: usize = 50;
const MOST_CHATS: usize = 10;
const MOST_ROWS: usize = 100;

#[derive(Serialize, Deserialize)]
pub(crate) struct Overview {
    pub(crate) role: String,
    pub(crate) version: String,
    now: String,
    pub(crate) waiting: usize,
    pub(crate) oldest_waiting_seconds: f64,
    /// Whether each is working.
    pub(crate) stores: BTreeMap<String, bool>,
    pub(crate) bots: Vec<BotView>,
    chats: Vec<ChatView>,
    pub(crate) freezes: Vec<Row>,
    learned: Vec<Value>,
    platforms: Vec<Value>,
    named_bots: Vec<Value>,
}

impl Overview {
    pub(super) async fn of(state: &AdminState) -> Self {
        let (engine, now) = (&state.engine, state.engine.now());
        let (backlog, mut freezes) = (engine.backlog(), Listing::of(engine).freezes);
        let (mut bots, mut chats) = (bots(state, &freezes), state.stats.chats(now));
        // A bot in trouble is shown however quiet it is.
        if bots.len() > MOST_BOTS {
            bots.sort_by_key(|bot| bot.health == Health::Healthy);
        }
        bots.truncate(MOST_BOTS);
        chats.truncate(MOST_CHATS);
        freezes.sort_by_key(|row| (!row.key.is_empty(), std::cmp::Reverse(row.seconds_left)));
        freezes.truncate(MOST_ROWS);
        let gateway = if let Engine::Gateway(gateway) = engine { Some(gateway) } else { None };
        Self {
            role: gateway.map_or("guard", |_| "gateway").to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            now: timestamp(now),
            waiting: backlog.by_lane.iter().sum(),
            oldest_waiting_seconds: backlog.oldest.as_millis() as f64 / 1e3,
            stores: engine.stores().into_iter().map(|(name, works)| (name.into(), works)).collect(),
            bots,
            chats,
            freezes,
            learned: gateway
                .iter()
                .flat_map(|it| learned::rows(&it.pacer))
                .take(MOST_ROWS)
                .collect(),
            platforms: gateway.map(|it| it.routes.describe_platforms()).unwrap_or_default(),
            named_bots: gateway.map(|it| it.routes.describe_bots()).unwrap_or_default(),
        }
    }
}

/// Each bot as its calls show it, with its name and its pauses added.
pub(super) fn bots(state: &AdminState, freezes: &[Row]) -> Vec<BotView> {
    let mut bots = state.stats.bots(state.engine.now());
    let whole = freezes.iter().filter(|row| row.key.is_empty());
    let whole: BTreeMap<_, _> = whole.map(|row| ((&row.platform, &row.bot), row)).collect();
    for bot in &mut bots {
        if let Some(row) = whole.get(&(&bot.platform, &bot.bot)).filter(|row| row.seconds_left > 10)
        {
            let left = seconds(row.seconds_left as f64);
            (bot.health, bot.verdict) =
                (Health::Paused, format!("Its `{}` are paused for {left} more.", row.scope));
        }
        match &state.engine {
            Engine::Gateway(gateway) => {
                bot.name = gateway.routes.name_of(&[&bot.fingerprint, &bot.bot]);
            }
            _ => {
                bot.refusals_per_minute = bot.own_refusals_per_minute;
                if bot.health == Health::Healthy {
                    bot.verdict = "It keeps within its limits.".to_owned();
                }
            }
        }
    }
    bots
}
