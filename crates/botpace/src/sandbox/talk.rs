use std::collections::HashMap;
use std::time::Duration;

use botpace_core::{Key, Time};
use botpace_profile::{Turn, Visit};

/// Longer than a gateway's minute, which starts a network's delay later.
const CONVERSATION: Duration = Duration::from_secs(90);
const MOST_CHATS: usize = 100_000;

/// The chats that have lately written to each bot, so that calls to them are replies.
#[derive(Default)]
pub(super) struct Talk {
    until: HashMap<Key, Time>,
}

impl Talk {
    pub(super) fn overhear(&mut self, visit: &Visit<'_>, turn: &Turn) {
        let Turn::Answer(response) = turn else { return };
        let (head, body) = response.clone().into_parts();
        let chats = visit.call.heard(&head, &body);
        if !chats.is_empty() && self.until.len() >= MOST_CHATS {
            self.until.retain(|_, until| *until > visit.now);
        }
        let room = MOST_CHATS.saturating_sub(self.until.len());
        self.until.extend(chats.into_iter().take(room).map(|it| (it, visit.now + CONVERSATION)));
    }

    pub(super) fn is_reply(&self, visit: &Visit<'_>) -> bool {
        visit.call.chat().and_then(|chat| self.until.get(&chat)).is_some_and(|it| *it > visit.now)
    }
}
