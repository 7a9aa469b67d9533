use indexmap::IndexSet;
use serde_json::{Value, json};

use super::users::Users;
use super::{Failure, bad_request};
use crate::parts::Recent;

/// Ids at or below this belong to supergroups and channels.
pub(super) const SUPERGROUPS: i64 = -1_000_000_000_000;
const FIRST_NAMED: i64 = -1_009_000_000_001;
const MOST_NAMES: usize = 10_000;

/// Every chat exists. A `@name` gets its id when it is first used.
#[derive(Debug, Default)]
pub(super) struct Chats {
    names: IndexSet<String>,
    pub(super) messages: Recent,
    pub(super) users: Users,
}

impl Chats {
    /// The `Chat` that a normalised `chat_id` stands for.
    pub(super) fn find(&mut self, chat_id: Option<&str>) -> Result<Value, Failure> {
        let chat_id = chat_id.ok_or_else(|| bad_request("chat_id is empty"))?;
        if let Some(name) = chat_id.strip_prefix('@')
            && (self.names.len() < MOST_NAMES || self.names.contains(name))
        {
            let id = FIRST_NAMED - self.names.insert_full(name.to_owned()).0 as i64;
            return Ok(json!({ "id": id, "type": "supergroup", "title": name, "username": name }));
        }
        match chat_id.parse::<i64>() {
            Ok(id @ 1..) => Ok(self.users.private_chat(id)),
            Ok(id @ ..=SUPERGROUPS) => {
                Ok(json!({ "id": id, "type": "supergroup", "title": "Group" }))
            }
            Ok(id @ ..=-1) => Ok(json!({ "id": id, "type": "group", "title": "Group" })),
            _ => Err(bad_request("chat not found")),
        }
    }

    /// Gives a message its id, and keeps it for edits and deletes.
    pub(super) fn post(&mut self, mut message: Value) -> Value {
        self.messages.add(|id| {
            message["message_id"] = id.into();
            message
        })
    }

    pub(super) fn message(&mut self, chat: &Value, id: i64) -> Option<&mut Value> {
        self.messages.by_number.get_mut(&id).filter(|message| message["chat"]["id"] == chat["id"])
    }

    pub(super) fn delete(&mut self, chat: &Value, id: i64) -> Option<Value> {
        self.message(chat, id)?;
        self.messages.by_number.remove(&id)
    }
}
