//! The bodies of a connection's requests and responses. They tell the connection how far they are.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use botpace_tower::BoxError;
use bytes::Bytes;
use http::Response;
use http_body::{Body, Frame, SizeHint};
use tokio::time::Instant;

use super::state::{ConnectionState, Interim, Peer};
use crate::net::timed_body::TimedBody;

/// An upload counts as stalled for as long as it lags behind 10 kB a second, so that a client
/// cannot hold its connection by sending a trickle.
const TIME_PER_BYTE: Duration = Duration::from_micros(100);

/// A request's body.
pub(crate) struct Upload {
    body: TimedBody,
    state: ConnectionState,
    next_due: Option<Instant>,
}

/// A response's body.
pub(super) struct Download<B> {
    body: B,
    state: ConnectionState,
}

impl Upload {
    /// A request has come, with this body.
    pub(super) fn begin(body: TimedBody, state: ConnectionState) -> Self {
        state.begin_request(!body.is_end_stream());
        Self { body, state, next_due: None }
    }

    pub(crate) fn peer(&self) -> &Peer {
        self.state.peer()
    }

    pub(crate) fn interim(&self) -> Interim {
        Interim(self.state.clone())
    }
}

impl<B> Download<B> {
    /// This response is going out.
    pub(super) fn begin(response: Response<B>, state: ConnectionState) -> Response<Self> {
        state.begin_response(response.status());
        response.map(|body| Self { body, state })
    }
}

impl<B> Drop for Download<B> {
    fn drop(&mut self) {
        self.state.end_response();
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let polled = Pin::new(&mut self.body).poll_frame(cx);
        let now = Instant::now();
        let due = self.next_due.get_or_insert(now);
        if let Poll::Ready(Some(Ok(frame))) = &polled {
            let bytes = frame.data_ref().map_or(0, Bytes::len).try_into().unwrap_or(u32::MAX);
            *due = now.min(*due + TIME_PER_BYTE * bytes);
        }
        let mut state = self.state.lock();
        state.is_uploading &= !(matches!(polled, Poll::Ready(None))
            || polled.is_ready() && self.body.is_end_stream());
        state.stalled_since = self.next_due.filter(|_| polled.is_pending());
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<B: Body + Unpin> Body for Download<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(cx);
        self.state.lock().stalled_since = polled.is_ready().then(Instant::now);
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
