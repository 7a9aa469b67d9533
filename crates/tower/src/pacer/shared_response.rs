//! One call's response, for other callers that are to get it too.

use std::sync::Arc;

use botpace_core::Time;
use bytes::Bytes;
use http::{HeaderValue, Response};
use tokio::sync::watch;

/// The sending half, which the call holds. Clones share one response.
#[derive(Clone, Debug)]
pub(crate) struct SharedResponse(watch::Sender<ResponseState>);

/// The receiving half. The call is not cancelled while one exists.
#[derive(Debug)]
pub(crate) struct Follower(watch::Receiver<ResponseState>);

#[derive(Clone, Debug)]
pub(crate) enum ResponseState {
    Pending,
    Answered(Arc<KeptResponse>),
    /// The call ended with nothing to share.
    Gone,
}

#[derive(Debug)]
pub(crate) struct KeptResponse {
    pub(crate) response: Response<Bytes>,
    pub(crate) effect: Effect,
    pub(crate) at: Time,
}

/// What a call did at the platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Nothing, so another try is a call of its own.
    None,
    Unknown,
    /// What its response says.
    Final,
}

impl KeptResponse {
    /// Copies the headers, which would keep the whole read buffer of their connection alive.
    pub(crate) fn new(mut response: Response<Bytes>, effect: Effect, at: Time) -> Self {
        for value in response.headers_mut().values_mut() {
            if let Ok(mut copy) = HeaderValue::from_bytes(value.as_bytes()) {
                copy.set_sensitive(value.is_sensitive());
                *value = copy;
            }
        }
        Self { response, effect, at }
    }
}

impl SharedResponse {
    pub(crate) fn new() -> Self {
        Self(watch::Sender::new(ResponseState::Pending))
    }

    pub(crate) fn follow(&self) -> Follower {
        Follower(self.0.subscribe())
    }

    pub(crate) fn is_followed(&self) -> bool {
        !self.0.is_closed()
    }

    pub(crate) async fn unfollowed(&self) {
        self.0.closed().await;
    }

    pub(crate) fn state(&self) -> ResponseState {
        self.0.borrow().clone()
    }

    /// Only the first result is kept. Later ones are ignored.
    pub(crate) fn end(&self, last: ResponseState) {
        self.0.send_if_modified(|state| {
            let is_first = matches!(state, ResponseState::Pending);
            if is_first {
                *state = last;
            }
            is_first
        });
    }
}

impl Follower {
    /// `None` if the call ended with nothing to share.
    pub(crate) async fn answer(&mut self) -> Option<Arc<KeptResponse>> {
        let state = self.0.wait_for(|state| !matches!(state, ResponseState::Pending)).await.ok()?;
        if let ResponseState::Answered(answer) = &*state { Some(answer.clone()) } else { None }
    }
}
