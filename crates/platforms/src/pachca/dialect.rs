use botpace_core::Time;
use botpace_profile::{Classified, Dialect, Fields};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use crate::parts::{json_response, timestamp};

#[derive(Debug)]
pub(super) struct SharedApi;

impl Dialect for SharedApi {
    /// An edit does not name its chat, so the ids that only Pachca knows are 0.
    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes> {
        let id: i64 = call.value("message_id").and_then(|id| id.parse().ok()).unwrap_or(0);
        let edit: Value = fields.get("message").and_then(|it| it.parse().ok()).unwrap_or_default();
        let message = json!({
            "id": id, "entity_type": "discussion", "entity_id": 0, "chat_id": 0, "root_chat_id": 0,
            "content": edit["content"].as_str().unwrap_or_default(), "user_id": 0, "files": [],
            "created_at": timestamp(now), "changed_at": timestamp(now), "url": "",
        });
        json_response(StatusCode::OK, json!({ "data": message }))
    }
}
