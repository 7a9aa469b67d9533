//! Discord's objects, with only the fields that its client libraries require.

use botpace_core::Time;
use botpace_profile::{Classified, Fields};
use serde_json::{Value, json};

use crate::parts::{parsed, timestamp};

pub(super) fn message(id: i64, call: &Classified<'_>, fields: &Fields, now: Time) -> Value {
    json!({
        "id": id.to_string(), "channel_id": call.value("channel"), "type": 0,
        "content": field(fields, "content").unwrap_or_default(), "author": bot_user(),
        "timestamp": timestamp(now), "edited_timestamp": null, "tts": false,
        "mention_everyone": false, "mentions": [], "mention_roles": [], "attachments": [],
        "embeds": [], "pinned": false,
    })
}

pub(super) fn bot_user() -> Value {
    json!({ "id": "1", "username": "bot", "discriminator": "0", "avatar": null, "bot": true })
}

/// A field of a message as text. A call with files has its fields inside `payload_json`.
pub(super) fn field(fields: &Fields, name: &str) -> Option<String> {
    let in_payload = || match parsed::<Value>(fields, "payload_json")?.get(name)? {
        Value::String(text) => Some(text.clone()),
        Value::Null => None,
        other => Some(other.to_string()),
    };
    fields.get(name).map(str::to_owned).or_else(in_payload)
}
