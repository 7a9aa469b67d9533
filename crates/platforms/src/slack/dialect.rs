use botpace_core::Time;
use botpace_profile::{Classified, Dialect, Fields, TextRules};
use bytes::Bytes;
use http::Response;
use serde_json::json;

use super::text_rules::Rules;
use crate::parts::ok;

#[derive(Debug)]
pub(super) struct WebApi;

impl Dialect for WebApi {
    fn text_rules(&self) -> Option<&dyn TextRules> {
        Some(&Rules)
    }

    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, _: Time) -> Response<Bytes> {
        let (ts, text) = (call.value("ts"), fields.get("text").unwrap_or_default());
        ok(json!({
            "ok": true, "channel": call.value("channel"), "ts": ts, "text": text,
            "message": { "type": "message", "ts": ts, "text": text },
        }))
    }
}
