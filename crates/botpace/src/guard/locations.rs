//! Turns the API's internal address into the public one, in the response headers that hold URLs.

use http::header::{CONTENT_LOCATION, Entry, LINK, LOCATION};
use http::{HeaderMap, HeaderValue};

use super::forwarded::{FORWARDED_HOST, FORWARDED_PROTO};
use crate::net::upstream::BaseUrl;

/// The scheme and the host by which a caller has reached the API.
pub(super) struct PublicOrigin {
    scheme: Option<HeaderValue>,
    host: Option<HeaderValue>,
}

impl PublicOrigin {
    /// `request` must hold only the forwarded headers that can be believed.
    pub(super) fn of(request: &HeaderMap) -> Self {
        let [scheme, host] = [FORWARDED_PROTO, FORWARDED_HOST].map(|it| request.get(it).cloned());
        Self { scheme, host }
    }

    pub(super) fn rewrite(&self, response: &mut HeaderMap, upstream: &BaseUrl) {
        for name in [LOCATION, CONTENT_LOCATION, LINK] {
            if !response.contains_key(&name) {
                continue;
            }
            let is_list = name == LINK;
            let Entry::Occupied(mut values) = response.entry(name) else { continue };
            for value in values.iter_mut() {
                let Ok(text) = str::from_utf8(value.as_bytes()) else { continue };
                let public =
                    |url: &str| self.public(url, upstream).unwrap_or_else(|| url.to_owned());
                let rewritten = match is_list {
                    true => text.split('<').map(public).collect::<Vec<_>>().join("<"),
                    false => public(text),
                };
                if let Ok(rewritten) = rewritten.try_into() {
                    *value = rewritten;
                }
            }
        }
    }

    /// `None` unless the text begins with a URL on this upstream.
    fn public(&self, url: &str, upstream: &BaseUrl) -> Option<String> {
        // An API that believes `X-Forwarded-Proto` puts the public scheme before its internal host.
        let authority = ["http://", "https://", "//"].into_iter().find_map(|it| after(url, it));
        let Some(authority) = authority else {
            let path = after_whole(url, upstream.prefix()).filter(|_| url.starts_with('/'))?;
            return Some(if path.starts_with("//") { url.to_owned() } else { rooted(path) });
        };
        let (scheme, host) = (first_of(&self.scheme), first_of(&self.host));
        let path =
            after_whole(authority, upstream.host()).or_else(|| after_whole(authority, host?))?;
        let path = rooted(after_whole(path, upstream.prefix())?);
        // An API that names the public host itself knows its scheme best.
        let is_public = after_whole(authority, upstream.host()).is_none();
        let own_scheme = url.split_once("://").map(|(it, _)| it).filter(|_| is_public);
        Some(match own_scheme.or(scheme).zip(host) {
            Some((scheme, host)) => format!("{scheme}://{host}{path}"),
            None => path,
        })
    }
}

/// Of a list that several proxies have added to, the first is the caller's own.
fn first_of(list: &Option<HeaderValue>) -> Option<&str> {
    list.as_ref()?.to_str().ok()?.split(',').next().map(str::trim)
}

fn after<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(start.len())?;
    head.eq_ignore_ascii_case(start).then_some(rest)
}

/// As [`after`], but `start` must be a whole host or whole segments.
fn after_whole<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    after(text, start).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#', '>']))
}

fn rooted(path: &str) -> String {
    if path.starts_with('/') { path.to_owned() } else { format!("/{path}") }
}
