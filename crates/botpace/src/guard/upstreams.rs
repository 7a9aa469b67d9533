//! The API's servers. Calls go to each in turn, and past one that cannot be reached.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use botpace_tower::{Relay, Undelivered};
use http::{Request, Response};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::net::upstream::{BaseUrl, Connections, SendFailure};

/// How long a server that could not be reached is left out, before one call tries it again.
const LEFT_OUT_FOR: Duration = Duration::from_secs(5);

pub(super) struct Upstreams {
    connections: Connections,
    servers: Vec<Server>,
    turn: AtomicUsize,
}

struct Server {
    url: BaseUrl,
    /// `None` while it is up.
    left_out_until: Mutex<Option<Instant>>,
}

impl Upstreams {
    pub(super) fn new(connections: Connections, urls: &[BaseUrl]) -> Self {
        let server = |url: &BaseUrl| Server { url: url.clone(), left_out_until: None.into() };
        Self { connections, servers: urls.iter().map(server).collect(), turn: 0.into() }
    }

    /// Each server's URL, and whether the last call to it could connect.
    pub(super) fn states(&self) -> impl Iterator<Item = (&BaseUrl, bool)> {
        self.servers.iter().map(|server| (&server.url, server.is_up()))
    }

    /// Gives the response, and the server that made it. A request goes on to another server only
    /// if none of it was written, so no call is carried out twice.
    pub(super) async fn send(
        &self,
        mut request: Request<Relay>,
    ) -> Result<(Response<Relay>, &BaseUrl), Undelivered> {
        let (mut tried, mut last_failure) = (Vec::new(), None);
        while let Some(index) = self.pick(&tried) {
            let server = &self.servers[index];
            match self.connections.try_send(&server.url, request, None, None).await {
                Ok(response) => {
                    if server.left_out_until.lock().take().is_some() {
                        tracing::info!(upstream = %server.url, "the upstream is back");
                    }
                    return Ok((response, &server.url));
                }
                Err(SendFailure { why, unsent: Some(unsent) }) => {
                    if server.left_out_until.lock().replace(Instant::now() + LEFT_OUT_FOR).is_none()
                    {
                        tracing::warn!(upstream = %server.url, "the upstream is down: {why}");
                    }
                    tried.push(index);
                    (request, last_failure) = (*unsent, Some(why));
                }
                Err(SendFailure { why, unsent: None }) => return Err(why),
            }
        }
        Err(last_failure.unwrap_or_else(|| Undelivered::NotSent("there is no upstream".into())))
    }

    /// The next server that this call has not tried. Those that are left out come last.
    fn pick(&self, tried: &[usize]) -> Option<usize> {
        let count = self.servers.len();
        if count == 1 {
            return tried.is_empty().then_some(0);
        }
        let first = self.turn.fetch_add(1, Ordering::Relaxed) % count.max(1);
        let mut untried = (first..count).chain(0..first).filter(|index| !tried.contains(index));
        let picked = untried.clone().find(|index| self.servers[*index].take_turn());
        // The turns of those that were passed over must not all fall to the one after them.
        if let Some(index) = picked {
            self.turn.fetch_add((index + count - first) % count, Ordering::Relaxed);
        }
        picked.or_else(|| untried.next())
    }
}

impl Server {
    fn is_up(&self) -> bool {
        self.left_out_until.lock().is_none()
    }

    /// Whether a call may try it. While it is down, only one may in each [`LEFT_OUT_FOR`].
    fn take_turn(&self) -> bool {
        let (left_out_until, now) = (&mut *self.left_out_until.lock(), Instant::now());
        let Some(until) = left_out_until else { return true };
        let is_due = *until <= now;
        if is_due {
            *until = now + LEFT_OUT_FOR;
        }
        is_due
    }
}
