//! The calls that keep a split message up to date.

use botpace_profile::{Change, Editing, Post, Target};
use serde_json::{Map, Value, json};

use crate::members::{path_and_query, pick};

const MESSAGES: &str = "/api/shared/v1/messages";

pub(super) struct Edits;

impl Editing for Edits {
    fn target(&self, post: &Post) -> Option<Target> {
        let id = path_and_query(&post.target).0.strip_prefix(MESSAGES)?.strip_prefix('/')?;
        let is_message = !id.contains('/') && matches!(&*post.method, "PUT" | "DELETE");
        is_message.then(|| Target {
            chat: String::new(),
            ids: vec![id.to_owned()],
            change: if post.method == "DELETE" { Change::Delete } else { Change::Edit },
        })
    }

    /// A direct chat and a thread can both be written to by their chat's id.
    fn place(&self, success: &Value) -> Map<String, Value> {
        let mut place = pick(&success["data"], &["display_name", "display_avatar_url"]);
        if let Some(chat) = success["data"].get("chat_id") {
            place.extend([
                ("entity_type".to_owned(), "discussion".into()),
                ("entity_id".to_owned(), chat.clone()),
            ]);
        }
        place
    }

    fn send(&self, edit: &Post, place: &Map<String, Value>) -> Post {
        let mut message = place.clone();
        message.extend(edit.fields["message"].as_object().cloned().unwrap_or_default());
        edit.redirected("POST", MESSAGES.to_owned(), json!({ "message": message }))
    }

    fn edit(&self, edit: &Post, id: &str) -> Post {
        edit.beside(id, edit.fields.clone())
    }

    fn delete(&self, post: &Post, _: &Map<String, Value>, id: &str) -> Post {
        post.redirected("DELETE", format!("{MESSAGES}/{id}"), Value::Null)
    }
}
