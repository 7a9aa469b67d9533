use serde_json::{Map, Value};

use super::editing::Editing;
use super::markdown;
use crate::Length;
use crate::{Post, Posting};

/// How a platform reads a message's text, and so how a call is made to fit.
///
/// The defaults serve a platform whose profile says where the text is and how long it may be, and
/// that reads it as Markdown or not at all.
pub trait TextRules: Send + Sync {
    /// Whether any field may stand in the query, a form or JSON, and means the same in each.
    fn takes_fields_anywhere(&self) -> bool {
        false
    }

    /// The field of a form in which the platform takes the whole call as JSON.
    fn envelope(&self) -> Option<&'static str> {
        None
    }

    /// Where a call has the text that readers see. `None` if it has none that could be split.
    fn text_field<'p>(&self, posting: Posting<'p>, _post: &Post) -> Option<TextField<'p>> {
        TextField::of_profile(posting)
    }

    /// Whether a call's text is the caption of a medium.
    fn is_caption(&self, _post: &Post) -> bool {
        false
    }

    /// Checks that the platform would take a call's text.
    ///
    /// # Errors
    /// Why it would not.
    fn check(&self, posting: Posting<'_>, post: &Post) -> Result<(), TextFault> {
        let field = self.text_field(posting, post);
        let objection = field.and_then(|it| it.longest.objection(it.text_in(post)?));
        objection.map(TextFault::TooLong).map_or(Ok(()), Err)
    }

    /// Whether the platform would show all of a call's text and formatting in one message.
    fn is_one_message(&self, posting: Posting<'_>, post: &Post) -> bool {
        let field = self.text_field(posting, post);
        field.is_none_or(|it| it.text_in(post).is_none_or(|text| it.advised.holds(text)))
    }

    /// The calls that go in place of one whose text is too long. `None` if it goes as it is. Once
    /// there are more than `most`, the rest need not be made.
    fn split(&self, posting: Posting<'_>, post: &Post, most: usize) -> Option<Vec<Post>> {
        let is_edit = self.editing().is_some_and(|editing| editing.target(post).is_some());
        self.text_field(posting, post)?.split(posting, post, most, is_edit)
    }

    /// The calls that carry a send's text as a file.
    fn as_file(&self, _posting: Posting<'_>, _post: &Post) -> Option<Vec<Post>> {
        None
    }

    /// The same call with its unfinished markup closed, if it has any.
    fn closed(&self, posting: Posting<'_>, post: &Post) -> Option<Post> {
        let field = self.text_field(posting, post)?;
        Some(field.with_text(post, markdown::closed(field.text_in(post)?)?))
    }

    /// Whether an error objects to a call's markup, so that it might be taken without.
    fn blames_markup(&self, _rejection: &str) -> bool {
        false
    }

    /// The same call with all of its words and no markup. `None` if it has no markup.
    fn without_markup(&self, _post: &Post) -> Option<Post> {
        None
    }

    /// A send's text as a reader sees it, and its formatting: objects with a `type`, and an `offset`
    /// and a `length` in UTF-16 units. `None` if botpace has no parser for the platform's markup.
    fn formatted(&self, _post: &Post) -> Option<(String, Vec<Value>)> {
        None
    }

    /// The fields that keep the values filled into this template from mentioning anyone.
    fn mention_limits(&self, _template: &str) -> Map<String, Value> {
        Map::new()
    }

    /// The calls that keep a split message up to date. Without them, an edit is never split.
    fn editing(&self) -> Option<&dyn Editing> {
        None
    }
}

/// Why a platform would refuse a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TextFault {
    /// It is longer than a message may be.
    #[error("{0}")]
    TooLong(String),
    /// Its markup is broken.
    #[error("{0}")]
    Markup(String),
}

/// Where a call has its text, and how long that may be.
#[derive(Clone, Copy, Debug)]
pub struct TextField<'p> {
    /// A JSON pointer into the call's fields.
    pub pointer: &'p str,
    /// The most that the platform takes.
    pub longest: Length,
    /// The most that a part or a digest gets.
    pub advised: Length,
}

impl<'p> TextField<'p> {
    /// The field that the profile names.
    pub fn of_profile(posting: Posting<'p>) -> Option<Self> {
        Some(Self {
            pointer: posting.text_at()?,
            longest: posting.longest(),
            advised: posting.advised(),
        })
    }

    /// A call's text. Cipher text is none, since half of it cannot be decrypted.
    pub fn text_in<'c>(&self, post: &'c Post) -> Option<&'c str> {
        let mut beside = self.siblings(post).into_iter().flatten();
        let is_sealed =
            beside.any(|(name, it)| name.contains("encrypted") && *it != false && *it != "false");
        post.fields.pointer(self.pointer)?.as_str().filter(|_| !is_sealed)
    }

    /// The same call with another text.
    pub fn with_text(&self, post: &Post, text: String) -> Post {
        let mut post = post.clone();
        post.fields
            .pointer_mut(self.pointer)
            .into_iter()
            .for_each(|old| *old = text.as_str().into());
        post
    }

    /// The default [`TextRules::split`]. Files, and the fields that the profile lists for the last
    /// part, go with that part only. In an edit they go with the first.
    pub fn split(
        &self,
        posting: Posting<'_>,
        post: &Post,
        most: usize,
        is_edit: bool,
    ) -> Option<Vec<Post>> {
        let text = self.text_in(post).filter(|text| !self.advised.holds(text))?;
        let texts: Vec<_> =
            markdown::parts(text, self.advised).take(most.saturating_add(1)).collect();
        let (blank, last) = (self.with_text(post, String::new()), texts.len().checked_sub(1)?);
        let with_rest = if is_edit { 0 } else { last };
        let parts = texts.into_iter().enumerate().map(|(index, text)| {
            let mut part = self.with_text(&blank, text);
            posting.trim_to_part(&mut part, index == 0, index == with_rest);
            part.uploads.retain(|_| index == with_rest);
            part
        });
        Some(parts.collect())
    }

    /// The start of a text, as far as it fits `length`, with its markup closed.
    pub fn opening(text: &str, length: Length) -> String {
        let head = &text[..text.ceil_char_boundary(length.prefix_of(text).saturating_mul(2))];
        markdown::parts(head, length).next().unwrap_or_default()
    }

    fn siblings<'c>(&self, post: &'c Post) -> Option<&'c Map<String, Value>> {
        post.fields.pointer(self.pointer.rsplit_once('/')?.0)?.as_object()
    }
}
