//! Tests the way to an upstream: its proxy, its name, its port and its certificate.

use std::time::Duration;

use botpace_tower::Relay;
use bytes::Bytes;
use futures_util::future::join_all;
use http::{Method, Request, StatusCode};
use indexmap::IndexMap;
use tokio::time::timeout;

use super::test_result::{Status, TestResult, advice_for};
use crate::net::upstream::{BaseUrl, Connections, ProxyUrl, causes};

const LONGEST_WAIT: Duration = Duration::from_secs(8);
const SILENCE: &str = "no answer came within 8 s";

/// Advice that holds with a proxy and without.
const ADVICE: [(&[&str], &str); 6] = [
    (
        &["proxy authorization required", "credentials not accepted", "authentication"],
        "The proxy wants a login, or another one. Its URL takes that as USER:PASSWORD@ before the host.",
    ),
    (
        &["UnknownIssuer", "CaUsedAsEndEntity", "BadSignature"],
        "If you know who issued the certificate, pass that authority's PEM file as --ca-file. If \
         the server is public, install the system's ca-certificates.",
    ),
    (&["not valid for name"], "Use a host name that the server's certificate lists."),
    (
        &["expired", "not valid yet", "Expired", "NotValidYet"],
        "Check this machine's clock, and then the dates of the server's certificate.",
    ),
    (&["corrupt message"], "That port does not speak TLS. Try http:// in place of https://."),
    (&["invalid HTTP"], "That port does not speak plain HTTP. Check it, or try https://."),
];
const ADVICE_WITHOUT_PROXY: [(&[&str], &str); 2] = [
    (&["dns error"], "Check the host's name and this machine's DNS, or set `proxy` in the config."),
    (&["refused"], "Nothing listens there. Start that server, or correct the upstream's URL."),
];
const BLOCKED: &str = "Check the upstream's URL, its server and the firewall. If this network blocks the \
                       server, set `proxy` in the config.";
const BLOCKED_AT_PROXY: &str = "Check that the proxy allows this host and port, and that its URL \
                                begins with the right one of http:// and socks5://.";

/// Tests each proxy that these URLs are reached through, and then each URL under its subject.
/// Without `may_request`, as during a freeze, it only connects.
pub(super) async fn examine(
    connections: &Connections,
    urls: &[(&str, &BaseUrl)],
    may_request: bool,
) -> Vec<TestResult> {
    let proxy_of = |url| connections.proxy_for(url).map(|proxy| (proxy.to_string(), proxy));
    let proxies: IndexMap<_, _> = urls.iter().filter_map(|(_, url)| proxy_of(url)).collect();
    let mut results = join_all(proxies.values().map(|proxy| examine_proxy(proxy))).await;
    let is_down = |url| {
        let place = proxy_of(url).and_then(|(name, _)| proxies.get_index_of(&name));
        place.is_some_and(|place| results[place].status == Status::Failed)
    };
    let tests = urls.iter().map(|&(subject, url)| {
        let is_proxy_down = is_down(url);
        async move {
            match is_proxy_down {
                true => {
                    TestResult::untested(subject, format!("the proxy to {url} must work first"))
                }
                false => examine_url(connections, subject, url, may_request).await,
            }
        }
    });
    let of_urls = join_all(tests).await;
    results.extend(of_urls);
    results
}

async fn examine_proxy(proxy: &ProxyUrl) -> TestResult {
    let cause = match timeout(LONGEST_WAIT, proxy.try_connect()).await {
        Ok(Ok(())) => return TestResult::ok("proxy", format!("{proxy} takes connections")),
        Ok(Err(error)) => causes(&*error),
        Err(_) => SILENCE.to_owned(),
    };
    let advice = "Start the proxy, or correct its address in --proxy, the config's `proxy`, or \
                  HTTPS_PROXY, HTTP_PROXY or ALL_PROXY.";
    TestResult::failed("proxy", format!("cannot reach {proxy}: {cause}"), advice)
}

async fn examine_url(
    connections: &Connections,
    subject: &str,
    url: &BaseUrl,
    may_request: bool,
) -> TestResult {
    let proxy = connections.proxy_for(url);
    let cause = match timeout(LONGEST_WAIT, probe(connections, url, may_request)).await {
        Ok(Ok(())) => {
            let way = proxy.map(|_| " through the proxy").unwrap_or_default();
            return TestResult::ok(subject, format!("{url} can be reached{way}"));
        }
        Ok(Err(cause)) => cause,
        Err(_) => SILENCE.to_owned(),
    };
    let advice = advice_for(&cause, &ADVICE).unwrap_or_else(|| match proxy {
        Some(_) => BLOCKED_AT_PROXY,
        None => advice_for(&cause, &ADVICE_WITHOUT_PROXY).unwrap_or(BLOCKED),
    });
    TestResult::failed(subject, format!("{url}: {cause}"), advice)
}

/// A TLS handshake proves that the right server is there. A plain connection may end at a proxy or
/// at some other program, so that gets a request too, with no token.
async fn probe(connections: &Connections, url: &BaseUrl, may_request: bool) -> Result<(), String> {
    if url.is_https() || !may_request {
        return connections.try_connect(url).await.map_err(|why| why.to_string());
    }
    let mut request = Request::new(Relay::from(Bytes::new()));
    *request.method_mut() = Method::HEAD;
    let response = connections.send(url, request, None, None).await;
    match response.map_err(|why| why.to_string())?.status() {
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => Err("proxy authorization required".into()),
        status if matches!(status.as_u16(), 502..=504) => Err(format!("the answer is {status}")),
        _ => Ok(()),
    }
}
