//! Tests the way to an upstream: its proxy, its name, its port and its certificate.

use std::time::Duration;

use botpace_tower::Relay;
use bytes::Bytes;
use futures_util::future::join_all;
use http::{Method, Request, StatusCode};
use indexmap::IndexMap;
use tokio::time::timeout;

use super::finding::{Finding, Status, advice_for};
use crate::net::upstream::{BaseUrl, Connections, ProxyUrl, causes};

const LONGEST_WAIT: Duration = Duration::from_secs(8);
const SILENCE: &str = "no answer came within 8 s";

/// Advice that holds with a proxy and without.
const ADVICE: [(&[&str], &str); 6] = [
    (
        &["proxy authorization required", "credentials not accepted", "authentication"],
        "Put the proxy's user name and password in its URL, as in http://USER:PASSWORD@HOST:PORT.",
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
    (&["dns error"], "Check the host's name and this machine's DNS, or pass --proxy."),
    (&["refused"], "Nothing listens there. Start that server, or correct the upstream's URL."),
];
const BLOCKED: &str = "Check the upstream's URL and the firewall. If this network blocks the \
                       server, pass --proxy.";
const BLOCKED_AT_PROXY: &str = "Check that the proxy allows this host and port, and that its URL \
                                begins with the right one of http:// and socks5://.";

/// Tests each proxy that these URLs are reached through, and then each URL under its subject.
pub(super) async fn examine(connections: &Connections, urls: &[(&str, &BaseUrl)]) -> Vec<Finding> {
    let proxy_of = |url| connections.proxy_for(url).map(|proxy| (proxy.to_string(), proxy));
    let proxies: IndexMap<_, _> = urls.iter().filter_map(|(_, url)| proxy_of(url)).collect();
    let mut findings = join_all(proxies.values().map(|proxy| examine_proxy(proxy))).await;
    let is_down = |url| {
        let place = proxy_of(url).and_then(|(name, _)| proxies.get_index_of(&name));
        place.is_some_and(|place| findings[place].status == Status::Failed)
    };
    let tests = urls.iter().map(|&(subject, url)| {
        let is_proxy_down = is_down(url);
        async move {
            match is_proxy_down {
                true => Finding::untested(subject, format!("{url} is behind that proxy")),
                false => examine_url(connections, subject, url).await,
            }
        }
    });
    let of_urls = join_all(tests).await;
    findings.extend(of_urls);
    findings
}

async fn examine_proxy(proxy: &ProxyUrl) -> Finding {
    let cause = match timeout(LONGEST_WAIT, proxy.try_connect()).await {
        Ok(Ok(())) => return Finding::ok("proxy", format!("{proxy} takes connections")),
        Ok(Err(error)) => causes(&*error),
        Err(_) => SILENCE.to_owned(),
    };
    let advice = "Start the proxy, or correct its address in --proxy, the config's `proxy`, or \
                  HTTPS_PROXY, HTTP_PROXY or ALL_PROXY.";
    Finding::failed("proxy", format!("cannot reach {proxy}: {cause}"), advice)
}

async fn examine_url(connections: &Connections, subject: &str, url: &BaseUrl) -> Finding {
    let proxy = connections.proxy_for(url);
    let cause = match timeout(LONGEST_WAIT, probe(connections, url)).await {
        Ok(Ok(())) => {
            let way = proxy.map(|_| " through the proxy").unwrap_or_default();
            return Finding::ok(subject, format!("{url} can be reached{way}"));
        }
        Ok(Err(cause)) => cause,
        Err(_) => SILENCE.to_owned(),
    };
    let advice = advice_for(&cause, &ADVICE).unwrap_or_else(|| match proxy {
        Some(_) => BLOCKED_AT_PROXY,
        None => advice_for(&cause, &ADVICE_WITHOUT_PROXY).unwrap_or(BLOCKED),
    });
    Finding::failed(subject, format!("{url}: {cause}"), advice)
}

/// TLS shows who is there with no request, which could fall into a pause that the platform has
/// announced. Without TLS only an answer shows that the server, and not just a proxy, is there.
async fn probe(connections: &Connections, url: &BaseUrl) -> Result<(), String> {
    if url.is_https() {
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
