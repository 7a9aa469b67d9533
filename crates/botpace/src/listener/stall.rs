//! How long a connection has been waiting for its client: to call, to upload or to read.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botpace_tower::BoxError;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::timed_body::TimedBody;

/// An upload is stalled by as much as it is behind 10 kB a second, so a trickle gains nothing.
const TIME_PER_BYTE: Duration = Duration::from_micros(100);

/// When the wait began. There is none while the client is waiting for botpace.
#[derive(Clone)]
pub(super) struct Stall(Arc<Mutex<Option<Instant>>>);

/// A request's body.
pub(crate) struct Upload {
    body: TimedBody,
    stall: Stall,
    next_due: Option<Instant>,
}

/// A response's body.
pub(super) struct Download<B> {
    body: B,
    stall: Stall,
}

impl Stall {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(Instant::now()))))
    }

    pub(super) fn length(&self) -> Duration {
        self.0.lock().map(|since| since.elapsed()).unwrap_or_default()
    }

    /// A request has come, with this body.
    pub(super) fn upload(&self, body: TimedBody) -> Upload {
        self.set(None);
        Upload { body, stall: self.clone(), next_due: None }
    }

    /// A response is going out, with this body.
    pub(super) fn download<B>(self, body: B) -> Download<B> {
        self.set(Some(Instant::now()));
        Download { body, stall: self }
    }

    fn set(&self, since: Option<Instant>) {
        *self.0.lock() = since;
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
        self.stall.set(self.next_due.filter(|_| polled.is_pending()));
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
        self.stall.set(polled.is_ready().then(Instant::now));
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
