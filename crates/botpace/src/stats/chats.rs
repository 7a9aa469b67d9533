//! The busiest chats, found in a table that a broadcast cannot fill.

use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Key, Time};
use botpace_profile::{Classified, Profile, Recipient};
use botpace_tower::{CallEvent, Fate};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

const MOST_CHATS: usize = 128;
/// How many of the busiest chats the overview lists.
pub(crate) const LISTED_CHATS: usize = 10;
/// At a broadcast's 30 a second, a chat's first call is remembered for over a minute.
const MOST_FIRST_CALLS: usize = 2_048;
/// A chat's counts cover the current period and the one before.
const PERIOD: Duration = Duration::from_secs(150);

#[derive(Default)]
pub(super) struct Chats {
    /// The chats that have had several calls.
    by_key: HashMap<Key, Chat>,
    /// The wait of each chat that has had one call, as most of a broadcast's have. When the first
    /// table is full or a period ends, it replaces the second.
    first_calls: [HashMap<Key, Duration>; 2],
    period_ends: Time,
}

struct Chat {
    /// The number of calls and their total wait, in this period and in the one before.
    tallies: [(u64, Duration); 2],
    /// The count of the Misra-Gries algorithm for frequent items. A new chat that finds no room
    /// takes one from every chat's score, and a chat whose score reaches 0 is dropped.
    score: u64,
    /// These take a few allocations. So once there are enough chats to fill the overview's list,
    /// a further one gets them only at its third call.
    names: Option<Arc<ChatNames>>,
}

struct ChatNames {
    profile: Arc<Profile>,
    bot_label: String,
    recipient: Recipient,
}

/// A chat's figures. [`BusyChat::view`] is slow, so it is for the few chats that are shown.
pub(crate) struct BusyChat {
    pub(super) calls: u64,
    waited: Duration,
    names: Arc<ChatNames>,
}

#[derive(Serialize, Deserialize)]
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
    pub(super) fn add(&mut self, event: &CallEvent<'_>, profile: &Arc<Profile>) {
        let CallEvent { call, fate, at, waited_for_this_try: waited, .. } = *event;
        let Some(key) = call.chat().filter(|_| !matches!(fate, Fate::Queued)) else { return };
        if at >= self.period_ends {
            self.begin_period(at);
        }
        if let Some(Chat { tallies: [(calls, wait), _], score, names }) = self.by_key.get_mut(&key)
        {
            (*calls, *wait, *score) = (*calls + 1, *wait + waited, *score + 1);
            names.get_or_insert_with(|| names_of(call, profile));
            return;
        }
        let Some(first_wait) = self.first_calls.iter_mut().find_map(|it| it.remove(&key)) else {
            if self.first_calls[0].len() == MOST_FIRST_CALLS {
                self.age_first_calls();
            }
            self.first_calls[0].insert(key, waited);
            return;
        };
        if self.by_key.len() == MOST_CHATS {
            return self.by_key.retain(|_, chat| {
                chat.score -= 1;
                chat.score > 0
            });
        }
        let named = self.by_key.values().filter(|chat| chat.names.is_some()).count();
        let names = (named < LISTED_CHATS).then(|| names_of(call, profile));
        let tallies = [(2, first_wait + waited), Default::default()];
        self.by_key.insert(key, Chat { tallies, score: 2, names });
    }

    pub(super) fn recent(&self, now: Time) -> Vec<BusyChat> {
        let recent = self.by_key.values().filter(|_| now < self.period_ends + PERIOD);
        let chats = recent.filter_map(|Chat { tallies: [this, last], names, .. }| {
            Some(BusyChat {
                calls: this.0 + last.0,
                waited: this.1 + last.1,
                names: names.clone()?,
            })
        });
        chats.collect()
    }

    fn begin_period(&mut self, now: Time) {
        let is_next = now < self.period_ends + PERIOD;
        self.by_key.retain(|_, chat| {
            chat.score = chat.tallies[0].0;
            chat.tallies = [Default::default(), chat.tallies[0]];
            is_next && chat.score > 0
        });
        self.age_first_calls();
        if !is_next {
            self.first_calls[1].clear();
        }
        self.period_ends = now + PERIOD;
    }

    fn age_first_calls(&mut self) {
        self.first_calls.swap(0, 1);
        self.first_calls[0].clear();
    }
}

impl BusyChat {
    pub(crate) fn bot(&self) -> Key {
        self.names.recipient.bot()
    }

    pub(crate) fn label(&self) -> &str {
        self.names.recipient.label()
    }

    pub(crate) fn view(&self) -> ChatView {
        let ChatNames { profile, bot_label, recipient } = &*self.names;
        ChatView {
            platform: profile.name().to_owned(),
            bot: bot_label.clone(),
            fingerprint: format!("{:016x}", recipient.bot().to_bits()),
            bot_name: None,
            chat: recipient.label().to_owned(),
            address: profile.posting().address_of(recipient),
            calls: self.calls,
            waited_seconds: (self.waited.as_secs_f64() * 10.0).round() / 10.0,
        }
    }
}

fn names_of(call: &Classified<'_>, profile: &Arc<Profile>) -> Arc<ChatNames> {
    let (bot_label, recipient) = (call.bot_label(), profile.posting().recipient_of(call));
    Arc::new(ChatNames { profile: profile.clone(), bot_label, recipient })
}
