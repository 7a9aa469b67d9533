use std::collections::HashMap;
use std::time::Duration;

use botpace_core::{Key, Time};
use botpace_profile::{ImitatedCall, ImitationStep};

/// Longer than a gateway's minute, which starts a network's delay later.
const CONVERSATION: Duration = Duration::from_secs(90);
const MOST_CHATS: usize = 100_000;

/// The chats that have lately written to each bot, so that calls to them are replies.
#[derive(Default)]
pub(super) struct RecentChats {
    until: HashMap<Key, Time>,
}

impl RecentChats {
    pub(super) fn overhear(&mut self, imitated: &ImitatedCall<'_>, turn: &ImitationStep) {
        let ImitationStep::Answer(response) = turn else { return };
        let (head, body) = response.clone().into_parts();
        let chats = imitated.call.heard(&head, &body);
        if !chats.is_empty() && self.until.len() >= MOST_CHATS {
            self.until.retain(|_, until| *until > imitated.now);
        }
        let room = MOST_CHATS.saturating_sub(self.until.len());
        self.until.extend(chats.into_iter().take(room).map(|it| (it, imitated.now + CONVERSATION)));
    }

    pub(super) fn is_reply(&self, imitated: &ImitatedCall<'_>) -> bool {
        imitated
            .call
            .chat()
            .and_then(|chat| self.until.get(&chat))
            .is_some_and(|it| *it > imitated.now)
    }
}
