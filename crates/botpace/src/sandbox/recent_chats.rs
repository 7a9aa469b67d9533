use std::collections::HashMap;
use std::time::Duration;

use botpace_core::{Key, Time};
use botpace_profile::ImitatedCall;
use bytes::Bytes;
use http::Response;

/// How long calls to a chat count as replies. A gateway assumes a minute, but its minute starts a
/// network delay later, so this must be longer.
const CONVERSATION: Duration = Duration::from_secs(90);
const MOST_CHATS: usize = 100_000;

/// The chats that have lately written to each bot, so that calls to them are replies.
#[derive(Default)]
pub(super) struct RecentChats {
    until: HashMap<Key, Time>,
}

impl RecentChats {
    /// Remembers the chats whose messages a response delivers to the bot.
    pub(super) fn record(&mut self, request: &ImitatedCall<'_>, response: &Response<Bytes>) {
        let (head, body) = response.clone().into_parts();
        let chats = request.call.heard(&head, &body);
        if !chats.is_empty() && self.until.len() >= MOST_CHATS {
            self.until.retain(|_, until| *until > request.now);
        }
        let room = MOST_CHATS.saturating_sub(self.until.len());
        self.until.extend(chats.into_iter().take(room).map(|it| (it, request.now + CONVERSATION)));
    }

    pub(super) fn is_reply(&self, request: &ImitatedCall<'_>) -> bool {
        let until = request.call.chat().and_then(|chat| self.until.get(&chat));
        until.is_some_and(|until| *until > request.now)
    }
}
