use botpace_profile::{Editing, Post, Posting, TextField, TextRules};

use super::editing::Edits;

pub(super) struct Rules;

impl TextRules for Rules {
    /// An incoming webhook has its text where the API has the whole message.
    fn text_field<'p>(&self, posting: Posting<'p>, post: &Post) -> Option<TextField<'p>> {
        let field = TextField::of_profile(posting)?;
        Some(if post.target.starts_with("/webhooks/") {
            TextField { pointer: "/message", ..field }
        } else {
            field
        })
    }

    fn editing(&self) -> Option<&dyn Editing> {
        Some(&Edits)
    }
}
