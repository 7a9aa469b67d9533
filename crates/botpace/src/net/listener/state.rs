//! Where a connection stands in its requests and responses. hyper knows, but does not tell the
//! socket.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

/// Shared by a connection's socket, the bodies of its requests and responses, and its listener.
#[derive(Clone)]
pub(super) struct ConnectionState(Arc<(Peer, Mutex<State>)>);

/// The other end of a connection.
pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    /// Its IP address as text, which is written once for all the connection's calls.
    pub(crate) as_header: Option<HeaderValue>,
}

#[derive(Default)]
pub(super) struct State {
    /// Since when botpace has been waiting for the client to call, to upload or to read.
    pub(super) stalled_since: Option<Instant>,
    /// At least one request has come.
    pub(super) has_had_request: bool,
    /// A request's first line has been read, and its response has yet to begin.
    pub(super) is_past_request_line: bool,
    /// Some of a request's body has yet to be read.
    pub(super) is_uploading: bool,
    /// How many requests have come whose responses hyper does not have in full yet.
    pub(super) unanswered: usize,
    /// A request has come whose response has not all been written.
    pub(super) is_answering: bool,
    pub(super) is_upgraded: bool,
    pub(super) is_interim_due: bool,
}

/// Sends interim responses to one request.
pub(crate) struct Interim(pub(super) ConnectionState);

impl ConnectionState {
    pub(super) fn new(address: SocketAddr) -> Self {
        let peer =
            Peer { address, as_header: address.ip().to_canonical().to_string().try_into().ok() };
        let state = State { stalled_since: Some(Instant::now()), ..State::default() };
        Self(Arc::new((peer, Mutex::new(state))))
    }

    pub(super) fn peer(&self) -> &Peer {
        &self.0.0
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.1.lock()
    }

    pub(super) fn stalled_for(&self) -> Duration {
        self.lock().stalled_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    pub(super) fn begin_request(&self, has_body: bool) {
        let mut state = self.lock();
        (state.stalled_since, state.has_had_request) = (None, true);
        (state.is_past_request_line, state.is_uploading) = (true, has_body);
        (state.unanswered, state.is_answering) = (state.unanswered + 1, true);
    }

    pub(super) fn begin_response(&self, status: StatusCode) {
        let mut state = self.lock();
        state.stalled_since = Some(Instant::now());
        state.is_upgraded = status == StatusCode::SWITCHING_PROTOCOLS;
        (state.is_past_request_line, state.is_interim_due) = (false, false);
    }

    pub(super) fn end_response(&self) {
        let mut state = self.lock();
        state.unanswered = state.unanswered.saturating_sub(1);
    }
}

impl State {
    /// Whether the next bytes from the client begin a request.
    pub(super) fn expects_request_line(&self) -> bool {
        !(self.is_past_request_line || self.is_uploading || self.is_upgraded)
    }
}

impl Interim {
    /// Sends `100 Continue`. Call it from the future of
    /// [`Handler::respond`](super::Handler::respond): the socket writes it when hyper flushes,
    /// which hyper does after each poll of that future.
    pub(crate) fn send(&self) {
        self.0.lock().is_interim_due = true;
    }
}
