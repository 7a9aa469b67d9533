use std::time::Duration;

use botpace_core::Time;
use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use serde_json::Value;

use crate::{Classified, Fields};

/// The part of a platform that cannot be data: what it answers to calls that are within its limits.
pub trait Imitation: Send {
    /// Answers a call.
    fn answer(&mut self, request: &ImitatedCall<'_>) -> ImitationStep;

    /// What the platform does to a call before it counts it, by rules that no profile can state.
    fn delay(&mut self, _call: &ImitatedCall<'_>) -> Delay {
        Delay::default()
    }

    /// Takes in an event for the bot to find, such as a user's message.
    ///
    /// # Errors
    /// What is wrong with the event.
    fn inject(&mut self, event: Value, now: Time) -> Result<(), String>;

    /// The messages that it holds, oldest first, as they stand after any edits and deletes.
    fn messages(&self) -> Vec<Value> {
        Vec::new()
    }

    /// The answer to a call whose recipient has blocked the bot.
    fn blocked(&self) -> Response<Bytes>;

    /// The answer to a call whose token the platform does not know.
    fn unknown_token(&self, call: &Classified<'_>) -> Response<Bytes> {
        call.profile().error(StatusCode::UNAUTHORIZED, "Unauthorized")
    }
}

/// A call to an [`Imitation`].
pub struct ImitatedCall<'a> {
    /// Its route and keys.
    pub call: &'a Classified<'a>,
    /// Its method, path, query and headers.
    pub head: &'a Parts,
    /// All the fields and files of its query and body.
    pub fields: &'a Fields,
    /// The imitation's time.
    pub now: Time,
}

/// What an [`Imitation`] does with a call.
#[derive(Debug)]
#[non_exhaustive]
pub enum ImitationStep {
    /// It answers.
    Answer(Response<Bytes>),
    /// It has nothing yet for a long poll. Ask again after each event, and give up with this
    /// response after this long.
    Wait(Duration, Response<Bytes>),
}

/// How long an [`Imitation`] keeps a call, and whether it then refuses it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Delay {
    /// How late the answer comes.
    pub time: Duration,
    /// The answer, if the call is not carried out.
    pub refusal: Option<Response<Bytes>>,
}
