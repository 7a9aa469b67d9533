use botpace_core::Time;
use botpace_profile::{Button, Classified, Dialect, Fields, Post, TextRules};
use bytes::Bytes;
use http::Response;
use serde_json::{Map, Value};

use super::objects::message;
use super::text_rules::Rules;
use crate::parts::{ok, parsed_key};

/// The type of the component that shows Markdown.
const TEXT_DISPLAY: u8 = 10;
/// A menu's option, an attachment and a gallery's item each have one of these. Their `description`
/// is plain text, unlike an embed's.
const NOT_OF_EMBED: [&str; 4] = ["label", "id", "filename", "media"];

#[derive(Debug)]
pub(super) struct HttpApi;

impl Dialect for HttpApi {
    fn text_rules(&self) -> Option<&dyn TextRules> {
        Some(&Rules)
    }

    fn add_buttons(&self, post: &mut Post, buttons: &[Button]) -> Result<(), String> {
        super::buttons::add(post, buttons)
    }

    fn holds_markup(&self, holder: &Map<String, Value>, key: &str) -> bool {
        let has = |name: &str| holder.contains_key(name);
        // A component's type is a number. An embed's, if it has one, is a word.
        match (holder.get("type").filter(|kind| kind.is_number()), key) {
            (Some(kind), _) => *kind == TEXT_DISPLAY && key == "content",
            (None, "title" | "description") => !NOT_OF_EMBED.into_iter().any(has),
            // Only an embed's field has both.
            (None, "name" | "value") => has("name") && has("value"),
            _ => false,
        }
    }

    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes> {
        // Libraries read an id as a number, which `@original` is not.
        let id = parsed_key(call, "message").unwrap_or(0);
        let mut message = message(id, call, fields, now);
        message["edited_timestamp"] = message["timestamp"].clone();
        ok(message)
    }
}
