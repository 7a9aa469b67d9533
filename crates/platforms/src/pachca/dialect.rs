use botpace_core::Time;
use botpace_profile::{Button, Classified, Dialect, Fields, Post, TextRules};
use bytes::Bytes;
use http::Response;
use serde_json::{Value, json};

use super::text_rules::Rules;
use crate::parts::{ok, parsed, parsed_key, timestamp};

#[derive(Debug)]
pub(super) struct SharedApi;

impl Dialect for SharedApi {
    fn text_rules(&self) -> Option<&dyn TextRules> {
        Some(&Rules)
    }

    fn add_buttons(&self, post: &mut Post, buttons: &[Button]) -> Result<(), String> {
        super::buttons::add(post, buttons)
    }

    /// An edit does not name its chat, so the ids that only Pachca knows are 0.
    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes> {
        let id: i64 = parsed_key(call, "message_id").unwrap_or(0);
        let edit: Value = parsed(fields, "message").unwrap_or_default();
        let message = json!({
            "id": id, "entity_type": "discussion", "entity_id": 0, "chat_id": 0, "root_chat_id": 0,
            "content": edit["content"].as_str().unwrap_or_default(), "user_id": 0, "files": [],
            "created_at": timestamp(now), "changed_at": timestamp(now), "url": "",
        });
        ok(json!({ "data": message }))
    }
}
