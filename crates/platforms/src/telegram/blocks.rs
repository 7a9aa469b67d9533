//! The imitation's chats that have blocked or banned the bot.

use std::collections::HashMap;

use http::StatusCode;
use serde_json::Value;

use super::Failure;
use super::chats::SUPERGROUPS;

/// Past this, a block is refused. To forget an older one would let a test pass by mistake.
const MOST_BLOCKS: usize = 1_000_000;

/// Each such chat, and why a send to it fails. All bots in one sandbox share them.
#[derive(Debug, Default)]
pub(super) struct Blocks(HashMap<i64, &'static str>);

/// What an update does to [`Blocks`].
#[derive(Clone, Copy)]
pub(super) enum Change {
    Block(i64, &'static str),
    Unblock(i64),
    Nothing,
}

impl Blocks {
    pub(super) fn change_by(&self, update: &Value) -> Result<Change, String> {
        let member = &update["my_chat_member"];
        if let Some(id) = member["chat"]["id"].as_i64() {
            return match member["new_chat_member"]["status"].as_str() {
                Some("kicked") if self.0.len() >= MOST_BLOCKS && !self.0.contains_key(&id) => {
                    Err(format!("{MOST_BLOCKS} chats have blocked the bot already"))
                }
                Some("kicked") => Ok(Change::Block(id, cause(id, &member["chat"]["type"]))),
                Some("member" | "administrator" | "creator") => Ok(Change::Unblock(id)),
                _ => Ok(Change::Nothing),
            };
        }
        let message = update.get("message").or(update.get("channel_post"));
        // A bot that is removed from a group still gets the service message that says so.
        let message = message.filter(|message| message.get("left_chat_member").is_none());
        let id = message.and_then(|message| message["chat"]["id"].as_i64());
        Ok(id.map_or(Change::Nothing, Change::Unblock))
    }

    pub(super) fn apply(&mut self, change: Change) {
        match change {
            Change::Block(id, cause) => _ = self.0.insert(id, cause),
            Change::Unblock(id) => _ = self.0.remove(&id),
            Change::Nothing => {}
        }
    }

    /// Refuses a send to this `Chat` if it has blocked the bot.
    pub(super) fn check(&self, chat: &Value) -> Result<(), Failure> {
        let cause = chat["id"].as_i64().and_then(|id| self.0.get(&id));
        cause.map_or(Ok(()), |cause| Err((StatusCode::FORBIDDEN, format!("Forbidden: {cause}"))))
    }
}

fn cause(id: i64, kind: &Value) -> &'static str {
    match id {
        0.. => "bot was blocked by the user",
        _ if kind == "channel" => "bot was kicked from the channel chat",
        ..=SUPERGROUPS => "bot was kicked from the supergroup chat",
        _ => "bot was kicked from the group chat",
    }
}
