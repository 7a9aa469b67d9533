//! The HTTP client behind `Pace`. It changes nothing but the host and the hop-by-hop headers.

mod connections;
mod dial;
mod url;

use std::error::Error;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botpace_tower::{Origin, Replay, Undelivered};
use futures_util::future::BoxFuture;
use http::header::{self, HeaderMap};
use http::{Request, Response, Version};
use http_body::Body;
use indexmap::IndexMap;
use tower::Service;

pub(crate) use self::connections::{Connections, Reach};
pub(crate) use self::url::{BaseUrl, ProxyUrl};
use crate::timed_body::TimedBody;

/// An upload is given time as if it went this slowly, in bytes a second.
const SLOWEST_UPLOAD: u64 = 50_000;

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// One platform's servers.
#[derive(Clone)]
pub(crate) struct Upstream(Arc<Servers>);

struct Servers {
    connections: Connections,
    origins: IndexMap<String, BaseUrl>,
}

type Sent = Result<Response<TimedBody>, Undelivered>;

impl Upstream {
    pub(crate) fn new(connections: Connections, origins: IndexMap<String, BaseUrl>) -> Self {
        Self(Arc::new(Servers { connections, origins }))
    }
}

impl Servers {
    async fn send(&self, mut request: Request<Replay>) -> Sent {
        let Connections { client, timeouts, .. } = &self.connections;
        self.address(&mut request)?;
        let upload = Duration::from_secs(request.body().size_hint().lower() / SLOWEST_UPLOAD);
        let patience = timeouts.response.saturating_add(upload);
        match tokio::time::timeout(patience, client.request(request)).await {
            Ok(Ok(mut response)) => {
                strip_hop_by_hop(response.headers_mut());
                *response.version_mut() = Version::HTTP_11;
                Ok(response.map(|body| TimedBody::new(timeouts.body, body)))
            }
            Ok(Err(error)) if error.is_connect() => {
                Err(Undelivered::NotSent(format!("cannot reach the upstream: {}", causes(&error))))
            }
            Ok(Err(error)) => Err(Undelivered::Unknown(causes(&error))),
            Err(_) => Err(Undelivered::Unknown(format!("no response came within {patience:?}"))),
        }
    }

    fn address(&self, request: &mut Request<Replay>) -> Result<(), Undelivered> {
        let origin = request.extensions().get().and_then(|Origin(name)| self.origins.get(name));
        let origin = origin.ok_or_else(|| Undelivered::NotSent("its origin has no URL".into()))?;
        let url =
            origin.join(request.uri()).map_err(|error| Undelivered::NotSent(error.to_string()))?;

        let headers = request.headers_mut();
        strip_hop_by_hop(headers);
        headers.remove(header::HOST);
        // The whole body is here already, so the expectation has been met.
        headers.remove(header::EXPECT);
        if let Some(credentials) = self.connections.dialer.credentials_for(&url) {
            headers.insert(header::PROXY_AUTHORIZATION, credentials);
        }
        *request.uri_mut() = url;
        *request.version_mut() = Version::HTTP_11;
        Ok(())
    }
}

impl Service<Request<Replay>> for Upstream {
    type Response = Response<TimedBody>;
    type Error = Undelivered;
    type Future = BoxFuture<'static, Sent>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Undelivered>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Replay>) -> Self::Future {
        let servers = self.0.clone();
        Box::pin(async move { servers.send(request).await })
    }
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<_> =
        listed.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// hyper's errors never quote the URL, and so never the token.
fn causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    if causes.is_empty() { error.to_string() } else { causes.join(": ") }
}
