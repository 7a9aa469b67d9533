//! The busiest chats, found in a table that a broadcast cannot fill.

use std::time::Duration;

use botpace_core::{Key, Time};
use botpace_tower::{CallEvent, Fate};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

const ROOM: usize = 128;
/// A count covers one to two of these.
const PERIOD: Duration = Duration::from_secs(150);
const SHOWN: usize = 10;

#[derive(Default)]
pub(super) struct Chats {
    by_key: HashMap<Key, Chat>,
    period_ends: Time,
}

struct Chat {
    /// In this period and the one before.
    tallies: [(u64, Duration); 2],
    /// Misra and Gries's count: each newcomer that finds no room takes one from every chat.
    standing: u64,
    /// Most chats of a broadcast get one call, so a chat is named at its second.
    names: Option<ChatView>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ChatView {
    pub(crate) platform: String,
    pub(crate) bot: String,
    pub(crate) fingerprint: String,
    pub(crate) chat: String,
    pub(crate) calls: u64,
    pub(crate) waited_seconds: f64,
}

impl Chats {
    pub(super) fn add(&mut self, CallEvent { call, fate, at, waited, .. }: &CallEvent<'_>) {
        let Some(key) = call.chat().filter(|_| !matches!(fate, Fate::Queued)) else { return };
        if *at >= self.period_ends {
            let is_next = *at < self.period_ends + PERIOD;
            self.by_key.retain(|_, chat| {
                (chat.standing, chat.tallies) =
                    (chat.tallies[0].0, [Default::default(), chat.tallies[0]]);
                is_next && chat.standing > 0
            });
            self.period_ends = *at + PERIOD;
        }
        if self.by_key.len() == ROOM && !self.by_key.contains_key(&key) {
            return self.by_key.retain(|_, chat| {
                chat.standing -= 1;
                chat.standing > 0
            });
        }
        let known = self.by_key.entry(key).and_modify(|chat| {
            chat.names.get_or_insert_with(|| ChatView {
                platform: call.profile().name().to_owned(),
                bot: call.bot_label(),
                fingerprint: call.fingerprint(),
                chat: call.chat_label(),
                ..ChatView::default()
            });
        });
        let chat = known.or_insert(Chat { tallies: Default::default(), standing: 0, names: None });
        chat.standing += 1;
        chat.tallies[0] = (chat.tallies[0].0 + 1, chat.tallies[0].1 + *waited);
    }

    pub(super) fn busiest(&self, now: Time) -> Vec<ChatView> {
        let recent = self.by_key.values().filter(|_| now < self.period_ends + PERIOD);
        let views = recent.filter_map(|Chat { tallies: [this, last], names, .. }| {
            let waited_seconds = ((this.1 + last.1).as_secs_f64() * 10.0).round() / 10.0;
            Some(ChatView { calls: this.0 + last.0, waited_seconds, ..names.clone()? })
        });
        let mut views: Vec<_> = views.collect();
        views.sort_by_key(|view| std::cmp::Reverse(view.calls));
        views.truncate(SHOWN);
        views
    }
}
