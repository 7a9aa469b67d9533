//! The HTTP client. It changes nothing but `Host`, `Expect` and the hop-by-hop headers.

mod connections;
mod dial;
mod idle_timeout;
mod pool;
mod proxy;
mod stream;
mod tcp;
mod url;

use std::sync::Arc;

use botpace_tower::{Relay, Replay, Transport, Undelivered, WriteCheck};
use http::header::{self, HeaderMap};
use http::{Request, Response};
use indexmap::IndexMap;

pub(crate) use self::connections::{Connections, SendFailure, UpstreamSettings, causes};
pub(crate) use self::proxy::{Proxy, ProxyUrl};
pub(crate) use self::url::BaseUrl;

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

impl Upstream {
    pub(crate) fn new(connections: Connections, origins: IndexMap<String, BaseUrl>) -> Self {
        Self(Arc::new(Servers { connections, origins }))
    }
}

impl Transport for Upstream {
    async fn send(
        &mut self,
        mut request: Request<Replay>,
        origin: &str,
        check: WriteCheck,
    ) -> Result<Response<Relay>, Undelivered> {
        let Servers { connections, origins } = &*self.0;
        let url = origins.get(origin);
        let url = url.ok_or_else(|| Undelivered::NotSent("its origin has no URL".into()))?;
        strip_hop_by_hop(request.headers_mut());
        let (request, body_timeout) = (request.map(Relay::new), Some(connections.timeouts.body));
        let mut response = connections.send(url, request, Some(check), body_timeout).await?;
        strip_hop_by_hop(response.headers_mut());
        Ok(response)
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
