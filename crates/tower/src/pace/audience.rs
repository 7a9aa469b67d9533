use std::future::pending;

use http::Response;
use tokio::sync::oneshot;

use crate::Relay;
use crate::pacer::{News, Share};

/// Those who wait for one call's response: its caller, and any whose calls it stands for.
pub(super) struct Audience {
    caller: Option<oneshot::Sender<Response<Relay>>>,
    pub(super) share: Share,
    /// Its caller has been told that it went, so it goes whoever is listening.
    pub(super) is_acknowledged: bool,
}

impl Audience {
    pub(super) fn new(caller: oneshot::Sender<Response<Relay>>) -> Self {
        Self { caller: Some(caller), share: Share::new(), is_acknowledged: false }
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
        self.share.unfollowed().await;
    }
}

impl Drop for Audience {
    fn drop(&mut self) {
        self.share.end(News::Gone);
    }
}
