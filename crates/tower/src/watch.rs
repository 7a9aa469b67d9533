//! What the layers tell whoever keeps their figures.

use std::time::Duration;

use botpace_core::{Charge, Lane, Outcome, Time};
use botpace_profile::{Caller, Classified, Profile};
use http::request::Parts;
use http::{HeaderMap, StatusCode};

/// Hears what becomes of each call. It is called on the call's own path, so it must be quick.
pub trait Watcher: Send + Sync + std::fmt::Debug {
    /// An attempt has ended, or a call has ended without one.
    fn see(&self, event: &CallEvent<'_>);

    /// A request was refused before it could be classified.
    fn see_unreadable(&self, profile: &Profile);
}

/// One call at one moment.
#[non_exhaustive]
pub struct CallEvent<'a> {
    /// Its route and keys.
    pub call: &'a Classified<'a>,
    /// Its method, path and headers, which hold its token.
    pub head: &'a Parts,
    /// What became of it.
    pub fate: Fate<'a>,
    /// When.
    pub at: Time,
    /// What it costs.
    pub charges: &'a [Charge],
    /// The lane that it travelled in.
    pub lane: Lane,
    /// How long ago it was received, or for an attempt, how long after that it began.
    pub waited: Duration,
    /// How long it waited since its previous attempt ended. Unlike `waited`, this can be added up
    /// over the events of a call that is repeated.
    pub waited_for_this_try: Duration,
    /// How long it had been in an outbox's queue before that.
    pub queued_for: Duration,
    /// Who made it, as far as a guard knows.
    pub caller: Option<&'a Caller>,
    /// What it last waited for or was refused by, as `Botpace-Held-By` calls it.
    pub held_by: Option<&'a str>,
    /// What its sender could change so that botpace does not refuse such a call again.
    pub advice: Option<&'a str>,
    /// The response's headers and as much of its body as was read, still compressed if it came so.
    /// The body is empty unless [`Classified::reads_body`] asks for it.
    pub response: Option<(&'a HeaderMap, &'a [u8])>,
}

/// What became of a call.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Fate<'a> {
    /// It was passed on, or that was tried.
    Attempted {
        /// How that ended.
        outcome: &'a Outcome,
        /// The status of the response.
        status: Option<StatusCode>,
        /// How long the response took.
        took: Duration,
    },
    /// botpace refused it.
    Refused,
    /// It was not sent, because it is a duplicate or was superseded.
    Merged,
    /// Its caller hung up while it waited.
    Abandoned,
    /// It was stored for later.
    Queued,
}

impl<'a> CallEvent<'a> {
    /// A call that neither waited nor cost anything.
    pub fn new(call: &'a Classified<'a>, head: &'a Parts, fate: Fate<'a>, at: Time) -> Self {
        Self {
            call,
            head,
            fate,
            at,
            charges: &[],
            lane: Lane::default(),
            waited: Duration::ZERO,
            waited_for_this_try: Duration::ZERO,
            queued_for: Duration::ZERO,
            caller: None,
            held_by: None,
            advice: None,
            response: None,
        }
    }
}
