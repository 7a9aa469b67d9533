//! The least of Discord's objects that its libraries take.

use botpace_core::Time;
use botpace_profile::{Classified, Fields};
use serde_json::{Value, json};

use crate::parts::timestamp;

pub(super) fn message(id: i64, call: &Classified<'_>, fields: &Fields, now: Time) -> Value {
    json!({
        "id": id.to_string(), "channel_id": call.value("channel"), "type": 0,
        "content": fields.get("content").unwrap_or_default(), "author": bot_user(),
        "timestamp": timestamp(now), "edited_timestamp": null, "tts": false,
        "mention_everyone": false, "mentions": [], "mention_roles": [], "attachments": [],
        "embeds": [], "pinned": false,
    })
}

pub(super) fn bot_user() -> Value {
    json!({ "id": "1", "username": "bot", "discriminator": "0", "avatar": null, "bot": true })
}
