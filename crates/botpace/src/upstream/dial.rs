//! Opens a TCP connection to an upstream: directly, or through an HTTP or SOCKS5 proxy.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botpace_tower::BoxError;
use futures_util::future::BoxFuture;
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower::{Service, ServiceExt};

use super::ProxyUrl;

/// Keeps the connections of long polls alive through NAT.
const KEEPALIVE: Duration = Duration::from_secs(30);
const SOCKS_PORT: u16 = 1080;

pub(super) type Link = TokioIo<TcpStream>;

/// What lies between botpace and its upstreams.
pub(crate) enum Proxy {
    None,
    /// As `HTTPS_PROXY`, `ALL_PROXY`, `NO_PROXY` and the like say.
    FromVariables,
    Url(ProxyUrl),
}

#[derive(Clone)]
pub(super) struct Dialer {
    tcp: HttpConnector,
    proxies: Arc<Matcher>,
}

impl Dialer {
    pub(super) fn new(proxy: &Proxy) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        let proxies = match proxy {
            Proxy::None => Matcher::builder().build(),
            Proxy::FromVariables => Matcher::from_env(),
            Proxy::Url(url) => Matcher::builder().all(&url.0).build(),
        };
        Self { tcp, proxies: Arc::new(proxies) }
    }

    pub(super) fn proxy_for(&self, url: &Uri) -> Option<Intercept> {
        self.proxies.intercept(url)
    }

    async fn dial(self, url: Uri) -> Result<Link, BoxError> {
        let Some(proxy) = self.proxy_for(&url) else {
            return Ok(self.tcp.oneshot(url).await?);
        };
        let address = proxy.uri().clone();
        Ok(if forwards(&proxy, &url) {
            self.tcp.oneshot(address).await?
        } else if address.scheme_str() == Some("http") {
            let tunnel = Tunnel::new(address, self.tcp);
            proxy
                .basic_auth()
                .cloned()
                .into_iter()
                .fold(tunnel, Tunnel::with_auth)
                .oneshot(url)
                .await?
        } else {
            let (host, port) =
                (address.host().unwrap_or_default(), address.port_u16().unwrap_or(SOCKS_PORT));
            // The proxy resolves the name: where a platform is blocked, its name often is too.
            let mut socks = SocksV5::new(format!("socks5://{host}:{port}").parse()?, self.tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            socks.oneshot(url).await?
        })
    }
}

/// HTTP proxies forward plain requests themselves, and often tunnel to port 443 only.
pub(super) fn forwards(proxy: &Intercept, url: &Uri) -> bool {
    proxy.uri().scheme_str() == Some("http") && url.scheme_str() == Some("http")
}

impl Service<Uri> for Dialer {
    type Response = Link;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Link, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        Box::pin(self.clone().dial(url))
    }
}
