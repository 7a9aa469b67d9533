//! The idle connections to one server.
//!
//! hyper-util has a pool, but finding a connection in it took longer than pacing the call.

use std::sync::{Arc, Weak};
use std::time::Duration;

use botpace_tower::Relay;
use hyper::client::conn::http1::SendRequest;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// Shorter than servers keep a connection. One that they close under a request leaves it in doubt.
const KEEP_IDLE: Duration = Duration::from_secs(30);

pub(super) type Connection = SendRequest<Relay>;

#[derive(Default)]
pub(super) struct Pool(Arc<Mutex<Idle>>);

#[derive(Default)]
struct Idle {
    /// The one that came back last is last.
    connections: Vec<(Connection, Instant)>,
    is_tended: bool,
}

impl Pool {
    pub(super) fn take(&self) -> Option<Connection> {
        let idle = &mut self.0.lock().connections;
        let is_sound =
            |(it, since): &(Connection, Instant)| it.is_ready() && since.elapsed() < KEEP_IDLE;
        std::iter::from_fn(|| idle.pop()).find(is_sound).map(|(connection, _)| connection)
    }

    /// Takes a connection back, once its exchange is over.
    pub(super) fn give_back(&self, mut connection: Connection) {
        if connection.is_ready() {
            return self.keep(connection);
        }
        let pool = Self(self.0.clone());
        tokio::spawn(async move {
            if connection.ready().await.is_ok() {
                pool.keep(connection);
            }
        });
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
        sleep(KEEP_IDLE).await;
        let Some(idle) = idle.upgrade() else { return };
        let mut idle = idle.lock();
        idle.connections.retain(|(_, since)| since.elapsed() < KEEP_IDLE);
        if idle.connections.is_empty() {
            idle.is_tended = false;
            return;
        }
    }
}
