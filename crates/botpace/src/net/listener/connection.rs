//! HTTP on one connection.

use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use http::{Request, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Handler;
use super::bodies::{Download, Upload};
use super::socket::{LARGEST_HEAD, Socket};
use super::state::ConnectionState;
use crate::net::timed_body::TimedBody;
use crate::net::timeouts::Timeouts;

const TURN_AWAY_WITHIN: Duration = Duration::from_secs(2);
/// How long a stopping process waits for the first request of a connection that it has accepted.
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(1);
/// How long a client that has been answered early may go on sending.
const LINGER: Duration = Duration::from_secs(5);

pub(super) async fn serve_connection(
    stream: TcpStream,
    handler: impl Handler,
    timeouts: Timeouts,
    state: ConnectionState,
    stop: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    let service = service_fn(|request: Request<Incoming>| {
        let upload =
            |body| Upload::begin(TimedBody::new(Some(timeouts.body), body, ()), state.clone());
        let response = handler.clone().respond(request.map(upload));
        let state = state.clone();
        response.map(|response| Ok::<_, Infallible>(Download::begin(response, state)))
    });
    let mut http = http1::Builder::new();
    // A head and a small body are quicker to copy together than to write apart.
    http.writev(false)
        .timer(TokioTimer::new())
        .header_read_timeout(timeouts.idle)
        .max_buf_size(LARGEST_HEAD);
    let socket = TokioIo::new(Socket::new(stream, state.clone()));
    let mut connection = http.serve_connection(socket, service).with_upgrades();
    // Each connection waits on a token of its own, or every poll would take one lock.
    let stop = stop.child_token();
    let Some(ended) = stop.run_until_cancelled(&mut connection).await else {
        // hyper would close a new connection unanswered, though its request is on the way.
        let is_open = poll_fn(|context| match connection.poll_unpin(context) {
            Poll::Ready(_) => Poll::Ready(false),
            Poll::Pending if state.lock().has_had_request => Poll::Ready(true),
            Poll::Pending => Poll::Pending,
        });
        if timeout(FIRST_REQUEST_WITHIN, is_open).await == Ok(true) {
            Pin::new(&mut connection).graceful_shutdown();
            _ = connection.await;
        }
        return;
    };
    let Some(socket) = connection.into_parts().map(|parts| parts.io.into_inner()) else { return };
    let response = match ended {
        Err(error) if error.is_parse() => refusal(&socket, &error, state.peer().address),
        Ok(()) if state.lock().is_uploading => String::new(),
        _ => return,
    };
    let closed = timeout(LINGER, close_gently(socket.stream, &response));
    stop.run_until_cancelled(Box::pin(closed)).await;
}

/// Logs why a request could not be parsed. Returns a response that says so, to be written in place
/// of hyper's empty one.
fn refusal(socket: &Socket, error: &hyper::Error, peer: SocketAddr) -> String {
    static TIMES: AtomicU64 = AtomicU64::new(0);
    // Neither of these quotes the request, which may hold a token.
    let cause = socket.flaw.map_or_else(|| error.to_string(), str::to_owned);
    let times = TIMES.fetch_add(1, Ordering::Relaxed) + 1;
    if times <= 10 || times.is_power_of_two() {
        tracing::warn!(%peer, times, "cannot read a request: {cause}");
    }
    let body = format!("cannot read the request: {cause}\n");
    let response = |status: StatusCode| {
        format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\n\
             content-length: {}\r\nconnection: close\r\n\r\n{body}",
            body.len()
        )
    };
    socket.refused_with.map(response).unwrap_or_default()
}

/// Closing a socket that has unread data resets it, and a client that is still sending would then
/// lose its response. So what it sends is read and dropped until it closes.
async fn close_gently(mut stream: TcpStream, response: &str) -> std::io::Result<u64> {
    stream.write_all(response.as_bytes()).await?;
    _ = stream.shutdown().await;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
}

pub(super) async fn turn_away(stream: TcpStream, handler: impl Handler) {
    let service = service_fn(|request: Request<Incoming>| {
        std::future::ready(Ok::<_, Infallible>(
            handler.overloaded(request.uri().path()).map(Full::new),
        ))
    });
    let connection =
        http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
    _ = timeout(TURN_AWAY_WITHIN, connection).await;
}
