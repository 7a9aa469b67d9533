use std::io::{self, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use botpace_core::CallId;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::task::{JoinHandle, spawn_blocking};

use super::Spool;
use super::disk::Reader;

const CHUNK: u64 = 64 << 10;

/// The body of one attempt: the caller's bytes, exactly.
///
/// A client drops it when it has written it, which is the moment that round trips are timed from.
pub struct Replay {
    spool: Spool,
    offset: u64,
    reading: Option<JoinHandle<io::Result<Bytes>>>,
    on_written: Option<(Arc<dyn WriteListener>, CallId)>,
}

/// Is told when a call's body has been written.
pub(crate) trait WriteListener: Send + Sync {
    fn written(&self, call: CallId);
}

impl Replay {
    pub(crate) fn new(spool: Spool, on_written: Option<(Arc<dyn WriteListener>, CallId)>) -> Self {
        Self { spool, offset: 0, reading: None, on_written }
    }

    fn left(&self) -> u64 {
        self.spool.len() - self.offset
    }
}

impl Body for Replay {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        let left = this.left();
        let chunk = match &this.spool {
            _ if left == 0 => return Poll::Ready(None),
            Spool::Memory(bytes) => bytes.clone(),
            Spool::Disk(stored) => {
                let reading = this.reading.get_or_insert_with(|| {
                    let mut reader = Reader::at(stored.clone(), this.offset);
                    spawn_blocking(move || {
                        let mut chunk = vec![0; left.min(CHUNK) as usize];
                        reader.read_exact(&mut chunk).map(|()| chunk.into())
                    })
                });
                let read = ready!(Pin::new(reading).poll(cx));
                this.reading = None;
                read.map_err(io::Error::from)??
            }
        };
        this.offset += chunk.len() as u64;
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.left() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left())
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        if self.left() == 0
            && let Some((listener, call)) = &self.on_written
        {
            listener.written(*call);
        }
    }
}

impl std::fmt::Debug for Replay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Replay").field("left", &self.left()).finish_non_exhaustive()
    }
}
