use botpace_profile::{Editing, Length, Post, Posting, TextField, TextRules};

use super::editing::Edits;
use super::method_of;
use crate::members::list_of;

/// Standard Markdown has a field and a limit of its own.
const MARKDOWN: TextField<'_> = TextField {
    pointer: "/markdown_text",
    longest: Length::characters(12_000),
    advised: Length::characters(12_000),
};

pub(super) struct Rules;

impl TextRules for Rules {
    /// An incoming webhook takes a form with this one field.
    fn envelope(&self) -> Option<&'static str> {
        Some("payload")
    }

    fn text_field<'p>(&self, posting: Posting<'p>, post: &Post) -> Option<TextField<'p>> {
        // Beside blocks, the text is only what a notification shows.
        list_of(&post.fields["blocks"]).is_empty().then_some(())?;
        let field = TextField::of_profile(posting)?;
        match method_of(post).as_str() {
            "chat.postmessage" | "chat.postephemeral" | "chat.update"
                if MARKDOWN.text_in(post).is_some() =>
            {
                Some(MARKDOWN)
            }
            "chat.postmessage" | "chat.postephemeral" | "chat.memessage" => Some(field),
            "chat.update" => Some(TextField { longest: field.advised, ..field }),
            _ => post.target.starts_with("/services/").then_some(field),
        }
    }

    fn editing(&self) -> Option<&dyn Editing> {
        Some(&Edits)
    }
}
