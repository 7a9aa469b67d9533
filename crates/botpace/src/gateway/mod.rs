//! What bots connect to: it reads the URL's prefix, and hands the call to a `Pace` or to the
//! outbox.

mod alerts;
mod keep_waiting;
mod queue;
mod routing;
pub(crate) mod shared_outbox;
mod state;
mod token_check;
mod url;

use std::sync::{Arc, Once};
use std::time::Duration;

use botpace_profile::Profile;
use botpace_tower::{Relay, refused};
use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use hyper::ext::ReasonPhrase;

use self::routing::BotRoute;
pub(crate) use self::routing::{Routes, Routing};
pub(crate) use self::state::{DeliveryMode, Gateway};
pub(crate) use self::token_check::{TokenAnswer, TokenQuestion};
use self::url::CallOptions;
use crate::net::listener::{Handler, Inbound};

impl Routes {
    /// The request as its platform is to see it, and how it is to get there.
    fn route(
        &self,
        request: Inbound,
    ) -> Result<(Arc<BotRoute>, CallOptions, Inbound), Box<Response<Bytes>>> {
        let routing = self.current();
        let (mut head, body) = request.into_parts();
        let (platform, path) = routing.platform(head.uri.path());
        if head.uri.authority().is_some() {
            return Err(not_a_proxy(platform.profile()).into());
        }
        let bad_request = |cause: String| platform.profile().error(StatusCode::BAD_REQUEST, &cause);
        let (url_options, path) = url::split_options(path).map_err(bad_request)?;
        head.uri = with_path(&head.uri, path).map_err(|error| bad_request(error.to_string()))?;

        let route = routing.route_for(platform, &head)?;
        let choices = url_options.into_iter().fold(route.choices, CallOptions::with);
        if let Some(cause) = choices.objection() {
            return Err(bad_request(cause.to_owned()).into());
        }
        Ok((route.clone(), choices, Request::from_parts(head, body)))
    }
}

impl Handler for Gateway {
    type Body = Relay;

    async fn respond(self, request: Inbound) -> Response<Relay> {
        if alerts::is_webhook(&self.routes, request.uri().path()) {
            return Box::pin(alerts::respond(&self, request)).await;
        }
        let (route, choices, request) = match self.routes.route(request) {
            Ok(routed) => routed,
            Err(response) => return refused(*response),
        };
        let respond = |request| async {
            if choices.queue {
                return Box::pin(queue::respond(self.outbox(), &route, choices, request)).await;
            }
            route.pace.respond(request, choices.options).await
        };
        if route.interim_responses {
            keep_waiting::during(request, respond).await
        } else {
            respond(request).await
        }
    }

    fn overloaded(&self, path: &str) -> Response<Bytes> {
        let mut response = self.routes.current().platform(path).0.profile().refusal(Duration::ZERO);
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
