//! The URLs of upstreams. Errors do not quote them: they can hold a password or a token.

use std::fmt;

use http::Uri;
use schemars::JsonSchema;
use serde::Deserialize;

const SOCKS_PORT: u16 = 1080;

/// Where a platform's calls go: a scheme, a host and perhaps a path prefix.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct BaseUrl(pub(super) Uri);

impl BaseUrl {
    /// As in a `Host` header, with no port where that is the usual one.
    pub(crate) fn host(&self) -> &str {
        let usual_port = if self.is_https() { ":443" } else { ":80" };
        let authority = self.0.authority().map_or("", |it| it.as_str());
        authority.strip_suffix(usual_port).unwrap_or(authority)
    }

    /// What comes before each call's path, with no slash at its end.
    pub(crate) fn prefix(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    pub(crate) fn is_https(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = parse(&text, &["http", "https"])?;
        if url.query().is_some() || url.authority().is_some_and(|it| it.as_str().contains('@')) {
            return Err("an upstream URL may have a path, but no query and no user name".into());
        }
        Ok(Self(url))
    }
}

/// The URL's port, or its scheme's usual one.
pub(super) fn port_of(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(match url.scheme_str() {
        Some("http") => 80,
        Some("https") => 443,
        _ => SOCKS_PORT,
    })
}

pub(super) fn parse(text: &str, schemes: &[&str]) -> Result<Uri, String> {
    let url: Uri = text.trim().parse().map_err(|error| format!("this is not a URL: {error}"))?;
    if !url.scheme_str().is_some_and(|scheme| schemes.contains(&scheme)) {
        return Err(format!("the URL must begin with {}://", schemes.join(":// or ")));
    }
    let host_and_port = url.authority().and_then(|it| it.as_str().rsplit('@').next());
    if url.host().is_none_or(str::is_empty) || url.port().is_none() && host_and_port != url.host() {
        return Err("the URL's host or port is not valid".into());
    }
    Ok(url)
}
