//! How long one server keeps an idle connection open.
//!
//! A request that crosses the server's close on the wire gets no answer, and nobody can tell
//! whether it was carried out. So a connection is used again only well within a time that the
//! server has announced, or has been seen to keep one for.

use std::time::Duration;

use http::HeaderValue;
use tokio::time::Instant;

/// Routers forget a connection without closing it, so one that looks open is not trusted for
/// longer.
pub(super) const LONGEST_IDLE: Duration = Duration::from_secs(30);
/// No common server closes sooner: gunicorn's two seconds are the shortest default.
const ALWAYS_SAFE: Duration = Duration::from_secs(1);
/// The server's close has to travel here, and the request there.
const MARGIN: Duration = Duration::from_secs(1);
const FAILURE_REMEMBERED: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(super) struct IdleTimeout {
    /// From the latest `Keep-Alive: timeout=…`.
    announced: Option<Duration>,
    longest_seen_open: Duration,
    /// How long a connection had been idle when it failed under a request, and when that was.
    failure: Option<(Duration, Instant)>,
}

impl IdleTimeout {
    /// Whether a connection that has been idle for this long may carry a request.
    pub(super) fn allows(&self, idle_for: Duration, now: Instant) -> bool {
        let usual = match self.announced {
            Some(timeout) => timeout.saturating_sub(MARGIN).max(timeout / 2),
            None => self.longest_seen_open.saturating_sub(MARGIN).max(ALWAYS_SAFE),
        };
        let failure = self.failure.filter(|(_, at)| now < *at + FAILURE_REMEMBERED);
        idle_for < usual.min(failure.map_or(LONGEST_IDLE, |(idle_for, _)| idle_for / 2))
    }

    pub(super) fn read_keep_alive(&mut self, header: &HeaderValue) {
        let parameters = header.to_str().unwrap_or_default().split(',');
        let mut pairs = parameters.filter_map(|parameter| parameter.split_once('='));
        let timeout = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("timeout"));
        self.announced =
            timeout.and_then(|(_, it)| it.trim().parse().ok()).map(Duration::from_secs);
    }

    pub(super) fn seen_open(&mut self, idle_for: Duration) {
        self.longest_seen_open = self.longest_seen_open.max(idle_for);
    }

    pub(super) fn failed(&mut self, idle_for: Duration, now: Instant) {
        // A connection that fails sooner than this did not fail for being idle.
        if idle_for >= ALWAYS_SAFE / 2 {
            self.failure = Some((idle_for, now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn longest_allowed_ms(timeout: &IdleTimeout, now: Instant) -> u64 {
        (1..)
            .map(|it| it * 100)
            .find(|ms| !timeout.allows(Duration::from_millis(*ms), now))
            .unwrap()
    }

    #[test]
    fn a_connection_is_used_only_well_within_what_the_server_has_shown() {
        let (mut timeout, now) = (IdleTimeout::default(), Instant::now());
        assert_eq!(longest_allowed_ms(&timeout, now), 1_000);
        timeout.seen_open(Duration::from_secs(5));
        assert_eq!(longest_allowed_ms(&timeout, now), 4_000);
        timeout.seen_open(Duration::from_secs(55));
        assert_eq!(longest_allowed_ms(&timeout, now), 30_000);

        timeout.failed(Duration::from_secs(20), now);
        assert_eq!(longest_allowed_ms(&timeout, now), 10_000);
        assert_eq!(longest_allowed_ms(&timeout, now + FAILURE_REMEMBERED), 30_000);

        timeout.read_keep_alive(&HeaderValue::from_static("max=100, Timeout=5"));
        assert_eq!(longest_allowed_ms(&timeout, now), 4_000);
        timeout.read_keep_alive(&HeaderValue::from_static("timeout=1"));
        assert_eq!(longest_allowed_ms(&timeout, now), 500);
    }
}
