//! Which proxy leads to an upstream. No error quotes a proxy's URL, which can hold a password.
//!
//! hyper-util reads the proxy variables too, but it goes direct when it cannot parse one.

use std::fmt;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use botpace_tower::BoxError;
use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use tower::ServiceExt;

use super::tcp::Tcp;
use super::url::{BaseUrl, parse, port_of};

const SCHEMES: [&str; 4] = ["http", "socks5", "socks5h", "socks"];

/// What lies between botpace and its upstreams.
pub(crate) enum Proxy {
    None,
    /// As `HTTPS_PROXY`, `ALL_PROXY`, `NO_PROXY` and the like say.
    FromVariables,
    Url(ProxyUrl),
}

/// It prints without its user name and password.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct ProxyUrl {
    /// The scheme, host and port.
    pub(super) address: Uri,
    /// The user name and the password, decoded.
    pub(super) login: Option<(String, String)>,
}

impl Proxy {
    pub(super) fn to(&self, upstream: &BaseUrl) -> Result<Option<ProxyUrl>> {
        match self {
            Self::None => Ok(None),
            Self::Url(url) => Ok(Some(url.clone())),
            Self::FromVariables => from_variables(upstream),
        }
    }
}

fn from_variables(upstream: &BaseUrl) -> Result<Option<ProxyUrl>> {
    if variable("NO_PROXY").is_some_and(|(_, list)| is_listed(&upstream.0, &list)) {
        return Ok(None);
    }
    let own = if upstream.is_https() { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let Some((name, url)) = variable(own).or_else(|| variable("ALL_PROXY")) else {
        return Ok(None);
    };
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    url.try_into().map(Some).map_err(|why| anyhow!("the proxy in {name} cannot be used: {why}"))
}

/// The name and the value of a variable that is set, in upper or else in lower case.
fn variable(name: &str) -> Option<(String, String)> {
    [name.to_owned(), name.to_lowercase()].into_iter().find_map(|name| {
        let value = std::env::var_os(&name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some((name, value))
    })
}

/// Whether `NO_PROXY` has this URL's host. hyper-util matches names and networks, but knows no port,
/// and no `*` for an IP address.
fn is_listed(url: &Uri, list: &str) -> bool {
    let port = format!(":{}", port_of(url));
    let entries = list.split([',', ' ']).map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    let entries: Vec<_> = entries.map(|entry| entry.trim_matches(['[', ']'])).collect();
    let matcher = Matcher::builder().all("http://proxy").no(entries.join(",")).build();
    entries.contains(&"*") || matcher.intercept(url).is_none()
}

impl ProxyUrl {
    /// Makes a connection to the proxy itself, and sends nothing.
    pub(crate) async fn try_connect(&self) -> Result<(), BoxError> {
        Tcp.oneshot(self.address.clone()).await.map(drop)
    }

    pub(super) fn is_http(&self) -> bool {
        self.address.scheme_str() == Some("http")
    }

    /// HTTP proxies forward plain requests themselves, and often tunnel to port 443 only.
    pub(super) fn forwards_to(&self, upstream: &Uri) -> bool {
        self.is_http() && upstream.scheme_str() == Some("http")
    }

    pub(super) fn authorization(&self) -> Option<HeaderValue> {
        let (user, password) = self.login.as_ref()?;
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        let mut header = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
        header.set_sensitive(true);
        Some(header)
    }
}

impl TryFrom<String> for ProxyUrl {
    type Error = String;

    /// People paste a password as it is, so everything before the last `@` is the login.
    fn try_from(text: String) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let (login, server) = rest.rsplit_once('@').map_or((None, rest), |(a, b)| (Some(a), b));
        let scheme = scheme.to_ascii_lowercase();
        if !SCHEMES.contains(&&*scheme) {
            return Err("the URL must begin with http:// or socks5://".to_owned());
        }
        let server = server.split(['/', '?', '#']).next().unwrap_or_default();
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        Ok(Self {
            address: parse(&format!("{scheme}://{server}"), &SCHEMES)?,
            login: login.map(|(user, password)| (decoded(user), decoded(password))),
        })
    }
}

impl fmt::Display for ProxyUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
