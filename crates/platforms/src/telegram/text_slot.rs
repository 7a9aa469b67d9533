//! The fields in which a call, or an item of an album, has a text and its formatting.

use serde_json::Value;

use super::markup::{RichText, Source};
use crate::members::remove;

/// The names of a text and of its entities. A message has them under the same names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TextSlot {
    pub(super) text: &'static str,
    pub(super) entities: &'static str,
}

pub(super) const TEXT: TextSlot = TextSlot { text: "text", entities: "entities" };
pub(super) const CAPTION: TextSlot = TextSlot { text: "caption", entities: "caption_entities" };

impl TextSlot {
    pub(super) fn source(self, fields: &Value) -> Option<Source<'_>> {
        let text = fields[self.text].as_str()?;
        Some(Source::new(text, fields["parse_mode"].as_str(), &fields[self.entities]))
    }

    /// Replaces the text and its formatting. That goes as entities, which need no escaping and
    /// cannot be left open.
    pub(super) fn write(self, fields: &mut Value, rich: &RichText) {
        self.clear(fields);
        if let Value::Object(members) = fields {
            members.insert(self.text.to_owned(), rich.text.as_str().into());
            let entities = Some(rich.entities_json()).filter(|it| !it.is_empty());
            members.extend(entities.map(|entities| (self.entities.to_owned(), entities.into())));
        }
    }

    pub(super) fn clear(self, fields: &mut Value) {
        remove(fields, &[self.text, self.entities, "parse_mode"]);
    }
}
