use std::future::pending;
use std::sync::OnceLock;

use http::Response;
use tokio::sync::oneshot;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::pacer::{ResponseState, SharedResponse};
use crate::{Pacer, Relay};

/// Those who wait for one call's response: its own caller, the callers of the edits that it
/// replaced, and those who sent the same call again.
pub(super) struct Callers {
    caller: Option<oneshot::Sender<Response<Relay>>>,
    /// Where the other callers find the response. It is made only once there are any.
    shared_response: OnceLock<SharedResponse>,
    /// The caller has been told that the call went, so it goes whether anyone waits or not.
    pub(super) is_acknowledged: bool,
    /// The caller hung up after the call went out, and the response is kept for its second try.
    pub(super) is_orphan: bool,
    /// One part of a split message is out, so the others go whether anyone waits or not.
    pub(super) has_sent_part: bool,
    _delays_close: TaskTrackerToken,
}

impl Callers {
    pub(super) fn new(caller: oneshot::Sender<Response<Relay>>, pacer: &Pacer) -> Self {
        let (shared_response, is_acknowledged, is_orphan, has_sent_part) = Default::default();
        let (caller, _delays_close) = (Some(caller), pacer.track_call());
        Self { caller, shared_response, is_acknowledged, is_orphan, has_sent_part, _delays_close }
    }

    pub(super) fn shared_response(&self) -> &SharedResponse {
        self.shared_response.get_or_init(SharedResponse::new)
    }

    pub(super) fn has_followers(&self) -> bool {
        self.shared_response.get().is_some_and(SharedResponse::is_followed)
    }

    pub(super) fn has_caller(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| !caller.is_closed())
    }

    /// Tells whether the caller was there to hear it.
    pub(super) fn answer(&mut self, response: Response<Relay>) -> bool {
        self.caller.take().is_some_and(|caller| caller.send(response).is_ok())
    }

    /// Returns when the caller hangs up, and only once.
    pub(super) async fn hang_up(&mut self) {
        let Some(caller) = &mut self.caller else { return pending().await };
        caller.closed().await;
        self.caller = None;
    }

    /// Returns once nobody is left to hear a response.
    pub(super) async fn gone(&mut self) {
        if self.caller.is_some() {
            self.hang_up().await;
        }
        if let Some(shared_response) = self.shared_response.get() {
            shared_response.unfollowed().await;
        }
    }
}

impl Drop for Callers {
    fn drop(&mut self) {
        self.shared_response
            .get()
            .inspect(|shared_response| shared_response.end(ResponseState::Gone));
    }
}
