//! Who may use the admin API.
//!
//! Loopback alone is no protection: any page in the operator's browser can send requests there,
//! and can read the answers if it makes its own name resolve to 127.0.0.1.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_SECURITY_POLICY, HOST, ORIGIN, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};
use http::uri::Authority;
use http::{HeaderValue, StatusCode};

use super::responses::failure;

/// These paths need no token: they reveal nothing, and a health check seldom has one.
const PROBES: [&str; 2] = ["/healthz", "/readyz"];
/// The dashboard runs only its own files, and no other page can frame it. A `blob:` is a picture
/// or a video that the operator has chosen.
const POLICY: &str = "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

#[derive(Clone, Copy)]
pub(crate) struct Access {
    on_loopback: bool,
    /// Hashes compare in constant time.
    token: Option<blake3::Hash>,
}

impl Access {
    pub(crate) fn new(address: SocketAddr, token: Option<&str>) -> Self {
        let token = token.map(|token| blake3::hash(token.as_bytes()));
        Self { on_loopback: address.ip().is_loopback(), token }
    }

    /// A browser cannot open a page with a bearer token, so the token is a password too.
    fn is_opened_by(&self, authorization: &str) -> bool {
        let given = authorization.split_once(' ').and_then(|(scheme, rest)| {
            match &*scheme.to_lowercase() {
                "bearer" => Some(rest.trim().to_owned()),
                "basic" => {
                    let pair = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
                    Some(pair.split_once(':')?.1.to_owned())
                }
                _ => None,
            }
        });
        given.is_some_and(|token| Some(blake3::hash(token.as_bytes())) == self.token)
    }
}

pub(super) async fn check(State(access): State<Access>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = move |name| Some(headers.get(name)?.to_str().unwrap_or_default());
    let host = header(HOST).unwrap_or_default();
    let has_token = header(AUTHORIZATION).is_some_and(|value| access.is_opened_by(value));

    if header(ORIGIN)
        .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, it)| it != host))
    {
        return failure(StatusCode::FORBIDDEN, "another website may not use the admin API");
    }
    if access.on_loopback && !has_token && !names_loopback(host) {
        return failure(StatusCode::FORBIDDEN, "the Host must be localhost or a loopback address");
    }
    if access.token.is_some() && !has_token && !PROBES.contains(&request.uri().path()) {
        let mut response = match header(ACCEPT).is_some_and(|it| it.contains("text/html")) {
            true => {
                (StatusCode::UNAUTHORIZED, Html(include_str!("wrong-token.html"))).into_response()
            }
            false => failure(
                StatusCode::UNAUTHORIZED,
                "the admin token is missing or wrong. A changed one takes a restart",
            ),
        };
        for challenge in ["Bearer", r#"Basic realm="botpace", charset="UTF-8""#] {
            response.headers_mut().append(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
        return response;
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
