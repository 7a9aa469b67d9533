//! A client's socket, with what hyper's server cannot do: it mends a request's URL, writes interim
//! responses, and holds back hyper's own refusals, which name no cause.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::StatusCode;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::request_line::{self, Checked};
use super::state::ConnectionState;

/// The largest request head. Some clients put a whole message in the query.
pub(super) const LARGEST_HEAD: usize = 128 << 10;
const INTERIM_RESPONSE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

pub(super) struct Socket {
    pub(super) stream: TcpStream,
    state: ConnectionState,
    /// The start of a request whose first line has not ended yet.
    partial_line: Vec<u8>,
    /// What hyper is given before any more is read.
    unread: Bytes,
    /// What is left to write of an interim response.
    unwritten: &'static [u8],
    /// What is wrong with the latest request line.
    pub(super) flaw: Option<&'static str>,
    /// The status of the refusal that was held back.
    pub(super) refused_with: Option<StatusCode>,
}

impl Socket {
    pub(super) fn new(stream: TcpStream, state: ConnectionState) -> Self {
        let (partial_line, unread, unwritten, flaw, refused_with) = Default::default();
        Self { stream, state, partial_line, unread, unwritten, flaw, refused_with }
    }

    /// Reads until a request's first line has ended. What is not left in `buf` is in `unread`.
    fn poll_request_line(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buf.filled().len();
        let checked = loop {
            ready!(Pin::new(&mut self.stream).poll_read(cx, buf))?;
            let new = &buf.filled()[start..];
            let is_cut_short = new.is_empty() || self.partial_line.len() > LARGEST_HEAD;
            if self.partial_line.is_empty() {
                match request_line::check(new) {
                    Checked::Incomplete if !is_cut_short => {}
                    checked => break checked,
                }
            }
            let may_end_line = new.contains(&b'\n');
            self.partial_line.extend_from_slice(new);
            buf.set_filled(start);
            if is_cut_short || may_end_line {
                match request_line::check(&self.partial_line) {
                    Checked::Incomplete if !is_cut_short => {}
                    checked => break checked,
                }
            }
        };
        (self.unread, self.flaw) = (std::mem::take(&mut self.partial_line).into(), None);
        match checked {
            Checked::Encoded(request) => {
                buf.set_filled(start);
                self.unread = request.into();
            }
            Checked::Flawed(flaw) => self.flaw = Some(flaw),
            Checked::Unchanged | Checked::Incomplete => {}
        }
        self.state.lock().is_past_request_line = true;
        Poll::Ready(Ok(()))
    }

    fn poll_interim(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unwritten.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, self.unwritten))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.unwritten.advance(written),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.unread.is_empty() {
            if !this.state.lock().expects_request_line() {
                return Pin::new(&mut this.stream).poll_read(cx, buf);
            }
            ready!(this.poll_request_line(cx, buf))?;
        }
        buf.put_slice(&this.unread.split_to(this.unread.len().min(buf.remaining())));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        // A response when no request is open is hyper's own, to a request that it could not parse.
        if !this.state.lock().is_answering
            && let Some(status) = buf.get(9..12).and_then(|it| StatusCode::from_bytes(it).ok())
        {
            this.refused_with = Some(status);
            return Poll::Ready(Ok(buf.len()));
        }
        ready!(this.poll_interim(cx))?;
        Pin::new(&mut this.stream).poll_write(cx, buf)
    }

    /// hyper calls this only when its own buffer is empty, so no response is half written.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        let mut state = this.state.lock();
        state.is_answering = state.unanswered > 0 || state.is_upgraded;
        if std::mem::take(&mut state.is_interim_due) && this.unwritten.is_empty() {
            this.unwritten = INTERIM_RESPONSE;
        }
        drop(state);
        this.poll_interim(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.refused_with {
            Some(_) => Poll::Ready(Ok(())),
            None => Pin::new(&mut self.get_mut().stream).poll_shutdown(cx),
        }
    }
}
