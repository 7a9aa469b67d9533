use botpace_core::Time;
use bytes::Bytes;
use http::Response;
use serde_json::Value;

use crate::{Classified, Fields, Medium, Post, TextRules, Upload};

/// The part of a platform that cannot be data. Without it no edit is acknowledged early, and a job
/// sends nothing but text.
pub trait Dialect: Send + Sync + std::fmt::Debug {
    /// The success that an edit, or a call that goes stale, would get.
    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes>;

    /// How it reads a message's text, if its profile does not say enough.
    fn text_rules(&self) -> Option<&dyn TextRules> {
        None
    }

    /// A JSON body that says the same without markup, if that is what `rejection` objects to.
    fn without_markup(&self, _fields: &Fields, _rejection: &str) -> Option<Bytes> {
        None
    }

    /// The answer to a send that has been stored, in place of the profile's.
    fn queued(&self, _call: &Classified<'_>, _: &Fields, _now: Time) -> Option<Response<Bytes>> {
        None
    }

    /// One call for each medium, with the text on the first or else in a last call of its own.
    /// `None` if the platform takes no such media.
    fn illustrate(&self, _text: &Post, _media: &[Medium]) -> Option<Vec<Post>> {
        None
    }

    /// An edit of a text, for a message on which that text is a caption.
    fn recaption(&self, edit: Post) -> Post {
        edit
    }

    /// Packs the first of these calls into one, if several can go as an album with nothing lost.
    /// Tells how many it took.
    fn album(&self, _posts: &[Post]) -> Option<(Post, usize)> {
        None
    }

    /// The id under which a success shows one of a call's uploads to be kept.
    fn file_id(&self, _post: &Post, _upload: &Upload, _response: &Value) -> Option<String> {
        None
    }
}
