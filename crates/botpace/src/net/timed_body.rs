use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use botpace_tower::BoxError;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Sleep, sleep};

/// A body that fails when its next piece takes too long.
///
/// tower-http has one, but it hides the body's length, by which a huge upload is refused at once.
pub(crate) struct TimedBody<Held = ()> {
    body: Incoming,
    /// `None` waits for ever.
    timeout: Option<Duration>,
    waiting: Option<Pin<Box<Sleep>>>,
    /// What must live as long as the body.
    _guard: Held,
}

impl<Held> TimedBody<Held> {
    pub(crate) fn new(timeout: Option<Duration>, body: Incoming, guard: Held) -> Self {
        Self { body, timeout, waiting: None, _guard: guard }
    }
}

impl<Held: Unpin> Body for TimedBody<Held> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.waiting = None;
            return Poll::Ready(frame.map(|frame| Ok(frame?)));
        }
        let Some(timeout) = self.timeout else { return Poll::Pending };
        ready!(self.waiting.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(cx));
        Poll::Ready(Some(Err(format!("nothing came for {timeout:?}").into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
