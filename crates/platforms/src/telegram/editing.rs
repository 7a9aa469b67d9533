//! The calls that keep a split message up to date.

use botpace_profile::{Change, Editing, Post, Target};
use serde_json::{Map, Value, json};

use super::method_of;
use crate::members::{id_of, list_of, pick, remove};

pub(super) struct Edits;

impl Editing for Edits {
    fn target(&self, post: &Post) -> Option<Target> {
        let (method, fields) = (method_of(post), &post.fields);
        let change = match method.as_str() {
            "editmessagetext" | "editmessagecaption" => Change::Edit,
            "editmessagereplymarkup" => Change::Keyboard,
            "deletemessage" | "deletemessages" | "deletebusinessmessages" => Change::Delete,
            _ => return None,
        };
        let ids: Vec<_> = list_of(&fields["message_ids"])
            .iter()
            .chain([&fields["message_id"]])
            .filter_map(id_of)
            .collect();
        // A business account's messages have their own ids, and are deleted without their chat.
        let chat =
            id_of(&fields["business_connection_id"]).or_else(|| id_of(&fields["chat_id"]))?;
        (!ids.is_empty()).then(|| Target { chat: chat.to_lowercase(), ids, change })
    }

    fn place(&self, success: &Value) -> Map<String, Value> {
        let (message, mut place) = (&success["result"], Map::new());
        if message["is_topic_message"] == true {
            place = pick(message, &["message_thread_id"]);
        }
        place.extend(message.pointer("/chat/id").map(|id| ("chat_id".to_owned(), id.clone())));
        if let Some(topic) = message.pointer("/direct_messages_topic/topic_id") {
            place.insert("direct_messages_topic_id".to_owned(), topic.clone());
        }
        if message["has_protected_content"] == true {
            place.insert("protect_content".to_owned(), true.into());
        }
        place
    }

    fn send(&self, edit: &Post, place: &Map<String, Value>) -> Post {
        let mut fields = edit.fields.clone();
        // Where no answer has shown the message's topic, a reply to it still lands there.
        if place.is_empty() {
            let id = id_of(&fields["message_id"]).as_deref().map(number);
            fields["reply_parameters"] =
                json!({ "message_id": id, "allow_sending_without_reply": true });
        }
        remove(&mut fields, &["message_id", "method"]);
        fields.as_object_mut().into_iter().for_each(|members| members.extend(place.clone()));
        edit.beside("sendMessage", fields)
    }

    fn edit(&self, edit: &Post, id: &str) -> Post {
        let mut edit = edit.clone();
        edit.fields["message_id"] = number(id);
        edit
    }

    fn delete(&self, post: &Post, place: &Map<String, Value>, id: &str) -> Post {
        let mut fields = pick(&post.fields, &["business_connection_id"]);
        if fields.is_empty() {
            fields = pick(&post.fields, &["chat_id"]);
            fields.extend(place.get("chat_id").map(|id| ("chat_id".to_owned(), id.clone())));
            fields.insert("message_id".to_owned(), number(id));
            return post.beside("deleteMessage", fields.into());
        }
        fields.insert("message_ids".to_owned(), vec![number(id)].into());
        post.beside("deleteBusinessMessages", fields.into())
    }
}

fn number(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Value::from)
}
