use http::Method;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::request::Parts;
use serde_json::{Map, Value};

use super::rules::{TextFault, TextRules};
use crate::posting::FORM;
use crate::{Dialect, Fields, Post, Posting, Profile, Upload};

/// A send of more parts goes as a file where it can. A group chat may take no more in a minute.
const MOST_PARTS_BEFORE_FILE: usize = 20;
/// A text of more parts is refused.
const MOST_PARTS: usize = 200;
/// A call whose fields take more bytes is refused.
const LARGEST_FIELDS: usize = 2 << 20;
/// A call is refused if the copies of its other fields, one for each part, would take more.
const LARGEST_COPIES: usize = 32 << 20;

/// The rules of a platform that has no dialect.
struct ProfileOnly;

impl TextRules for ProfileOnly {}

/// Makes calls fit one platform's messages.
///
/// ```
/// use botpace_profile::{Document, Fitter, Post, Profile};
///
/// let profile = Profile::load(&[Document::new("tiny.toml", r#"
///     format = 1
///     name = "tiny"
///     as_of = "2026-12-25"
///     bot = ["token"]
///     keys.token = { from = ["header:authorization"], secret = true }
///     routes.post = {}
///     outbox = { text_at = "/text", longest_text = 12 }
/// "#).layer()?])?;
///
/// let mut post = Post::default();
/// post.fields = serde_json::json!({ "text": "One line.\nAnd one more" });
/// let parts = Fitter::new(&profile, None).parts_of_send(&post)?.expect("too long for one");
/// assert_eq!([&parts[0].fields["text"], &parts[1].fields["text"]], ["One line.", "And one more"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Fitter<'p> {
    pub(super) posting: Posting<'p>,
    pub(super) rules: &'p dyn TextRules,
}

impl std::fmt::Debug for Fitter<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fitter").finish_non_exhaustive()
    }
}

impl<'p> Fitter<'p> {
    /// For the platform with this profile and this dialect.
    pub fn new(profile: &'p Profile, dialect: Option<&'p dyn Dialect>) -> Self {
        let rules = dialect.and_then(Dialect::text_rules).unwrap_or(&ProfileOnly);
        Self { posting: profile.posting(), rules }
    }

