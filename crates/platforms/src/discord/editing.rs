//! The calls that keep a split message up to date, in a channel or through a webhook.

use botpace_profile::{Change, Editing, Post, Target};
use serde_json::{Map, Value};

use crate::members::{path_and_query, pick};

/// The flag that shows a reply to an interaction to one user only.
const EPHEMERAL: u64 = 1 << 6;
/// The flags that a send can have: that one, no previews of links, and no notification.
const FLAGS_OF_SENDS: u64 = EPHEMERAL | 1 << 2 | 1 << 12;

pub(super) struct Edits;

/// A call's target, in the pieces that the other calls are made from.
struct Address<'t> {
    /// The channel's or the webhook's path.
    owner: &'t str,
    id: &'t str,
    query: &'t str,
}

impl<'t> Address<'t> {
    fn of(post: &'t Post) -> Self {
        let (path, query) = path_and_query(&post.target);
        let (owner, id) = path.split_once("/messages").unwrap_or((path, ""));
        Self { owner, id: id.trim_start_matches('/'), query }
    }

    fn of_message(&self, id: &str) -> String {
        format!("{}/messages/{id}{}", self.owner, self.query)
    }
}

impl Editing for Edits {
    fn target(&self, post: &Post) -> Option<Target> {
        let Address { id, .. } = Address::of(post);
        let is_message =
            !id.is_empty() && !id.contains('/') && matches!(&*post.method, "PATCH" | "DELETE");
        is_message.then(|| Target {
            chat: String::new(),
            ids: vec![id.to_owned()],
            change: if post.method == "DELETE" { Change::Delete } else { Change::Edit },
        })
    }

    /// The rest of an answer that only one user sees must not be shown to all.
    fn place(&self, success: &Value) -> Map<String, Value> {
        let flags = success["flags"]
            .as_u64()
            .map(|flags| flags & FLAGS_OF_SENDS)
            .filter(|flags| *flags != 0);
        flags.map(|flags| ("flags".to_owned(), flags.into())).into_iter().collect()
    }

    fn send(&self, edit: &Post, place: &Map<String, Value>) -> Post {
        let Address { owner, query, .. } = Address::of(edit);
        let target = match query {
            _ if !owner.contains("/webhooks/") => format!("{owner}/messages"),
            // Only with `wait` does a webhook tell the new message's id.
            "" => format!("{owner}?wait=true"),
            _ => format!("{owner}{query}&wait=true"),
        };
        let mut fields = pick(&edit.fields, &["content", "allowed_mentions"]);
        fields.extend(place.clone());
        // An edit notifies nobody, so neither does the message in which it goes on.
        fields.entry("allowed_mentions").or_insert_with(|| serde_json::json!({ "parse": [] }));
        edit.redirected("POST", target, fields.into())
    }

    fn edit(&self, edit: &Post, id: &str) -> Post {
        let mut edit = edit.clone();
        edit.target = Address::of(&edit).of_message(id);
        edit
    }

    fn delete(&self, post: &Post, _: &Map<String, Value>, id: &str) -> Post {
        post.redirected("DELETE", Address::of(post).of_message(id), Value::Null)
    }
}
