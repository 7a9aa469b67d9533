//! HTTP on one connection.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use http::Request;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::stall::Stall;
use super::{Peer, Site};
use crate::config::Timeouts;
use crate::timed_body::TimedBody;

/// The largest request head. Some clients put a whole message in the query.
const LARGEST_HEAD: usize = 128 << 10;
const TURN_AWAY_WITHIN: Duration = Duration::from_secs(2);

pub(super) async fn converse(
    stream: TcpStream,
    peer: Peer,
    site: impl Site,
    timeouts: Timeouts,
    stall: Stall,
    stop: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer);
        let request = request.map(|body| stall.upload(TimedBody::new(timeouts.body, body)));
        let (response, stall) = (site.clone().respond(request), stall.clone());
        async { Ok::<_, Infallible>(response.await.map(|body| stall.download(body))) }
    });
    let mut http = http1::Builder::new();
    // A head and a small body are quicker to copy together than to write apart.
    http.writev(false)
        .timer(TokioTimer::new())
        .header_read_timeout(timeouts.idle)
        .max_buf_size(LARGEST_HEAD);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
    // Each connection waits on a token of its own, or every poll would take one lock.
    if stop.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

pub(super) async fn turn_away(stream: TcpStream, site: impl Site) {
    let service = service_fn(|request: Request<Incoming>| {
        std::future::ready(Ok::<_, Infallible>(
            site.overloaded(request.uri().path()).map(Full::new),
        ))
    });
    let connection =
        http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
    _ = timeout(TURN_AWAY_WITHIN, connection).await;
}
