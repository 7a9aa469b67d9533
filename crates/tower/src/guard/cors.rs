//! Lets a page on another origin read what a guard says.

use std::sync::Arc;

use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS,
    CONTENT_TYPE, ORIGIN, VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue, Response};

/// The origins whose pages may read a guard's own responses, such as a 429. By default, all.
///
/// Who may read the API's responses is still for the API to say.
#[derive(Clone, Debug, Default)]
pub struct Cors {
    origins: Option<Arc<[String]>>,
}

impl Cors {
    /// Allows only these origins, each written as a browser sends it: `https://app.example`.
    pub fn only(origins: impl IntoIterator<Item = String>) -> Self {
        Self { origins: Some(origins.into_iter().collect()) }
    }

    /// Lets the page read one of the guard's own responses, and all its headers. `origin` is the
    /// request's `Origin`.
    pub fn allow<B>(&self, origin: Option<&HeaderValue>, response: &mut Response<B>) {
        let is_allowed = |origin: &&HeaderValue| {
            let is_same = |it: &String| it.as_bytes().eq_ignore_ascii_case(origin.as_bytes());
            self.origins.as_ref().is_none_or(|origins| origins.iter().any(is_same))
        };
        let headers = response.headers_mut();
        // A profile may give these headers itself.
        if headers.contains_key(ACCESS_CONTROL_ALLOW_ORIGIN) {
            return;
        }
        let Some(origin) = origin.filter(is_allowed) else { return };
        if let Some(names) = exposed(headers) {
            headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, names);
        }
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        headers.insert(ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        headers.append(VARY, ORIGIN.into());
    }

    /// As [`Cors::allow`], where the request is not at hand. That works only if all origins are
    /// allowed, and only for a page that sends no cookies.
    pub fn allow_unknown<B>(&self, response: &mut Response<B>) {
        if self.origins.is_none() {
            self.allow(Some(&HeaderValue::from_static("*")), response);
        }
    }
}

/// Adds a guard's headers to the API's response. A page that may read the response sees them too.
pub(super) fn add_exposed(own: HeaderMap, response: &mut HeaderMap) {
    if let Some(names) = exposed(&own)
        && response.contains_key(ACCESS_CONTROL_ALLOW_ORIGIN)
    {
        response.append(ACCESS_CONTROL_EXPOSE_HEADERS, names);
    }
    response.extend(own);
}

/// A `*` would not do, since it means nothing to a page that sends cookies.
fn exposed(headers: &HeaderMap) -> Option<HeaderValue> {
    let names = headers.keys().filter(|name| *name != CONTENT_TYPE).map(HeaderName::as_str);
    let names = names.collect::<Vec<_>>().join(", ");
    (!names.is_empty()).then(|| names.try_into().ok())?
}
