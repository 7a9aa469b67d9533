//! The responses that the layer makes itself, and the headers that it adds to all.

use std::time::Duration;

use botpace_core::Cause;
use botpace_profile::{Profile, whole_seconds};
use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderName, HeaderValue, Response, StatusCode};

use super::{PaceLayer, Undelivered};
use crate::Relay;
use crate::body::SpoolError;

const WAITED_MS: HeaderName = HeaderName::from_static("botpace-waited-ms");
const HELD_BY: HeaderName = HeaderName::from_static("botpace-held-by");
const OUTCOME: HeaderName = HeaderName::from_static("botpace-outcome");
const PARTS: HeaderName = HeaderName::from_static("botpace-parts");
const PARTS_SENT: HeaderName = HeaderName::from_static("botpace-parts-sent");

/// Marks a response as botpace's own refusal of a call that it did not send.
pub fn refused(response: Response<Bytes>) -> Response<Relay> {
    marked(response, "refused").map(Relay::from)
}

/// Marks the response to a call that was not sent, because it is a duplicate or was superseded.
pub(super) fn merged(response: Response<Bytes>) -> Response<Relay> {
    marked(response, "merged").map(Relay::from)
}

pub(super) fn failure(profile: &Profile, why: &Undelivered) -> Response<Bytes> {
    let (status, outcome) = match why {
        Undelivered::NotSent(_) => (StatusCode::BAD_GATEWAY, "not-sent"),
        Undelivered::Unknown(_) => (StatusCode::GATEWAY_TIMEOUT, "unknown"),
    };
    marked(profile.error(status, &why.to_string()), outcome)
}

pub(super) fn unknown_path(layer: &PaceLayer) -> Response<Relay> {
    // The path is not quoted, because it may hold a token.
    let name = layer.profile.name();
    let cause = format!("botpace knows no such path on {name}; check the bot's base URL");
    unreadable(layer, refused(layer.profile.error(StatusCode::NOT_FOUND, &cause)))
}

/// Tells the watcher of a request that gets this response before it has been classified.
pub(super) fn unreadable(layer: &PaceLayer, response: Response<Relay>) -> Response<Relay> {
    layer.watcher.iter().for_each(|watcher| watcher.see_unreadable(&layer.profile));
    response
}

pub(super) fn closing(layer: &PaceLayer) -> Response<Relay> {
    let response = told_to_wait(layer.profile.refusal(Duration::ZERO), Duration::ZERO);
    stamped(layer, response, Duration::ZERO, Some(Cause::Closing))
}

pub(super) fn body_error(layer: &PaceLayer, error: &SpoolError) -> Response<Relay> {
    let response = error.answer(&layer.profile, &layer.pacer.resources().reached);
    let response = match error {
        SpoolError::Disk(_) => marked(response, "not-sent").map(Relay::from),
        SpoolError::Full => {
            let mut response = told_to_wait(response, Duration::ZERO);
            response.headers_mut().insert(HELD_BY, HeaderValue::from_static("spool"));
            response
        }
        _ => refused(response),
    };
    unreadable(layer, response)
}

/// A refusal that names its wait, also where the platform's own would leave the caller guessing.
pub(super) fn told_to_wait(mut response: Response<Bytes>, wait: Duration) -> Response<Relay> {
    let seconds = whole_seconds(wait).max(1);
    response.headers_mut().entry(RETRY_AFTER).or_insert(seconds.into());
    refused(response)
}

/// Says on a response how long its call waited, and for what.
pub(super) fn stamped(
    layer: &PaceLayer,
    mut response: Response<Relay>,
    waited: Duration,
    held_by: Option<Cause>,
) -> Response<Relay> {
    let headers = response.headers_mut();
    headers.insert(
        WAITED_MS,
        match u64::try_from(waited.as_millis()).unwrap_or(u64::MAX) {
            0 => HeaderValue::from_static("0"),
            waited => waited.into(),
        },
    );
    if let Some(name) = held_by.and_then(|cause| name_of(layer, cause).parse().ok()) {
        headers.insert(HELD_BY, name);
    }
    response
}

/// Says on a response how many messages its text takes, and how many of them are out.
pub(super) fn count_parts(response: &mut Response<Relay>, sent: usize, parts: usize) {
    response.headers_mut().insert(PARTS, parts.into());
    response.headers_mut().insert(PARTS_SENT, sent.into());
}

pub(super) fn name_of(layer: &PaceLayer, cause: Cause) -> &str {
    match cause {
        Cause::Limit(limit) => layer.profile.limit_name(limit).unwrap_or("limit"),
        Cause::Full(cap) => layer.pacer.resources().reached.engine(cap).0,
        Cause::Freeze => "freeze",
        Cause::Strikes => "strikes",
        Cause::Order => "order",
        Cause::Backoff => "backoff",
        Cause::Closing => "shutdown",
        _ => "ledger",
    }
}

/// An outcome that the response has already stays: a refusal is still one when it is passed on.
fn marked(mut response: Response<Bytes>, outcome: &'static str) -> Response<Bytes> {
    response.headers_mut().entry(OUTCOME).or_insert(HeaderValue::from_static(outcome));
    response.headers_mut().insert(WAITED_MS, 0.into());
    response
}
