use botpace_core::Time;
use botpace_profile::{Button, Classified, Dialect, Fields, Post, TextRules};
use bytes::Bytes;
use http::Response;
use serde_json::{Map, Value, json};

use super::text_rules::Rules;
use crate::parts::ok;

#[derive(Debug)]
pub(super) struct WebApi;

impl Dialect for WebApi {
    fn text_rules(&self) -> Option<&dyn TextRules> {
        Some(&Rules)
    }

    fn add_buttons(&self, post: &mut Post, buttons: &[Button]) -> Result<(), String> {
        super::buttons::add(post, buttons)
    }

    fn holds_markup(&self, holder: &Map<String, Value>, key: &str) -> bool {
        // Attachments and their fields have no `type`. Neither has a menu's option, which is plain
        // text, and which alone has both a `text` and a `value`.
        let is_option = holder.contains_key("text") && holder.contains_key("value");
        match holder.get("type") {
            Some(kind) => kind == "mrkdwn" && key == "text",
            None => matches!(key, "text" | "pretext" | "value") && !is_option,
        }
    }

    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, _: Time) -> Response<Bytes> {
        let (ts, text) = (call.value("ts"), fields.get("text").unwrap_or_default());
        ok(json!({
            "ok": true, "channel": call.value("channel"), "ts": ts, "text": text,
            "message": { "type": "message", "ts": ts, "text": text },
        }))
    }
}
