//! Accepts HTTP connections, within a cap and with timeouts.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use botpace_tower::BoxError;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body::Body;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Timeouts;
use crate::timed_body::TimedBody;

/// A broadcast opens its connections all at once.
const BACKLOG: u32 = 4096;
/// The largest request head. Some clients put a whole message in the query.
const LARGEST_HEAD: usize = 128 << 10;
/// Connections over the cap are told so, this many at a time and briefly. Others are just closed.
const MOST_TURNED_AWAY: usize = 256;
const TURN_AWAY_WITHIN: Duration = Duration::from_secs(2);

/// Where to listen, as people write it: `127.0.0.1:8480` or `localhost:8480`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Address(pub(crate) SocketAddr);

impl Address {
    pub(crate) fn loopback(port: u16) -> Self {
        Self((Ipv4Addr::LOCALHOST, port).into())
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        found
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a host and a port, such as 127.0.0.1:8480"))
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

pub(crate) type Inbound = Request<TimedBody>;

/// The other end of the connection, in each request's extensions.
#[derive(Clone, Copy)]
pub(crate) struct Peer(pub(crate) SocketAddr);

/// What a listener serves.
pub(crate) trait Site: Clone + Send + Sync + 'static {
    type Body: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static;

    /// The future is dropped if the client hangs up.
    fn respond(self, request: Inbound) -> impl Future<Output = Response<Self::Body>> + Send;

    /// The answer when there are too many connections.
    fn overloaded(&self, _path: &str) -> Response<Bytes> {
        let mut response = Response::new(Bytes::from_static(b"too many connections\n"));
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        response
    }
}

pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
    pub(crate) turned_away: Arc<AtomicU64>,
}

impl Listener {
    pub(crate) fn bind(Address(address): Address) -> Result<Self> {
        let bind = || -> io::Result<Self> {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            Ok(Self { address: socket.local_addr()?, socket, turned_away: Arc::default() })
        };
        // Each waiting call holds a connection, and the usual soft limit is only 1024 files.
        _ = rlimit::increase_nofile_limit(u64::MAX);
        bind().with_context(|| format!("cannot listen on {address}"))
    }

    pub(crate) fn announce(&self, name: &str) {
        _ = writeln!(io::stdout(), "{name} listening on http://{}", self.address);
    }

    /// Serves until `stop`, and then until the responses under way have been written.
    pub(crate) async fn serve(
        self,
        site: impl Site,
        cap: usize,
        timeouts: Timeouts,
        stop: CancellationToken,
    ) {
        let (served, refused) = (TaskTracker::new(), TaskTracker::new());
        while let Some(accepted) = stop.run_until_cancelled(self.socket.accept()).await {
            match accepted {
                Ok((stream, peer)) if served.len() < cap => {
                    served.spawn(converse(
                        stream,
                        Peer(peer),
                        site.clone(),
                        timeouts,
                        stop.clone(),
                    ));
                }
                Ok((stream, _)) => {
                    self.turned_away.fetch_add(1, Ordering::Relaxed);
                    if refused.len() < MOST_TURNED_AWAY {
                        refused.spawn(turn_away(stream, site.clone()));
                    }
                }
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
        drop(self.socket);
        served.close();
        served.wait().await;
    }
}

async fn converse(
    stream: TcpStream,
    peer: Peer,
    site: impl Site,
    timeouts: Timeouts,
    stop: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer);
        let response =
            site.clone().respond(request.map(|body| TimedBody::new(timeouts.body, body)));
        async { Ok::<_, Infallible>(response.await) }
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

async fn turn_away(stream: TcpStream, site: impl Site) {
    let service = service_fn(|request: Request<Incoming>| {
        std::future::ready(Ok::<_, Infallible>(
            site.overloaded(request.uri().path()).map(Full::new),
        ))
    });
    let connection =
        http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
    _ = timeout(TURN_AWAY_WITHIN, connection).await;
}

impl Site for axum::Router {
    type Body = axum::body::Body;

    async fn respond(self, request: Inbound) -> Response<Self::Body> {
        let Ok(response) = tower::ServiceExt::oneshot(self, request).await;
        response
    }
}
