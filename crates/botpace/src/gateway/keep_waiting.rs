//! Keeps a client from timing out while its call is held.
//!
//! Many HTTP clients time out on silence, not on total time, and skip interim responses. So a
//! `100 Continue` now and then keeps them waiting. Others, such as Node's `fetch`, fail on one, so
//! only clients that are known to take them get any.

use std::time::Duration;

use botpace_tower::KeptWaiting;
use http::header::{ACCEPT_ENCODING, CONNECTION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Version};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::net::listener::{Inbound, Interim};

/// Well under the shortest default timeout, which is httpx's 5 s.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1_500);
/// Well under the 30 s of the libraries that are built on `http.client`.
const LONGEST_INTERVAL: Duration = Duration::from_secs(12);
/// Recent versions of Python's `http.client` fail on the hundredth interim response.
const MOST_FOR_HTTP_CLIENT: u32 = 95;
/// After its hold, a call still has to reach the platform and be answered.
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);
const PROXY_HEADERS: [&str; 6] =
    ["via", "forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

/// The HTTP clients that are known to skip interim responses.
#[derive(Clone, Copy)]
enum Client {
    Httpx,
    /// Python's `http.client`, under urllib and requests.
    HttpClient,
}

/// Runs `respond`. If the request's client can be kept waiting, it is, and its call is marked so.
pub(super) async fn during<F: Future>(
    mut request: Inbound,
    respond: impl FnOnce(Inbound) -> F,
) -> F::Output {
    let is_direct = || request.version() == Version::HTTP_11 && !is_proxied(request.headers());
    let Some(client) = Client::of(request.headers()).filter(|_| is_direct()) else {
        return respond(request).await;
    };
    let (interim, (start, hold)) = (request.body().interim(), watch::channel(None));
    request.extensions_mut().insert(KeptWaiting::new(move |hold| _ = start.send(Some(hold))));
    tokio::select! {
        biased;
        response = respond(request) => response,
        never = Box::pin(client.keep_waiting(interim, hold)) => match never {},
    }
}

impl Client {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let agent = headers.get(USER_AGENT)?.to_str().ok()?;
        let is_from = |names: [&str; 2]| names.iter().any(|name| agent.starts_with(name));
        // Slack's SDK has one name for its urllib client and its aiohttp one, whose timeout is
        // total.
        let is_slack_on_urllib = || {
            agent.starts_with("Python/")
                && agent.contains(" slackclient/")
                && headers.get(ACCEPT_ENCODING) == Some(&HeaderValue::from_static("identity"))
        };
        if is_from(["python-telegram-bot", "python-httpx/"]) {
            Some(Self::Httpx)
        } else if is_from(["python-requests/", "Python-urllib/"]) || is_slack_on_urllib() {
            Some(Self::HttpClient)
        } else {
            None
        }
    }

    async fn keep_waiting(
        self,
        interim: Interim,
        mut hold: watch::Receiver<Option<Duration>>,
    ) -> std::convert::Infallible {
        let hold = hold.wait_for(Option::is_some).await.ok().and_then(|hold| *hold);
        if let Some(hold) = hold {
            let (most, interval) = self.schedule(hold);
            for _ in 0..most {
                sleep(interval).await;
                interim.send();
            }
        }
        std::future::pending().await
    }

    /// How many interim responses it may get, and the interval that makes them last.
    fn schedule(self, hold: Duration) -> (u32, Duration) {
        let most = match self {
            Self::Httpx => u32::MAX,
            Self::HttpClient => MOST_FOR_HTTP_CLIENT,
        };
        let interval = hold.saturating_add(TIME_TO_ANSWER) / most;
        (most, interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL))
    }
}

/// A proxy in between may swallow interim responses, or take one for the answer. A bare nginx adds
/// no header to show itself. But it drops the client's `Connection`, or writes its own ahead of the
/// client's headers, while each known client sends `Connection` after `Accept-Encoding`.
fn is_proxied(headers: &HeaderMap) -> bool {
    let mut after_encoding = headers.keys().skip_while(|name| **name != ACCEPT_ENCODING);
    !after_encoding.any(|name| *name == CONNECTION)
        || PROXY_HEADERS.iter().any(|name| headers.contains_key(*name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fewer_than_a_hundred_interim_responses_outlast_the_default_hold() {
        let hold = Duration::from_secs(5 * 60);
        let (most, interval) = Client::HttpClient.schedule(hold);
        assert!(most < 99 && interval * most > hold && interval < Duration::from_secs(5));
    }
}
