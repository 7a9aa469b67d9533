use botpace_core::Time;
use botpace_profile::{
    AudienceRules, Button, Classified, Dialect, Fields, Medium, Post, TextRules, Upload,
};
use bytes::Bytes;
use http::Response;
use serde_json::{Value, json};

use super::audience::Audience;
use super::chats::SUPERGROUPS;
use super::files::Files;
use super::text_rules::Rules;
use super::{MEDIA, buttons, copy, media, topic};
use crate::parts::{ok, parsed_key, unix_seconds};

#[derive(Debug)]
pub(super) struct BotApi;

impl Dialect for BotApi {
    fn text_rules(&self) -> Option<&dyn TextRules> {
        Some(&Rules)
    }

    /// Typed libraries insist on a `Message` from an edit in a chat.
    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes> {
        let message_id = parsed_key(call, "message_id");
        let result = message_id.filter(|_| call.stale_after().is_none()).map(|message_id| {
            let mut message = message(message_id, call, fields, now);
            message["edit_date"] = message["date"].clone();
            message
        });
        success(result.unwrap_or(true.into()))
    }

    fn without_markup(&self, fields: &Fields, rejection: &str) -> Option<Bytes> {
        let mut post = Post::default();
        post.fields = fields.iter().collect();
        let is_to_blame = Rules.blames_markup(rejection) && fields.files().is_empty();
        Some(Rules.without_markup(&post).filter(|_| is_to_blame)?.fields.to_string().into())
    }

    fn queued(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Option<Response<Bytes>> {
        let mut message = message(0, call, fields, now);
        // Some libraries read the photo or file from the answer without checking that it is there.
        let sent = call.value("method")?.strip_prefix("send");
        if let Some(kind) = MEDIA.into_iter().find(|kind| Some(&*kind.replace('_', "")) == sent) {
            message[kind] = Files::default().describe(kind, "");
        }
        let count = |key| parsed_key(call, key).unwrap_or(1);
        Some(success(match call.route() {
            "album" | "paid_album" => vec![message; count("album_items")].into(),
            "batch" => vec![json!({ "message_id": 0 }); count("batch_items")].into(),
            _ if call.value("method") == Some("copymessage") => json!({ "message_id": 0 }),
            _ => message,
        }))
    }

    fn illustrate(&self, text: &Post, media: &[Medium]) -> Option<Vec<Post>> {
        media::illustrate(text, media)
    }

    fn recaption(&self, edit: Post) -> Post {
        media::recaption(&edit)
    }

    fn album(&self, posts: &[Post]) -> Option<(Post, usize)> {
        media::album(posts)
    }

    fn file_id(&self, post: &Post, upload: &Upload, response: &Value) -> Option<String> {
        media::file_id(post, upload, response)
    }

    fn add_buttons(&self, post: &mut Post, buttons: &[Button]) -> Result<(), String> {
        buttons::add(post, buttons)
    }

    fn copy(&self, text: &Post, source: &str) -> Result<Post, String> {
        copy::call(text, source)
    }

    fn topic_column(&self) -> Option<&'static str> {
        Some(topic::FIELD)
    }

    fn set_topic(&self, post: &mut Post, topic: &str) -> Result<(), String> {
        topic::set(post, topic)
    }

    fn audience_rules(&self) -> Option<&'static dyn AudienceRules> {
        Some(&Audience)
    }
}

/// A `Message` with only the fields that typed libraries require.
fn message(message_id: i64, call: &Classified<'_>, fields: &Fields, now: Time) -> Value {
    let id = parsed_key(call, "chat").unwrap_or(SUPERGROUPS);
    let kind = match id {
        0.. => "private",
        ..=SUPERGROUPS => "supergroup",
        _ => "group",
    };
    let date = unix_seconds(now);
    let mut message =
        json!({ "message_id": message_id, "date": date, "chat": { "id": id, "type": kind } });
    for (name, text) in fields.iter().filter(|(name, _)| matches!(*name, "text" | "caption")) {
        message[name] = text.into();
    }
    message
}

fn success(result: Value) -> Response<Bytes> {
    ok(json!({ "ok": true, "result": result }))
}
