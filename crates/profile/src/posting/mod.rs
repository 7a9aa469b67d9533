//! What an outbox needs of a platform: how to write a call, and what to make of its answer.

mod answers;
mod encoding;
mod markup;
mod post;
mod recipient;
mod writing;

use std::time::Duration;

use serde_json::{Map, Value};

pub(crate) use self::answers::shortened;
pub(crate) use self::encoding::FORM;
pub use self::encoding::{BodyPiece, part_head, quoted_name};
pub use self::post::{Button, Medium, MediumSource, Post, Upload};
pub use self::recipient::Recipient;
pub use self::writing::{Draft, PostAction};
use crate::format::OutboxSpec;
use crate::{Length, Paid, Profile};

/// The `outbox` part of a [`Profile`].
#[derive(Clone, Copy, Debug)]
pub struct Posting<'p> {
    profile: &'p Profile,
    spec: &'p OutboxSpec,
}

impl Profile {
    /// How calls are stored and written for this platform.
    pub fn posting(&self) -> Posting<'_> {
        Posting { profile: self, spec: &self.spec.outbox }
    }

    /// The public id of the bot that has this token, or else its fingerprint.
    pub fn bot_label(&self, token: &str) -> Option<String> {
        let (posting, fields) = (self.posting(), &Map::new());
        let draft = Draft { token, chat: posting.example_address(), text: "", fields };
        Some(posting.write(PostAction::Send, draft).ok()?.classify(self).ok()?.bot_label())
    }
}

impl<'p> Posting<'p> {
    /// The window within which a recurring job starts, unless it names its own.
    pub fn random_offset(&self) -> Duration {
        self.spec.random_offset.0
    }

    /// The name of the markup that a job has unless it names one.
    pub fn default_parse_mode(&self) -> Option<&'p str> {
        self.spec.parse_mode.as_deref()
    }

    /// How the platform sells a higher rate, if it does.
    pub fn paid(&self) -> Option<&'p Paid> {
        self.spec.paid.as_ref()
    }

    /// The text among a call's fields, and after it any lists such as embeds or attachments, as
    /// JSON. A call that has no text, such as a photo, is shown as all its fields.
    pub fn text_in(&self, fields: &Value) -> String {
        let text = self.spec.text_at.as_ref().and_then(|at| fields.pointer(at)?.as_str());
        let Some(text) = text.filter(|it| !it.is_empty()) else { return fields.to_string() };
        // A form carries a list as its JSON.
        let is_list =
            |it: &Value| it.is_array() || it.as_str().is_some_and(|it| it.starts_with("[{"));
        let mut lists = fields.as_object().cloned().unwrap_or_default();
        lists.retain(|_, value| is_list(value) && value != text);
        if lists.is_empty() { text.to_owned() } else { format!("{text}\n{}", Value::Object(lists)) }
    }

    /// The objection to a text that is longer than one message may be.
    pub fn too_long(&self, text: &str) -> Option<String> {
        self.longest().objection(text)
    }

    /// The longest text that the platform takes in a message.
    pub fn longest(&self) -> Length {
        Length { characters: self.spec.longest_text, bytes: self.spec.longest_text_bytes }
    }

    /// The longest text that botpace puts into a part or a digest.
    pub fn advised(&self) -> Length {
        let characters = self.spec.advised_text.into_iter().chain(self.spec.longest_text).min();
        Length { characters, ..self.longest() }
    }

    /// The JSON pointer to the text among a call's fields.
    pub fn text_at(&self) -> Option<&'p str> {
        self.spec.text_at.as_deref()
    }

    /// Removes from one part of a split message the fields that belong to its first or last part,
    /// unless it is that part.
    pub fn trim_to_part(&self, part: &mut Post, is_first: bool, is_last: bool) {
        let OutboxSpec { first_part, last_part, fields_at, .. } = self.spec;
        if let Some(Value::Object(members)) = part.fields.pointer_mut(fields_at) {
            members.retain(|name, _| {
                (is_first || !first_part.contains(name)) && (is_last || !last_part.contains(name))
            });
        }
    }

    /// The object that holds a call's text and the fields beside it.
    pub(crate) fn members<'c>(&self, post: &'c Post) -> Option<&'c Map<String, Value>> {
        post.fields.pointer(&self.spec.fields_at)?.as_object()
    }

    pub(crate) fn profile(&self) -> &'p Profile {
        self.profile
    }
}
