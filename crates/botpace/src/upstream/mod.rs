//! The HTTP client. It changes nothing but `Host`, `Expect` and the hop-by-hop headers.

mod connections;
mod dial;
mod idle_timeout;
mod link;
mod pool;
mod proxy;
mod tcp;
mod url;

use std::sync::Arc;
use std::task::{Context, Poll};

use botpace_tower::{Origin, Relay, Replay, Undelivered};
use futures_util::future::BoxFuture;
use http::header::{self, HeaderMap};
use http::{Request, Response};
use indexmap::IndexMap;
use tower::Service;

pub(crate) use self::connections::{Connections, Reach};
pub(crate) use self::proxy::{Proxy, ProxyUrl};
pub(crate) use self::url::BaseUrl;
use crate::timed_body::TimedBody;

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
        let origin = request.extensions().get().and_then(|Origin(name)| self.origins.get(name));
        let origin = origin.ok_or_else(|| Undelivered::NotSent("its origin has no URL".into()))?;
        strip_hop_by_hop(request.headers_mut());
        let mut response = self.connections.send(origin, request.map(Relay::new)).await?;
        strip_hop_by_hop(response.headers_mut());
        Ok(response.map(|body| TimedBody::new(self.connections.timeouts.body, body)))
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

pub(crate) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    // Looking at the few that are there is quicker than looking for all that might be.
    let mut found = headers.iter().filter(|(name, _)| HOP_BY_HOP.contains(&name.as_str()));
    match (found.next(), found.next()) {
        (None, _) => return,
        (Some((name, value)), None) if name == header::CONNECTION && value == "keep-alive" => {
            headers.remove(header::CONNECTION);
            return;
        }
        _ => {}
    }
    // Beside chunks a length is void, and must not come alive once they are gone.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<_> =
        listed.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}
