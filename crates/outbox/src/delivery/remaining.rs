//! Which of an item's calls are still to be made, once its texts have been made to fit.
//!
//! Only the count of the parts that are out is stored. The parts are made anew for each call.

use botpace_core::Key;
use botpace_profile::{Fields, Fitter, Keep, Post};

use crate::error::{Error, Result};
use crate::records::{Body, Detail};
use crate::writer;

pub(super) struct Remaining {
    pub(super) posts: Vec<Post>,
    /// The body of a queued call that goes exactly as it came.
    pub(super) body: Option<Body>,
    pub(super) position: Position,
}

/// How far an item has got. Each field is stored in its [`Detail`].
#[derive(Clone, Debug, Default)]
pub(super) struct Position {
    pub(super) sent: usize,
    pub(super) planned: usize,
    pub(super) text_hash: Option<u64>,
    plain: Vec<usize>,
}

impl Position {
    pub(super) fn store(&self, detail: &mut Detail) {
        (detail.parts, detail.text_hash) = (self.sent, self.text_hash);
        detail.plain.clone_from(&self.plain);
    }
}

impl Remaining {
    /// For an item whose calls go as they are.
    pub(super) fn of(posts: Vec<Post>, body: Option<Body>, detail: &Detail) -> Self {
        let position = Position { sent: detail.parts, planned: posts.len(), ..Position::default() };
        Self { posts: posts.into_iter().skip(position.sent).collect(), body, position }
    }

    /// For an item whose texts are made plain where the platform has rejected their markup, and
    /// are split if it `is_send`.
    pub(super) fn fitted(
        fitter: Fitter<'_>,
        mut posts: Vec<Post>,
        mut body: Option<Body>,
        detail: &Detail,
        is_send: bool,
    ) -> Result<Self> {
        let planned = posts.len();
        if let Some(post) = body
            .as_ref()
            .filter(|_| !detail.plain.is_empty())
            .and_then(|it| taken_apart(fitter, posts.first()?, it))
        {
            (posts, body) = (vec![post], None);
        }
        if is_send && body.is_none() {
            posts = writer::split(fitter, posts).map_err(Error::Invalid)?;
        }
        let text_hash = body.is_none().then(|| hash_of_texts(fitter, &posts));
        let mut position =
            Position { sent: detail.parts, planned, text_hash, plain: detail.plain.clone() };
        // After a correction, the parts that are out belong to another text. The media stay sent,
        // and the new text goes from its start, or some of it would never be read.
        if detail.text_hash.is_some_and(|stored| Some(stored) != text_hash) {
            position.sent = if is_send { detail.parts.min(planned.saturating_sub(1)) } else { 0 };
            position.plain.clear();
        }
        fitter.make_plain(&mut posts, &position.plain);
        Ok(Self { posts: posts.into_iter().skip(position.sent).collect(), body, position })
    }
}

/// Whether a call that the platform has rejected for this reason is to go again as plain text.
pub(super) fn has_plain_form(
    fitter: Fitter<'_>,
    post: &Post,
    body: Option<&Body>,
    reason: &str,
) -> bool {
    let has_markup = |post: &Post| fitter.plain_parts(post).is_some();
    fitter.rules().blames_markup(reason)
        && body.map_or_else(
            || has_markup(post),
            |body| taken_apart(fitter, post, body).as_ref().is_some_and(has_markup),
        )
}

/// A queued call that was stored as it came, as fields that can be changed.
fn taken_apart(fitter: Fitter<'_>, head: &Post, body: &Body) -> Option<Post> {
    let (Body::Text(text), (head, ())) = (body, head.head().body(()).ok()?.into_parts()) else {
        return None;
    };
    let fields =
        Fields::from_slice(&head.headers, text.as_bytes(), &[], Keep::AllFields, u64::MAX).ok()?;
    fields.files().is_empty().then(|| fitter.take_apart(&head, &fields))
}

/// It leaves out what may change between two parts of one message: the token, the chat's id, and
/// the ids of files that have been uploaded meanwhile.
fn hash_of_texts(fitter: Fitter<'_>, posts: &[Post]) -> u64 {
    Key::of_bot(posts.iter().map(|post| fitter.text_of(post).unwrap_or_default())).to_bits()
}
