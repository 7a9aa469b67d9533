//! `/v1/decisions`: an application describes a call and gets a decision. Later it may report the
//! call's result, so that what should be refunded is.

use std::collections::BTreeMap;
use std::net::IpAddr;

use axum::Json;
use axum::extract::{Path, State};
use botpace_profile::{Caller, Identity};
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::pending::KEPT_FOR;
use super::{GuardAdmin, Problem, invalid};
use crate::admin::requests::{JsonBody, NoQuery};
use crate::config::Id;
use crate::guard::described_target;
use crate::stats::key_of;

type Headers = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DescribedCall {
    method: String,
    /// The path and the query.
    uri: String,
    #[serde(default)]
    headers: Headers,
    body: Option<Box<RawValue>>,
    address: Option<IpAddr>,
    #[serde(default)]
    identity: Identity<Id>,
    /// No result will be reported, so the call need not be kept.
    #[serde(default)]
    no_result: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CallResult {
    status: u16,
    #[serde(default)]
    headers: Headers,
    body: Option<Box<RawValue>>,
}

pub(super) async fn decide(
    State(admin): State<GuardAdmin>,
    _: NoQuery,
    JsonBody(call): JsonBody<DescribedCall>,
) -> Result<Json<Value>, Problem> {
    let config = admin.server.config();
    let (mut head, ()) = Request::new(()).into_parts();
    head.method =
        call.method.to_uppercase().parse().map_err(|_| invalid("the method is not valid"))?;
    head.uri = match described_target(call.uri.as_bytes()) {
        Ok(target) => target,
        // The URL is the caller's own, so this is a refusal of the call, and no mistake in its description.
        Err(cause) => {
            return Ok(refusal(&config.profile.error(StatusCode::BAD_REQUEST, cause), None));
        }
    };
    let body;
    (head.headers, body) = message(&call.headers, call.body.as_deref())?;
    let texts = call.headers.iter().map(|(name, value)| name.len() + value.len());
    let size = call.uri.len() + body.len() + texts.sum::<usize>();
    let mut caller = Caller::default();
    (caller.address, caller.identity) =
        (call.address, call.identity.filter_map(|it| Some(it.text())));
    if caller.address.is_none() && config.counts_by_address(&head, &caller) {
        return Err(invalid(
            "a limit on this call is counted for each address, so give its `address`",
        ));
    }

    let caller = match config.identify(&head, caller).await {
        Ok(caller) => caller,
        Err(response) => return Ok(refusal(&response, None)),
    };
    let mut passed = match config.layer.decide(head, Full::new(body), caller).await {
        Ok(passed) => passed,
        Err(refused) => return Ok(refusal(&refused.response, refused.limit)),
    };
    let (headers, now) = (as_json(&passed.take_headers()), admin.state.now());
    let id = (!call.no_result).then(|| admin.pending.lock().add(passed, config, size, now));
    Ok(Json(
        json!({ "allowed": true, "id": id.map(|id| format!("{id:016x}")), "headers": headers }),
    ))
}

pub(super) async fn settle(
    State(admin): State<GuardAdmin>,
    Path(id): Path<String>,
    _: NoQuery,
    JsonBody(result): JsonBody<CallResult>,
) -> Result<Json<Value>, Problem> {
    let (mut head, ()) = Response::new(()).into_parts();
    let status = StatusCode::from_u16(result.status).ok().filter(|it| it.as_u16() < 600);
    head.status = status.ok_or_else(|| invalid("`status` is an HTTP status, from 100 to 599"))?;
    let body;
    (head.headers, body) = message(&result.headers, result.body.as_deref())?;
    let call =
        key_of(&id).and_then(|id| admin.pending.lock().take(id.to_bits(), admin.state.now()));
    let call = call.ok_or_else(|| {
        let within = humantime::format_duration(KEPT_FOR);
        let cause = format!(
            "no decision with this id waits for a result: report each once, within {within}, to \
             the guard that made it"
        );
        Problem(StatusCode::NOT_FOUND, cause)
    })?;
    Ok(Json(json!({ "refunded": call.config.layer.settle(call.passed, &head, &body).await })))
}

/// A body that is a JSON string stands for its text, and any other for the JSON itself. Either way
/// the application has unpacked it already, whatever the call's own headers say.
fn message(given: &Headers, body: Option<&RawValue>) -> Result<(HeaderMap, Bytes), Problem> {
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) =
            header.ok_or_else(|| invalid(format!("the header `{name}` is not valid")))?;
        headers.try_append(name, value).map_err(|_| invalid("there are too many headers"))?;
    }
    headers.remove(CONTENT_ENCODING);
    let Some(json) = body.map(RawValue::get) else { return Ok((headers, Bytes::new())) };
    let text = serde_json::from_str(json).unwrap_or_else(|_| {
        _ = headers.try_insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        json.to_owned()
    });
    Ok((headers, text.into()))
}

fn refusal(response: &Response<Bytes>, limit: Option<String>) -> Json<Value> {
    Json(json!({
        "allowed": false,
        "limit": limit,
        "status": response.status().as_u16(),
        "headers": as_json(response.headers()),
        "body": String::from_utf8_lossy(response.body()),
    }))
}

fn as_json(headers: &HeaderMap) -> Value {
    headers
        .iter()
        .map(|(name, it)| (name.as_str(), String::from_utf8_lossy(it.as_bytes())))
        .collect()
}
