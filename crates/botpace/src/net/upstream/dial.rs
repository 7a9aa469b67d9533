//! Opens a TCP connection to an upstream: directly, or through an HTTP or SOCKS5 proxy.

use botpace_tower::BoxError;
use http::Uri;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use tower::ServiceExt;

use super::ProxyUrl;
use super::stream::UpstreamStream;
use super::tcp::Tcp;

pub(super) async fn dial(url: Uri, proxy: Option<ProxyUrl>) -> Result<UpstreamStream, BoxError> {
    Ok(UpstreamStream(match proxy {
        None => Tcp.oneshot(url).await?,
        Some(proxy) if proxy.forwards_to(&url) => Tcp.oneshot(proxy.address).await?,
        Some(proxy) if proxy.is_http() => {
            let tunnel = Tunnel::new(proxy.address.clone(), Tcp);
            proxy.authorization().into_iter().fold(tunnel, Tunnel::with_auth).oneshot(url).await?
        }
        Some(ProxyUrl { address, login }) => {
            // The proxy resolves the name: where a platform is blocked, its name often is too.
            let mut socks = SocksV5::new(address, Tcp);
            if let Some((user, password)) = login {
                socks = socks.with_auth(user, password);
            }
            socks.oneshot(url).await?
        }
    }))
}