    /// The platform's own rules.
    pub fn rules(&self) -> &'p dyn TextRules {
        self.rules
    }

    /// A request as a call that can be changed. Its body must have been read with
    /// [`Keep::AllFields`](crate::Keep::AllFields) or more. Each upload's number is its index among
    /// the files of `body`.
    pub fn take_apart(&self, head: &Parts, body: &Fields) -> Post {
        let mut post = Post::of_head(head);
        // An idempotency key names the whole call, and no call that is made from it.
        post.headers.retain(|(name, _)| {
            ![CONTENT_TYPE.as_str(), CONTENT_ENCODING.as_str(), "idempotency-key"]
                .contains(&&**name)
        });
        let (mut fields, mut is_json) = (body.to_json(), body.is_json());
        let envelope = self.rules.envelope().filter(|_| !is_json);
        if let Some(inner) =
            envelope.and_then(|it| serde_json::from_str(fields.get(it)?.as_str()?).ok())
        {
            (fields, is_json) = (inner, true);
        }
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query: Map<_, _> =
            query.map(|(name, value)| (name.into(), Value::from(value))).collect();
        let text_name = self.posting.text_at().and_then(|pointer| pointer.strip_prefix('/'));
        let takes_any = self.rules.takes_fields_anywhere();
        if takes_any || text_name.is_some_and(|name| query.contains_key(name)) {
            fields.extend(query);
            post.target = head.uri.path().to_owned();
            if head.method == Method::GET {
                post.method = Method::POST.to_string();
            }
        }
        if is_json {
            post.envelope = self.rules.envelope().map(str::to_owned);
        } else if !takes_any && !fields.is_empty() {
            post.headers.push((CONTENT_TYPE.to_string(), FORM.to_owned()));
        }
        post.fields = if fields.is_empty() && !is_json { Value::Null } else { fields.into() };
        let files = body.files().iter().zip(0..);
        post.uploads =
            files.map(|(file, index)| Upload::new(&file.field, &file.name, index)).collect();
        post
    }

    /// A call's text as it was written, with any markup.
    pub fn text_of<'c>(&self, post: &'c Post) -> Option<&'c str> {
        self.rules.text_field(self.posting, post)?.text_in(post)
    }

    /// Checks that the platform would take a call's text as it is.
    ///
    /// # Errors
    /// Why it would not.
    pub fn check(&self, post: &Post) -> Result<(), TextFault> {
        self.rules.check(self.posting, post)
    }

    /// The same call with its unfinished markup closed, if it has any.
    pub fn closed(&self, post: &Post) -> Option<Post> {
        (!is_oversized(post)).then(|| self.rules.closed(self.posting, post))?
    }

    /// The calls that go in place of a send: one for each part of its text, or one with the text as
    /// a file. `None` if it goes as it is, as it does with broken markup: the platform judges that.
    ///
    /// # Errors
    /// If the text is too long even for that.
    pub fn parts_of_send(&self, post: &Post) -> Result<Option<Vec<Post>>, TextFault> {
        match self.split(post, MOST_PARTS_BEFORE_FILE)? {
            Some(parts) if parts.len() > MOST_PARTS_BEFORE_FILE => {
                let file = self.rules.as_file(self.posting, post);
                if file.is_some() { Ok(file) } else { self.parts_of_edit(post) }
            }
            parts => Ok(parts),
        }
    }

    /// As [`Fitter::parts_of_send`], but never with a file. Each part of an edit is an edit of the
    /// same message, until [`Editing`](crate::Editing) gives it another.
    ///
    /// # Errors
    /// If the text is too long even for that.
    pub fn parts_of_edit(&self, post: &Post) -> Result<Option<Vec<Post>>, TextFault> {
        match self.split(post, MOST_PARTS)? {
            Some(parts) if parts.len() > MOST_PARTS => Err(TextFault::TooLong(format!(
                "the text would take more than {MOST_PARTS} messages"
            ))),
            parts => Ok(parts),
        }
    }

    /// Moves an edit's other fields, such as its buttons, from its first part to the one at `index`.
    pub fn move_other_fields(&self, parts: &mut [Post], index: usize) {
        let Ok([first, other]) = parts.get_disjoint_mut([0, index]) else { return };
        let Some(field) = self.rules.text_field(self.posting, first) else { return };
        let text_of = |post| field.text_in(post).unwrap_or_default().to_owned();
        (*first, *other) =
            (field.with_text(other, text_of(first)), field.with_text(first, text_of(other)));
    }

    /// The calls that go in place of one whose markup the platform has rejected. `None` if it has no
    /// markup, or is an edit whose plain text would not fit its message.
    pub fn plain_parts(&self, post: &Post) -> Option<Vec<Post>> {
        let plain = self.rules.without_markup(post)?;
        let is_edit = self.rules.editing().is_some_and(|editing| editing.target(post).is_some());
        match self.parts_of_send(&plain).ok()? {
            Some(parts) => (!is_edit).then_some(parts),
            None => Some(vec![plain]),
        }
    }

    /// Replaces the call at each of these indexes, one after another, with its plain parts.
    pub fn make_plain(&self, posts: &mut Vec<Post>, indexes: &[usize]) {
        for &index in indexes {
            if let Some(plain) = posts.get(index).and_then(|post| self.plain_parts(post)) {
                posts.splice(index..=index, plain);
            }
        }
    }

    fn split(&self, post: &Post, most: usize) -> Result<Option<Vec<Post>>, TextFault> {
        if is_oversized(post) {
            let why = format!("a text takes at most {} MiB", LARGEST_FIELDS >> 20);
            return self
                .rules
                .text_field(self.posting, post)
                .map_or(Ok(None), |_| Err(TextFault::TooLong(why)));
        }
        // Each part is a copy of the call's other fields.
        let others = bytes_of(&post.fields).saturating_sub(self.text_of(post).map_or(0, str::len));
        let most_copies = LARGEST_COPIES / others.max(1);
        match self.rules.split(self.posting, post, most.min(most_copies)) {
            Some(parts) if most_copies < most && parts.len() > most_copies => {
                Err(TextFault::TooLong(
                    "the call's other fields are too large to go with each part of its text"
                        .to_owned(),
                ))
            }
            parts => Ok(parts.filter(|parts| !parts.is_empty())),
        }
    }
}

fn is_oversized(post: &Post) -> bool {
    bytes_of(&post.fields) > LARGEST_FIELDS
}

/// About how many bytes a value takes.
fn bytes_of(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 1,
        Value::Array(items) => items.iter().map(bytes_of).sum(),
        Value::Object(members) => members.iter().map(|(name, it)| name.len() + bytes_of(it)).sum(),
        _ => 8,
    }
}
