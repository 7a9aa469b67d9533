//! One call's response, for other callers that are to get it too.

use std::sync::Arc;

use botpace_core::Time;
use bytes::Bytes;
use http::{HeaderValue, Response};
use tokio::sync::watch;

/// The call's end of it. Clones are the same share.
#[derive(Clone, Debug)]
pub(crate) struct Share(watch::Sender<News>);

/// Another caller's end of it. The call is not cancelled while there is one.
#[derive(Debug)]
pub(crate) struct Follower(watch::Receiver<News>);

#[derive(Clone, Debug)]
pub(crate) enum News {
    Pending,
    Answered(Arc<Answer>),
    /// The call ended with nothing to share.
    Gone,
}

#[derive(Debug)]
pub(crate) struct Answer {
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

impl Answer {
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

impl Share {
    pub(crate) fn new() -> Self {
        Self(watch::Sender::new(News::Pending))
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

    pub(crate) fn news(&self) -> News {
        self.0.borrow().clone()
    }

    /// Only the first word counts.
    pub(crate) fn end(&self, last: News) {
        self.0.send_if_modified(|news| {
            let is_first = matches!(news, News::Pending);
            if is_first {
                *news = last;
            }
            is_first
        });
    }
}

impl Follower {
    /// `None` if the call ended with nothing to share.
    pub(crate) async fn answer(&mut self) -> Option<Arc<Answer>> {
        let news = self.0.wait_for(|news| !matches!(news, News::Pending)).await.ok()?;
        if let News::Answered(answer) = &*news { Some(answer.clone()) } else { None }
    }
}
