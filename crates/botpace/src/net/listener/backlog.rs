//! The connections that have waited in an inherited socket's queue, as during a restart.
//!
//! Their requests have all arrived already. Were each given a task at once, those tasks would run
//! in any order, and so would a chat's messages.

use std::io;
use std::net::{SocketAddr, TcpListener};

use futures_util::FutureExt;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::task::yield_now;

use super::open_connections::OpenConnections;
use super::state::ConnectionState;

/// How many connections may wait to be accepted. A broadcast opens its own all at once.
pub(super) const LENGTH: u32 = 4096;
/// hyper hands a request's head and its body to the handler in separate polls. This many take a
/// small request to its place in the scheduler.
const POLLS: usize = 8;

/// Starts each waiting connection before it accepts the next, until none is left.
pub(super) async fn admit_in_order<F>(
    socket: TcpListener,
    open: &mut OpenConnections,
    serve: impl Fn(TcpStream, ConnectionState) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    for _ in 0..LENGTH {
        if !open.has_room() {
            return;
        }
        let Ok(accepted) = accept(&socket).await else { return };
        let Some((stream, peer)) = accepted else { continue };
        let state = ConnectionState::new(peer);
        let mut connection = Box::pin(serve(stream, state.clone()));
        if !ends_at_once(&mut connection).await {
            open.admit(state, connection);
        }
    }
}

/// Fails once the queue is empty. It gives `None` for a caller that has hung up: that one may try
/// again, so its first try must not be sent.
async fn accept(socket: &TcpListener) -> io::Result<Option<(TcpStream, SocketAddr)>> {
    // tokio's own socket could not tell an empty queue from one that it has not looked at yet.
    let (stream, peer) = socket.accept()?;
    stream.set_nonblocking(true)?;
    let has_written = stream.peek(&mut [0]).is_ok();
    let stream = TcpStream::from_std(stream)?;
    let has_hung_up = has_written && stream.ready(Interest::READABLE).await?.is_read_closed();
    Ok((!has_hung_up).then_some((stream, peer)))
}

async fn ends_at_once(connection: &mut (impl Future<Output = ()> + Unpin)) -> bool {
    for _ in 0..POLLS {
        if connection.now_or_never().is_some() {
            return true;
        }
        yield_now().await;
    }
    false
}
