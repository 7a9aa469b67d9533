//! How calls bear on each other: which answer a chat, which replace or cancel, which are the same.

use std::time::Duration;

use botpace_core::{Edit, Key, Moot};
use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode, response};
use serde_json::Value;
use smallvec::SmallVec;

use crate::format::EditsSpec;
use crate::outcome::{json_of, scalar};
use crate::{Classified, Fields};

/// No platform deletes more in one call.
const MOST_CANCELLED: usize = 1_000;

impl Classified<'_> {
    /// The chat that it is for: the first key of its order.
    pub fn chat(&self) -> Option<Key> {
        let keys = self.route.order.indexes().get(..1).filter(|keys| self.has_all(keys))?;
        Some(self.own_key(keys))
    }

    /// The chats that its response shows to have written to the bot.
    pub fn heard(&self, head: &response::Parts, body: &[u8]) -> Vec<Key> {
        let Some(hears) = self.route.hears.as_ref().filter(|_| head.status.is_success()) else {
            return Vec::new();
        };
        let json = json_of(&head.headers, body).unwrap_or_default();
        let events = json.pointer(&hears.list).and_then(Value::as_array).into_iter().flatten();
        let chats = events.filter_map(|event| {
            let id = hears.at.iter().find_map(|pointer| scalar(event.pointer(pointer)?))?;
            Some(self.bot.child([&*hears.key, &self.spec_of(&hears.key)?.normalise(&id)?]))
        });
        chats.collect()
    }

    /// A hash of the whole call, which a second try at it has too.
    pub fn signature(&self, head: &Parts, fields: &Fields) -> Key {
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        self.bot.child([head.method.as_str().as_bytes(), target.as_bytes(), fields.digest()])
    }

    /// What it edits, given its [`signature`](Self::signature), if a newer edit can replace it.
    pub fn edit(&self, signature: Key) -> Option<Edit> {
        let edits = self.edits()?;
        self.chat()?;
        Some(Edit {
            message: self.own_key(edits.per.indexes()),
            kind: self.own_key(edits.kind.indexes()),
            content: edits.unchanged.is_some().then_some(signature),
        })
    }

    /// Whether it is an edit that changes only the fields that it names. Such an edit can replace
    /// only one that names the same fields.
    pub fn edits_in_part(&self) -> bool {
        self.edits().is_some_and(|edits| edits.partial)
    }

    /// After how long it is worth nothing, as a typing indicator is.
    pub fn stale_after(&self) -> Option<Duration> {
        Some(self.edits()?.stale_after?.0)
    }

    /// What the platform says to an edit that is unchanged, or whose message is gone.
    pub fn moot(&self, why: Moot) -> Response<Bytes> {
        let edits = self.route.edits.as_ref();
        let cause = edits.and_then(|edits| match why {
            Moot::Unchanged | Moot::Undone => edits.unchanged.as_deref(),
            _ => edits.cancelled.as_deref(),
        });
        self.profile
            .error(StatusCode::BAD_REQUEST, cause.unwrap_or("a later call has cancelled it"))
    }

    pub(crate) fn edits(&self) -> Option<&EditsSpec> {
        self.route.edits.as_ref().filter(|edits| self.values.meet(&edits.when))
    }

    /// The messages whose waiting edits it cancels. A key whose value is a list names several.
    pub(crate) fn cancels(&self) -> SmallVec<[Key; 1]> {
        let keys = &self.route.cancels;
        if keys.is_empty() || !self.route.order.is_empty() && self.chat().is_none() {
            return SmallVec::new();
        }
        let list = keys.iter().zip(keys.indexes()).find_map(|(name, key)| {
            let text = self.values.get(*key).filter(|value| value.starts_with('['))?;
            Some((name, serde_json::from_str::<Vec<Value>>(text).ok()?))
        });
        let Some((key, items)) = list else { return [self.own_key(keys.indexes())].into() };
        let messages = items.iter().take(MOST_CANCELLED).filter_map(|item| {
            let each = self.with_value(key, self.spec_of(key)?.normalise(&scalar(item)?)?);
            Some(each.own_key(keys.indexes()))
        });
        messages.collect()
    }
}
