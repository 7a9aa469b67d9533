//! What an outbox needs of a platform: how to write a call, and what to make of its answer.

mod answers;
mod markup;
mod post;
mod writing;

use std::time::Duration;

use serde_json::Value;

pub(crate) use self::answers::shortened;
pub use self::post::{Medium, MediumSource, Post, Upload};
pub use self::writing::{Draft, PostAction};
use crate::format::OutboxSpec;
use crate::{Paid, Profile};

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
}

impl<'p> Posting<'p> {
    /// The window within which a recurring job starts, unless it names its own.
    pub fn random_offset(&self) -> Duration {
        self.spec.random_offset.0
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
        let over = |most: Option<usize>, length: &dyn Fn() -> usize, unit| {
            // No text has more characters than bytes, so a short one is not counted.
            let most = most.filter(|most| text.len() > *most && length() > *most)?;
            Some(format!("the text has {} {unit}, and a message takes {most}", length()))
        };
        over(self.spec.longest_text, &|| text.chars().count(), "characters")
            .or_else(|| over(self.spec.longest_text_bytes, &|| text.len(), "bytes"))
    }
}
