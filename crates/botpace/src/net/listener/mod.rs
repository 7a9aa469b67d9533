//! Accepts HTTP connections, within a cap and with timeouts.

mod address;
mod backlog;
mod bodies;
mod connection;
mod handler;
mod open_connections;
mod request_line;
mod socket;
mod state;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use listenfd::ListenFd;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::address::Address;
use self::connection::{serve_connection, turn_away};
pub(crate) use self::handler::{Handler, Inbound};
use self::open_connections::OpenConnections;
pub(crate) use self::request_line::parse_target;
use self::state::ConnectionState;
pub(crate) use self::state::{Interim, Peer};
use super::timeouts::Timeouts;

/// Connections over the cap are told so, this many at a time and briefly. Others are just closed.
const MOST_TURNED_AWAY: usize = 64;
/// The files that are left for those, for databases and for the other listener.
const SPARE_FILES: usize = 128;

pub(crate) struct Listener {
    socket: TcpListener,
    /// The same socket, if callers may have connected to it before this process started.
    inherited: Option<std::net::TcpListener>,
    pub(crate) address: SocketAddr,
    pub(crate) turned_away: Arc<AtomicU64>,
}

impl Listener {
    pub(crate) fn bind(Address(address): Address) -> Result<Self> {
        let bind = || -> io::Result<Self> {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            Self::new(socket.listen(backlog::LENGTH)?)
        };
        bind().with_context(|| format!("cannot listen on {address}"))
    }

    /// The socket that systemd has passed to this process, if any. systemd keeps it open during a
    /// restart, so callers wait in its queue and are not refused.
    pub(crate) fn inherited() -> Result<Option<Self>> {
        let mut passed = ListenFd::from_env();
        ensure!(
            passed.len() <= 1,
            "systemd passed {} sockets, and botpace takes one: to change the address in \
             botpace.socket, put an empty `ListenStream=` before the new one",
            passed.len()
        );
        let adopt = |socket: std::net::TcpListener| {
            socket.set_nonblocking(true)?;
            Ok(Self {
                inherited: Some(socket.try_clone()?),
                ..Self::new(TcpListener::from_std(socket)?)?
            })
        };
        let listener = passed.take_tcp_listener(0).and_then(|socket| socket.map(adopt).transpose());
        listener.context("cannot use the socket that systemd passed")
    }

    fn new(socket: TcpListener) -> io::Result<Self> {
        let address = socket.local_addr()?;
        Ok(Self { socket, inherited: None, address, turned_away: Arc::default() })
    }

    pub(crate) fn announce(&self, name: &str) {
        _ = writeln!(io::stdout(), "{name} listening on http://{}", self.address);
    }

    /// Serves for as long as the process runs.
    pub(crate) fn spawn(self, handler: impl Handler, cap: usize, timeouts: Timeouts) {
        tokio::spawn(self.serve(handler, cap, timeouts, CancellationToken::new()));
    }

    /// Serves until `stop`, and then until the responses under way have been written.
    pub(crate) async fn serve(
        self,
        handler: impl Handler,
        cap: usize,
        timeouts: Timeouts,
        stop: CancellationToken,
    ) {
        let (most, files) = (within_file_limit(cap), file_limit());
        if most < cap {
            tracing::warn!(
                "{files} open files allow {most} connections, not {cap}: raise `ulimit -Hn`"
            );
        }
        let (mut open, refused) = (OpenConnections::new(most), TaskTracker::new());
        let serve = |stream, state| {
            serve_connection(stream, handler.clone(), timeouts, state, stop.clone())
        };
        if let Some(socket) = self.inherited {
            backlog::admit_in_order(socket, &mut open, serve).await;
        }
        loop {
            let accepted = tokio::select! {
                () = stop.cancelled() => break,
                () = open.close_stalled(), if open.is_nearly_full() => continue,
                accepted = self.socket.accept() => accepted,
            };
            match accepted {
                Ok((stream, peer)) if open.has_room() => {
                    let state = ConnectionState::new(peer);
                    open.admit(state.clone(), serve(stream, state));
                }
                Ok((stream, _)) => {
                    self.turned_away.fetch_add(1, Ordering::Relaxed);
                    if refused.len() < MOST_TURNED_AWAY {
                        refused.spawn(turn_away(stream, handler.clone()));
                    }
                }
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection");
                    tokio::join!(open.close_stalled(), sleep(Duration::from_secs(1)));
                }
            }
        }
        drop(self.socket);
        open.wait().await;
        handler.upgrades_ended().await;
    }
}

/// Each connection may need a second file, for the upstream. Without one it could only fail.
pub(crate) fn within_file_limit(cap: usize) -> usize {
    cap.min(file_limit().saturating_sub(SPARE_FILES) / 2).max(1)
}

/// Raises the limit on open files as far as it goes: the usual soft limit is only 1024.
fn file_limit() -> usize {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    usize::try_from(files).unwrap_or(usize::MAX)
}
