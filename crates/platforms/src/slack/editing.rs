//! The calls that keep a split message up to date.

use botpace_profile::{Change, Editing, Post, Target};
use serde_json::{Map, Value};

use super::method_of;
use crate::members::{id_of, path_and_query, pick, remove};

pub(super) struct Edits;

impl Editing for Edits {
    fn target(&self, post: &Post) -> Option<Target> {
        let method =
            Some(method_of(post)).filter(|it| it == "chat.update" || it == "chat.delete")?;
        let (chat, id) = (id_of(&post.fields["channel"])?, id_of(&post.fields["ts"])?);
        Some(Target {
            chat,
            ids: vec![id],
            change: if method == "chat.delete" { Change::Delete } else { Change::Edit },
        })
    }

    /// A send may have named its channel, while an edit or a delete needs the id.
    fn place(&self, success: &Value) -> Map<String, Value> {
        let mut place = pick(&success["message"], &["thread_ts"]);
        // The first message of a thread has its own `ts` there, and is not in the thread.
        place.retain(|_, thread| *thread != success["ts"]);
        place.extend(pick(success, &["channel"]));
        place
    }

    fn send(&self, edit: &Post, place: &Map<String, Value>) -> Post {
        let mut fields = edit.fields.clone();
        remove(&mut fields, &["ts"]);
        fields.as_object_mut().into_iter().for_each(|members| members.extend(place.clone()));
        call(edit, "chat.postMessage", fields)
    }

    fn edit(&self, edit: &Post, id: &str) -> Post {
        let mut edit = edit.clone();
        edit.fields["ts"] = id.into();
        edit
    }

    fn delete(&self, post: &Post, place: &Map<String, Value>, id: &str) -> Post {
        let mut fields = pick(&post.fields, &["token", "channel"]);
        fields.extend(place.get("channel").map(|channel| ("channel".to_owned(), channel.clone())));
        fields.insert("ts".to_owned(), id.into());
        call(post, "chat.delete", fields.into())
    }
}

/// The query stays, since it may hold the token.
fn call(like: &Post, method: &str, fields: Value) -> Post {
    like.redirected("POST", format!("/api/{method}{}", path_and_query(&like.target).1), fields)
}
