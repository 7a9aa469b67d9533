//! The busiest chats, found in a table that a broadcast cannot fill.

use std::time::Duration;

use botpace_core::{Key, Time};
use botpace_tower::{CallEvent, Fate};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

const MOST_CHATS: usize = 128;
/// A chat's counts cover the current period and the one before.
const PERIOD: Duration = Duration::from_secs(150);

#[derive(Default)]
pub(super) struct Chats {
    by_key: HashMap<Key, Chat>,
    period_ends: Time,
}

#[derive(Default)]
struct Chat {
    /// The number of calls and their total wait, in this period and in the one before.
    tallies: [(u64, Duration); 2],
    /// The count of the Misra-Gries algorithm for frequent items. A new chat that finds no room
    /// takes one from every chat's score, and a chat whose score reaches 0 is dropped.
    score: u64,
    /// Most chats of a broadcast get one call, so a chat is named at its second.
    names: Option<ChatView>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ChatView {
    pub(crate) platform: String,
    pub(crate) bot: String,
    pub(crate) fingerprint: String,
    #[serde(default)]
    pub(crate) bot_name: Option<String>,
    pub(crate) chat: String,
    /// The chat as a list of recipients would name it.
    #[serde(default)]
    pub(crate) address: Option<String>,
    pub(crate) calls: u64,
    pub(crate) waited_seconds: f64,
}

impl Chats {
    pub(super) fn add(
        &mut self,
        CallEvent { call, fate, at, waited_for_this_try, .. }: &CallEvent<'_>,
    ) {
        let Some(key) = call.chat().filter(|_| !matches!(fate, Fate::Queued)) else { return };
        if *at >= self.period_ends {
            let is_next = *at < self.period_ends + PERIOD;
            self.by_key.retain(|_, chat| {
                chat.score = chat.tallies[0].0;
                chat.tallies = [Default::default(), chat.tallies[0]];
                is_next && chat.score > 0
            });
            self.period_ends = *at + PERIOD;
        }
        if self.by_key.len() == MOST_CHATS && !self.by_key.contains_key(&key) {
            return self.by_key.retain(|_, chat| {
                chat.score -= 1;
                chat.score > 0
            });
        }
        let known = self.by_key.entry(key).and_modify(|chat| {
            chat.names.get_or_insert_with(|| ChatView {
                platform: call.profile().name().to_owned(),
                bot: call.bot_label(),
                fingerprint: call.fingerprint(),
                chat: call.chat_label(),
                address: call.profile().posting().address_of(call),
                ..ChatView::default()
            });
        });
        let chat = known.or_default();
        chat.score += 1;
        chat.tallies[0] = (chat.tallies[0].0 + 1, chat.tallies[0].1 + *waited_for_this_try);
    }

    pub(super) fn views(&self, now: Time) -> Vec<ChatView> {
        let recent = self.by_key.values().filter(|_| now < self.period_ends + PERIOD);
        let views = recent.filter_map(|Chat { tallies: [this, last], names, .. }| {
            let waited_seconds = ((this.1 + last.1).as_secs_f64() * 10.0).round() / 10.0;
            Some(ChatView { calls: this.0 + last.0, waited_seconds, ..names.clone()? })
        });
        views.collect()
    }
}
