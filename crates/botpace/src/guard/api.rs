//! The owner's API, behind the guard. Responses, event streams and WebSockets pass as they are.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botpace_profile::Profile;
use botpace_tower::{Cors, NeverSent, Relay, Undelivered};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use http::header::{CONNECTION, CONTENT_TYPE, ORIGIN, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyStream, StreamBody};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::Service;

use super::locations::PublicOrigin;
use super::upstreams::Upstreams;
use crate::net::upstream::strip_hop_by_hop;

/// The WebSockets and event streams, which outlive their requests and a reload.
#[derive(Clone)]
pub(crate) struct Streams {
    /// The listener stops counting a connection once it is upgraded.
    websockets: Arc<Semaphore>,
    tunnels: TaskTracker,
    stopping: CancellationToken,
}

impl Streams {
    pub(crate) fn new(most_websockets: usize, stopping: CancellationToken) -> Self {
        let most_websockets = most_websockets.min(Semaphore::MAX_PERMITS);
        let tunnels = TaskTracker::new();
        Self { websockets: Semaphore::new(most_websockets).into(), tunnels, stopping }
    }

    pub(super) async fn websockets_ended(&self) {
        self.tunnels.close();
        self.tunnels.wait().await;
    }
}

#[derive(Clone)]
pub(super) struct Api(Arc<Server>);

struct Server {
    upstreams: Arc<Upstreams>,
    profile: Arc<Profile>,
    cors: Cors,
    streams: Streams,
}

impl Api {
    pub(super) fn new(
        upstreams: Arc<Upstreams>,
        profile: Arc<Profile>,
        cors: Cors,
        streams: Streams,
    ) -> Self {
        Self(Arc::new(Server { upstreams, profile, cors, streams }))
    }
}

impl Service<Request<Relay>> for Api {
    type Response = Response<Relay>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Relay>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Relay>) -> Self::Future {
        let server = self.0.clone();
        Box::pin(async move {
            let origin = request.headers().get(ORIGIN).cloned();
            Ok(server.forward(request).await.unwrap_or_else(|mut own| {
                server.cors.allow(origin.as_ref(), &mut own);
                own.map(Relay::from)
            }))
        })
    }
}

impl Server {
    async fn forward(
        &self,
        mut request: Request<Relay>,
    ) -> Result<Response<Relay>, Response<Bytes>> {
        let wants_websocket = request.headers().contains_key(UPGRADE);
        let websocket = match request.extensions_mut().remove::<OnUpgrade>() {
            Some(client) if wants_websocket => {
                let place = self.streams.websockets.clone().try_acquire_owned();
                Some((client, place.map_err(|_| self.profile.refusal(Duration::ZERO))?))
            }
            _ => None,
        };
        let public = PublicOrigin::of(request.headers());
        let sent = self.upstreams.send(request).await;
        let (mut response, upstream) = sent.map_err(|why| self.undelivered(&why))?;
        strip_hop_by_hop(response.headers_mut());
        public.rewrite(response.headers_mut(), upstream);
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let unasked =
                || self.undelivered(&Undelivered::Unknown("it switched protocols".into()));
            let (client, place) = websocket.ok_or_else(unasked)?;
            self.streams.tunnels.spawn(tunnel(client, hyper::upgrade::on(&mut response), place));
            ask_for_websocket(response.headers_mut());
        }
        let content_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        if content_type.is_some_and(|it| it.starts_with(b"text/event-stream")) {
            return Ok(response.map(|body| self.until_stopping(body)));
        }
        Ok(response)
    }

    /// An event stream has no end for a shutdown to wait for, and its client will come back.
    fn until_stopping(&self, body: Relay) -> Relay {
        let stopping = self.streams.stopping.clone().cancelled_owned();
        Relay::new(StreamBody::new(BodyStream::new(body).take_until(stopping)))
    }

    /// The cause goes to the log alone: the caller is a stranger.
    fn undelivered(&self, why: &Undelivered) -> Response<Bytes> {
        tracing::warn!("{why}");
        api_failure(&self.profile, why)
    }
}

/// The response to a call while the API is down or silent.
pub(super) fn api_failure(profile: &Profile, why: &Undelivered) -> Response<Bytes> {
    match why {
        Undelivered::NotSent(_) => {
            let mut response = profile.error(StatusCode::BAD_GATEWAY, "the API is down");
            response.extensions_mut().insert(NeverSent);
            response
        }
        _ => profile.error(StatusCode::GATEWAY_TIMEOUT, "the API did not answer"),
    }
}

/// Any other upgrade, such as to HTTP/2, would carry calls past the limits.
pub(super) fn strip_all_but_websocket(head: &mut Parts) {
    let upgrade = head.headers.get(UPGRADE).map(HeaderValue::as_bytes);
    let is_websocket = head.method == Method::GET
        && upgrade.is_some_and(|it| it.eq_ignore_ascii_case(b"websocket"));
    strip_hop_by_hop(&mut head.headers);
    if is_websocket {
        ask_for_websocket(&mut head.headers);
    }
}

fn ask_for_websocket(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

async fn tunnel(client: OnUpgrade, api: OnUpgrade, _place: OwnedSemaphorePermit) {
    if let Ok((client, api)) = tokio::try_join!(client, api) {
        _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(api)).await;
    }
}
