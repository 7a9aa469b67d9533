use botpace_core::Time;
use bytes::Bytes;
use http::Response;
use serde_json::{Map, Value};

use crate::{AudienceRules, Button, Classified, Fields, Medium, Post, TextRules, Upload};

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

    /// Adds link buttons to a send or an edit of a text, as [`write`](crate::Posting::write) gives
    /// it. Each gets a row of its own, as far as the platform has rows enough. Call it before
    /// [`illustrate`](Self::illustrate), [`recaption`](Self::recaption) or [`copy`](Self::copy).
    ///
    /// # Errors
    /// If the platform would refuse the buttons. The call is then unchanged.
    fn add_buttons(&self, _post: &mut Post, _buttons: &[Button]) -> Result<(), String> {
        Err("this platform has no buttons".to_owned())
    }

    /// The call that sends a copy of the post `source` in place of the send `text`. A text that is
    /// not empty replaces the post's caption.
    ///
    /// # Errors
    /// If `source` names no post, or the text is too long for a caption.
    fn copy(&self, _text: &Post, _source: &str) -> Result<Post, String> {
        Err("this platform cannot copy a post".to_owned())
    }

    /// The name of the list column that addresses a topic within a chat.
    fn topic_column(&self) -> Option<&'static str> {
        None
    }

    /// Addresses a send to a topic. An empty `topic` leaves the send as it is.
    ///
    /// # Errors
    /// If `topic` is not the id of a topic.
    fn set_topic(&self, _post: &mut Post, _topic: &str) -> Result<(), String> {
        Err("this platform has no topics".to_owned())
    }

    /// Whether the platform reads markup in the string under `key` of `holder`, an object somewhere
    /// inside a call's extra fields. Values that are filled into such a string must be escaped.
    fn holds_markup(&self, _holder: &Map<String, Value>, _key: &str) -> bool {
        false
    }

    /// How a bot's traffic shows the chats that it can write to.
    fn audience_rules(&self) -> Option<&'static dyn AudienceRules> {
        None
    }
}
