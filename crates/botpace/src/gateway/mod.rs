//! What bots connect to: it reads the URL's prefix, and hands the call to a `Pace`.

mod routing;
mod url;

use std::sync::{Arc, Once};
use std::time::Duration;

use arc_swap::ArcSwap;
use botpace_profile::Profile;
use botpace_tower::{Pace, Relay, refused};
use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use hyper::ext::ReasonPhrase;
use tower::ServiceExt;

pub(crate) use self::routing::Routing;
pub(crate) use self::url::{UrlOption, can_name_platform};
use crate::listener::{Inbound, Site};
use crate::upstream::Upstream;

#[derive(Clone)]
pub(crate) struct Gateway {
    routing: Arc<ArcSwap<Routing>>,
}

impl Gateway {
    pub(crate) fn new(routing: Routing) -> Self {
        Self { routing: Arc::new(ArcSwap::from_pointee(routing)) }
    }

    /// Calls under way finish by the old routing.
    pub(crate) fn replace(&self, routing: Routing) {
        self.routing.store(Arc::new(routing));
    }

    /// The request as its platform is to see it, and the service that will pace it.
    fn route(&self, request: Inbound) -> Result<(Pace<Upstream>, Inbound), Box<Response<Bytes>>> {
        let routing = self.routing.load();
        let (mut head, body) = request.into_parts();
        let (platform, path) = routing.platform(head.uri.path());
        if head.uri.authority().is_some() {
            return Err(not_a_proxy(platform.profile()).into());
        }
        let bad_request = |cause: String| platform.profile().error(StatusCode::BAD_REQUEST, &cause);
        let (url_options, path) = url::split_options(path).map_err(bad_request)?;
        head.uri = with_path(&head.uri, path).map_err(|error| bad_request(error.to_string()))?;

        let way = platform.way_for(&head);
        let mut options = way.options;
        url_options.into_iter().for_each(|option| option.apply(&mut options));
        head.extensions.insert(options);
        Ok((way.pace.clone(), Request::from_parts(head, body)))
    }
}

impl Site for Gateway {
    type Body = Relay;

    async fn respond(self, request: Inbound) -> Response<Relay> {
        match self.route(request) {
            Ok((pace, request)) => {
                let Ok(response) = pace.oneshot(request).await;
                response
            }
            Err(response) => refused(*response),
        }
    }

    fn overloaded(&self, path: &str) -> Response<Bytes> {
        let mut response = self.routing.load().platform(path).0.profile().refusal(Duration::ZERO);
        response.headers_mut().entry(RETRY_AFTER).or_insert(1.into());
        response.headers_mut().insert("botpace-outcome", HeaderValue::from_static("refused"));
        response.headers_mut().insert("botpace-held-by", HeaderValue::from_static("connections"));
        response
    }
}

fn with_path(uri: &Uri, path: &str) -> Result<Uri, http::uri::InvalidUri> {
    let path = if path.is_empty() { "/" } else { path };
    match uri.query() {
        _ if path == uri.path() => Ok(uri.clone()),
        Some(query) => format!("{path}?{query}").try_into(),
        None => path.try_into(),
    }
}

fn not_a_proxy(profile: &Profile) -> Response<Bytes> {
    const ADVICE: &str = "botpace is not a proxy. Remove the bot's proxy setting, and set its base \
                          URL (also called API URL or API root) to botpace's address instead";
    static LOGGED: Once = Once::new();
    LOGGED.call_once(|| tracing::warn!("{ADVICE}"));

    let mut response = profile.error(StatusCode::BAD_REQUEST, ADVICE);
    // After a failed CONNECT, clients show the status line and never the body.
    response.extensions_mut().insert(ReasonPhrase::from_static(ADVICE.as_bytes()));
    response
}
