//! What the handlers share to read their requests.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, MatchedPath, Query, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use botpace_profile::no_such;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::responses::failure;

/// For a route that takes no parameter. One that was ignored would pass for a filter that works.
pub(super) type NoQuery = Query<NoParameters>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoParameters {}

/// A JSON body, whatever type it claims, with a mistake in it named by its key.
pub(super) struct JsonBody<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for JsonBody<T> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let body = Bytes::from_request(request, state).await.map_err(|why| why.to_string());
        let parsed = body.and_then(|body| parse_json(&body));
        parsed.map(Self).map_err(|cause| failure(StatusCode::BAD_REQUEST, &cause))
    }
}

pub(super) fn parse_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json)).map_err(
        |why| {
            let (text, is_of_value) = (why.to_string(), why.inner().is_data());
            // A value is found by its key. A text in the wrong place is not quoted, since it may be a token.
            let text =
                text.rsplit_once(" at line ").filter(|_| is_of_value).map_or(&*text, |it| it.0);
            match text.split_once("invalid type: string \"").zip(text.rsplit_once("\", ")) {
                Some(((key, _), (_, expected))) => format!("{key}{expected}, not a text"),
                None => text.to_owned(),
            }
        },
    )
}

/// Refuses a query parameter that a route's OpenAPI description does not list. These routes read
/// their queries into several types, none of which can tell what the others take.
pub(super) async fn refuse_undescribed(
    State(description): State<Arc<Value>>,
    path: MatchedPath,
    request: Request,
    next: Next,
) -> Response {
    let method = if request.method() == Method::HEAD { "get" } else { request.method().as_str() };
    let operation = &description["paths"][path.as_str()][method.to_lowercase()];
    let parameters = operation["parameters"].as_array().into_iter().flatten();
    let known = parameters.filter(|it| it["in"] == "query").filter_map(|it| it["name"].as_str());
    let mut given = form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes());
    match given.find(|(name, _)| known.clone().all(|it| it != name)) {
        Some((name, _)) if operation.is_object() => {
            failure(StatusCode::BAD_REQUEST, &no_such("parameter", &name, known))
        }
        _ => next.run(request).await,
    }
}
