//! The idle connections to one server.
//!
//! hyper-util has a pool, but finding a connection in it took longer than pacing the call.

use std::sync::{Arc, Weak};
use std::time::Duration;

use botpace_tower::Relay;
use http::HeaderMap;
use hyper::client::conn::http1::SendRequest;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::idle_timeout::{IdleTimeout, LONGEST_IDLE};

/// An idle connection stays open after it is too old to be used, to find out whether the server
/// keeps connections for `LONGEST_IDLE`.
const CLOSE_AFTER: Duration = LONGEST_IDLE.saturating_mul(2);

pub(super) type Connection = SendRequest<Relay>;

#[derive(Clone, Default)]
pub(super) struct Pool(Arc<Mutex<Idle>>);

/// A connection whose response is being read. It goes back to its pool when that is dropped, by
/// which time it is nearly always ready, and needs no task to wait for that.
pub(super) struct InUse(Option<(Connection, Pool)>);

impl Drop for InUse {
    fn drop(&mut self) {
        if let Some((connection, pool)) = self.0.take().filter(|_| Handle::try_current().is_ok()) {
            pool.give_back(connection);
        }
    }
}

#[derive(Default)]
struct Idle {
    /// The one that came back last is last.
    connections: Vec<(Connection, Instant)>,
    timeout: IdleTimeout,
    is_tended: bool,
}

impl Pool {
    /// A connection that the server is not about to close, and how long it has been idle.
    pub(super) fn take(&self) -> Option<(Connection, Duration)> {
        let (Idle { connections, timeout, .. }, now) = (&mut *self.0.lock(), Instant::now());
        while connections.pop_if(|(connection, _)| !connection.is_ready()).is_some() {}
        let idle_for = now - connections.last()?.1;
        if !timeout.allows(idle_for, now) {
            connections.retain(|(connection, _)| connection.is_ready());
            timeout.seen_open(now - connections.first()?.1);
        }
        if timeout.allows(idle_for, now) {
            return connections.pop().map(|(connection, _)| (connection, idle_for));
        }
        // The oldest stays, to show how long the server keeps it.
        connections.truncate(1);
        None
    }

    /// A response with these headers has begun on a connection.
    pub(super) fn in_use(&self, connection: Connection, response: &HeaderMap) -> InUse {
        if let Some(keep_alive) = response.get("keep-alive") {
            self.0.lock().timeout.read_keep_alive(keep_alive);
        }
        InUse(Some((connection, self.clone())))
    }

    pub(super) fn give_back(self, mut connection: Connection) {
        if connection.is_ready() {
            return self.keep(connection);
        }
        tokio::spawn(async move {
            if connection.ready().await.is_ok() {
                self.keep(connection);
            }
        });
    }

    /// A connection that had been idle for this long failed under a request.
    pub(super) fn failed(&self, idle_for: Duration) {
        self.0.lock().timeout.failed(idle_for, Instant::now());
    }

    fn keep(&self, connection: Connection) {
        let mut idle = self.0.lock();
        idle.connections.push((connection, Instant::now()));
        if !std::mem::replace(&mut idle.is_tended, true) {
            tokio::spawn(tend(Arc::downgrade(&self.0)));
        }
    }
}

/// Closes what has been idle too long, for as long as anything is idle.
async fn tend(idle: Weak<Mutex<Idle>>) {
    loop {
        sleep(LONGEST_IDLE).await;
        let Some(idle) = idle.upgrade() else { return };
        let mut idle = idle.lock();
        idle.connections.retain(|(_, since)| since.elapsed() < CLOSE_AFTER);
        if idle.connections.is_empty() {
            idle.is_tended = false;
            return;
        }
    }
}
