//! `--decide-only`: a proxy describes a call in headers, and gets a 200 or the refusal to pass on.

use botpace_profile::{Need, Profile};
use bytes::Bytes;
use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, HeaderName, Method, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use indexmap::IndexMap;

use super::config::GuardConfig;
use super::forwarded::FORWARDED_HOST;
use super::nginx;
use crate::net::listener::{Inbound, parse_target};

const METHOD: HeaderName = HeaderName::from_static("x-forwarded-method");
const URI: HeaderName = HeaderName::from_static("x-forwarded-uri");

/// The request's own path is the proxy's choice, and says in which form it wants the answer.
pub(super) async fn respond(config: &GuardConfig, request: Inbound) -> Response<Bytes> {
    let peer = request.body().peer().address.ip();
    if !config.proxies.trusts(peer) {
        tracing::warn!(%peer, "an address that is not in guard.trusted_proxies asked for a decision");
        let cause = "only a trusted proxy may ask this guard for a decision";
        return config.profile.error(StatusCode::FORBIDDEN, cause);
    }
    let path = request.uri().path();
    if path == nginx::REFUSAL {
        return nginx::unpack(request.headers());
    }
    let (wants_packed, wants_redirect) = (path == nginx::AUTH_REQUEST, path == nginx::WITH_BODY);
    match decide(config, request).await {
        Ok(headers) => {
            let mut response = Response::new(Bytes::new());
            *response.headers_mut() = headers;
            if wants_redirect { nginx::redirect_to_api(response) } else { response }
        }
        Err(refusal) if wants_packed => nginx::pack(&refusal),
        Err(refusal) => *refusal,
    }
}

/// Gives the headers for the call's response, or its refusal.
async fn decide(config: &GuardConfig, request: Inbound) -> Result<HeaderMap, Box<Response<Bytes>>> {
    let (mut head, mut body) = request.into_parts();
    if let Err(cause) = become_described(&mut head) {
        tracing::warn!("cannot decide on a call: {cause}");
        let mut error = config.profile.error(StatusCode::BAD_REQUEST, cause);
        config.cors.allow(head.headers.get(ORIGIN), &mut error);
        return Err(error.into());
    }
    let caller = config.proxies.identify_caller(&mut head.headers, body.peer().address.ip());
    if !config.profile.reads_body(&head) {
        // A proxy that is answered while it still sends a body may take that for a failure.
        while let Some(Ok(_)) = body.frame().await {}
    }
    let caller = config.identify(&head, caller).await?;
    let decided = config.layer.decide(head, body, caller).await;
    decided.map(|mut passed| passed.take_headers()).map_err(|refused| refused.response.into())
}

/// Turns the proxy's request into the one that it describes.
fn become_described(head: &mut Parts) -> Result<(), &'static str> {
    // A proxy that appends to a header puts its own value last.
    let last = |name| head.headers.get_all(name).iter().next_back().cloned();
    let (Some(method), Some(uri)) = (last(METHOD), last(URI)) else {
        return Err("this guard only decides, so it needs X-Forwarded-Method and X-Forwarded-Uri");
    };
    let host = last(FORWARDED_HOST);
    head.method = Method::from_bytes(method.as_bytes()).map_err(|_| "the method is not valid")?;
    head.uri = described_target(uri.as_bytes())?;
    if let Some(host) = host {
        head.headers.insert(HOST, host);
    }
    Ok(())
}

/// The API gets the target as it was written. Some take what follows a `#` for a part of it and some
/// drop that, so neither reading would be safe to count by.
pub(crate) fn described_target(target: &[u8]) -> Result<Uri, &'static str> {
    if target.contains(&b'#') {
        return Err("the URL has a `#`: write it as %23");
    }
    parse_target(target).ok_or("the URL is not valid")
}

/// A sentence on each limit that needs the body or the response, which a proxy may not show.
pub(crate) fn warnings_for_deciding(profile: &Profile) -> Vec<String> {
    let (mut in_body, mut warnings) = (IndexMap::<_, Vec<_>>::new(), Vec::new());
    for (limit, need) in profile.needs() {
        let effect = match need {
            Need::Body(key) => {
                in_body.entry(limit).or_default().push(format!("`{key}`"));
                continue;
            }
            Need::Header(_) => continue,
            Need::Status => "calls that fail count too".to_owned(),
            Need::Rejection => "calls with forged tokens spend it too".to_owned(),
            Need::Alias(key) => format!("each name of one `{key}` is counted apart"),
        };
        warnings.push(format!("limit {limit} needs the response. Without it, {effect}"));
    }
    let of_body = in_body.into_iter().map(|(limit, keys)| {
        format!(
            "limit {limit} needs the body, for {}. Without it, calls are counted as if they had \
             no such key",
            keys.join(" and ")
        )
    });
    of_body.chain(warnings).collect()
}
