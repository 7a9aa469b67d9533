use botpace_core::Time;
use botpace_profile::{Classified, Dialect, Fields};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Map, Value, json};

use super::chats::SUPERGROUPS;
use crate::parts::json_response;

const MARKUP: [&str; 3] = ["parse_mode", "entities", "caption_entities"];

#[derive(Debug)]
pub(super) struct BotApi;

impl Dialect for BotApi {
    /// Typed libraries insist on a `Message` from an edit in a chat.
    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes> {
        let number = |key| call.value(key)?.parse::<i64>().ok();
        let result =
            number("message_id").filter(|_| call.stale_after().is_none()).map(|message_id| {
                let id = number("chat").unwrap_or(SUPERGROUPS);
                let kind = match id {
                    0.. => "private",
                    ..=SUPERGROUPS => "supergroup",
                    _ => "group",
                };
                let date = now.since(Time::EPOCH).as_secs();
                let mut message = json!({
                    "message_id": message_id, "date": date, "edit_date": date,
                    "chat": { "id": id, "type": kind },
                });
                for (name, text) in
                    fields.iter().filter(|(name, _)| matches!(*name, "text" | "caption"))
                {
                    message[name] = text.into();
                }
                message
            });
        json_response(
            StatusCode::OK,
            json!({ "ok": true, "result": result.unwrap_or(true.into()) }),
        )
    }

    fn without_markup(&self, fields: &Fields, rejection: &str) -> Option<Bytes> {
        let has_markup = MARKUP.iter().any(|name| fields.get(name).is_some());
        let is_to_blame = rejection.to_lowercase().contains("can't parse entities");
        let kept = fields.iter().filter(|(name, _)| !MARKUP.contains(name));
        let body: Map<_, _> = kept.map(|(name, text)| (name.to_owned(), text.into())).collect();
        (has_markup && is_to_blame && fields.files().is_empty())
            .then(|| Value::from(body).to_string().into())
    }
}
