//! What the handlers share to write their responses.

use axum::Json;
use axum::response::{IntoResponse, Response};
use botpace_core::Time;
use http::StatusCode;
use serde_json::json;

pub(super) fn seconds_until(time: Time, now: Time) -> u64 {
    botpace_profile::whole_seconds(time.since(now))
}

pub(super) fn failure(status: StatusCode, cause: &str) -> Response {
    (status, Json(json!({ "error": cause }))).into_response()
}
