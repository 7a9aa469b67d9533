//! Joins short texts into one message.

use serde_json::Value;

use super::fitter::Fitter;
use super::rules::TextField;
use crate::Length;
use crate::{Post, Posting};

/// What a digest may grow to where the profile names no length.
const MODEST_BYTES: usize = 2_000;
const BETWEEN_TEXTS: &str = "\n\n";

impl Posting<'_> {
    /// As [`Fitter::digest`], with no regard to the platform's own markup.
    pub fn digest(&self, posts: &[Post]) -> Option<(Post, usize)> {
        Fitter::new(self.profile(), None).digest(posts)
    }
}

impl Fitter<'_> {
    /// Joins the first of these calls, if several differ in nothing but their texts and those fit
    /// one message. Tells how many it took.
    pub fn digest(&self, posts: &[Post]) -> Option<(Post, usize)> {
        let field = self.rules.text_field(self.posting, posts.first()?)?;
        let (blank, mut text) = self.without_text(field, posts.first()?)?;
        let mut taken = 1;
        for (rest, more) in posts.iter().skip(1).map_while(|post| self.without_text(field, post)) {
            let joined = format!("{text}{BETWEEN_TEXTS}{more}");
            let is_modest = field.advised != Length::default() || joined.len() < MODEST_BYTES;
            let fits = || {
                self.rules.is_one_message(self.posting, &field.with_text(&blank, joined.clone()))
            };
            if rest != blank || !is_modest || !fits() {
                break;
            }
            (text, taken) = (joined, taken + 1);
        }
        (taken > 1).then(|| (field.with_text(&blank, text), taken))
    }

    /// Splits a call into its text and the rest. `None` if the text cannot be joined with others.
    /// A list or an object beside it, such as entities, buttons or files, belongs to that one text,
    /// and markup that it leaves open would run on into the next.
    fn without_text(&self, field: TextField<'_>, post: &Post) -> Option<(Post, String)> {
        let text = field.text_in(post)?;
        let blank = field.with_text(post, String::new());
        let is_plain = |(name, value): (&String, &Value)| {
            let is_nested = match value {
                Value::Array(items) => !items.is_empty(),
                Value::String(text) => text.starts_with(['[', '{']),
                other => other.is_object(),
            };
            !is_nested || name.ends_with("_options") || name == "allowed_mentions"
        };
        let is_text =
            blank.uploads.is_empty() && self.posting.members(&blank)?.iter().all(is_plain);
        (is_text && self.closed(post).is_none()).then(|| (blank, text.to_owned()))
    }
}
