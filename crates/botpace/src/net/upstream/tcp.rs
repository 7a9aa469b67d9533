//! Connects to whichever of a host's addresses answers first.
//!
//! hyper-util races IPv6 against IPv4, but tries the addresses of one family in turn, so a silent
//! one uses up the whole timeout.

use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use botpace_tower::BoxError;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::sleep;
use tower::{Service, ServiceExt};

use super::url::port_of;

/// Keeps the connections of long polls alive through NAT.
const KEEPALIVE: Duration = Duration::from_secs(30);
/// How long an address has to itself before the next is tried too, as RFC 8305 advises.
const HEAD_START: Duration = Duration::from_millis(250);

type Connected = Result<TokioIo<TcpStream>, BoxError>;

#[derive(Clone, Copy)]
pub(super) struct Tcp;

impl Service<Uri> for Tcp {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Connected>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        Box::pin(async move {
            let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
            let found = lookup_host((host, port_of(&url))).await;
            connect_to_any(found.map_err(|error| format!("dns error: {error}"))?.collect()).await
        })
    }
}

async fn connect_to_any(addresses: Vec<SocketAddr>) -> Connected {
    let (mut untried, mut attempts) = (alternating(addresses), FuturesUnordered::new());
    let mut failure = BoxError::from("the host has no address");
    loop {
        attempts.extend(untried.next().map(connect));
        tokio::select! {
            attempt = attempts.next() => match attempt {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => failure = error,
                None => return Err(failure),
            },
            () = sleep(HEAD_START), if untried.len() > 0 => {}
        }
    }
}

/// The families take turns, so that a broken IPv6 route costs one head start, not one an address.
fn alternating(addresses: Vec<SocketAddr>) -> std::vec::IntoIter<SocketAddr> {
    let mut seen = [0, 0];
    let ranked = addresses.into_iter().map(|address| {
        let seen = &mut seen[usize::from(address.is_ipv6())];
        *seen += 1;
        (*seen, address)
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, address)| address).collect::<Vec<_>>().into_iter()
}

async fn connect(address: SocketAddr) -> Connected {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector.set_keepalive(Some(KEEPALIVE));
    Ok(connector.oneshot(format!("http://{address}").parse()?).await?)
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn the_second_address_is_used_when_the_first_is_silent() {
        // A listener whose queue is full drops further handshakes without a word.
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let full = socket.listen(1).unwrap();
        let (silent, mut queue) = (full.local_addr().unwrap(), Vec::new());
        while let Ok(stream) = timeout(HEAD_START, TcpStream::connect(silent)).await {
            queue.push(stream.unwrap());
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let sound = listener.local_addr().unwrap();

        let connected = timeout(Duration::from_secs(10), connect_to_any(vec![silent, sound])).await;
        assert_eq!(connected.unwrap().unwrap().inner().peer_addr().unwrap(), sound);
    }
}
