use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, StreamBody};

use crate::{BoxError, Replay};

/// Room for a full page of events.
const LONGEST_PEEK: usize = 4 << 20;

/// A body that is streamed on unchanged, or one of botpace's own.
#[derive(Debug)]
pub struct Relay {
    seen: Bytes,
    rest: Option<Either<Replay, UnsyncBoxBody<Bytes, BoxError>>>,
}

impl Relay {
    /// Streams this body.
    pub fn new(body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> Self {
        // A body passes several layers. Only the first boxes it, and none boxes a spooled one.
        let mut body = Some(body);
        let any: &mut dyn Any = &mut body;
        if let Some(relay) = any.downcast_mut().and_then(Option::take) {
            return relay;
        } else if let Some(replay) = any.downcast_mut().and_then(Option::take) {
            return Self { seen: Bytes::new(), rest: Some(Either::Left(replay)) };
        }
        let rest = body.map(|body| Either::Right(body.map_err(Into::into).boxed_unsync()));
        Self { seen: Bytes::new(), rest }
    }

    /// Reads the start of the body. The caller still gets all of it, and any error in its place.
    pub(crate) async fn peek(&mut self) -> Bytes {
        while let Some(rest) = self.rest.as_mut().filter(|_| self.seen.len() < LONGEST_PEEK) {
            match rest.frame().await.map(|frame| frame.map(Frame::into_data)) {
                Some(Ok(Ok(data))) if self.seen.is_empty() => self.seen = data,
                Some(Ok(Ok(data))) => {
                    let mut seen = BytesMut::from(std::mem::take(&mut self.seen));
                    seen.extend_from_slice(&data);
                    self.seen = seen.freeze();
                }
                Some(Err(error)) => {
                    let error = StreamBody::new(futures_util::stream::iter([Err(error)]));
                    self.rest = Some(Either::Right(error.boxed_unsync()));
                    break;
                }
                Some(Ok(Err(_))) | None => self.rest = None,
            }
            self.rest.take_if(|rest| rest.is_end_stream());
        }
        self.seen.clone()
    }

    /// Whether [`peek`](Self::peek) has stopped at an error.
    pub(crate) fn broke_off(&self) -> bool {
        self.rest.is_some() && self.seen.len() < LONGEST_PEEK
    }

    /// A copy of the whole body, unless it is very long or breaks off.
    pub(crate) async fn whole(&mut self) -> Option<Bytes> {
        let seen = self.peek().await;
        self.rest.is_none().then(|| Bytes::copy_from_slice(&seen))
    }
}

impl From<Bytes> for Relay {
    fn from(bytes: Bytes) -> Self {
        Self { seen: bytes, rest: None }
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if !self.seen.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.seen)))));
        }
        self.rest.as_mut().map_or(Poll::Ready(None), |rest| Pin::new(rest).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.seen.is_empty() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        rest.map_or_else(SizeHint::new, |rest| SizeHint::with_exact(self.seen.len() as u64 + rest))
    }
}
