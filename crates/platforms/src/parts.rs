//! What every imitation is built from.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use botpace_core::Time;
use botpace_profile::{Classified, Fields, ImitatedCall, ImitationStep};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use serde_json::Value;

/// How many messages or events a [`Recent`] keeps before it forgets the oldest.
const MOST_KEPT: usize = 50_000;

/// The latest messages or events, numbered from 1.
#[derive(Debug, Default)]
pub(crate) struct Recent {
    pub(crate) by_number: BTreeMap<i64, Value>,
    last_number: i64,
}

impl Recent {
    /// Stores the item that `make` builds from the next number, and returns a copy.
    pub(crate) fn add(&mut self, make: impl FnOnce(i64) -> Value) -> Value {
        self.last_number += 1;
        let item = make(self.last_number);
        self.by_number.insert(self.last_number, item.clone());
        if self.by_number.len() > MOST_KEPT {
            self.by_number.pop_first();
        }
        item
    }

    pub(crate) fn all(&self) -> Vec<Value> {
        self.by_number.values().cloned().collect()
    }

    /// Keeps an object, with its number as `id`.
    pub(crate) fn add_event(&mut self, event: Value) -> Result<(), String> {
        let Value::Object(mut members) = event else {
            return Err("an event must be a JSON object".to_owned());
        };
        self.add(|id| {
            members.insert("id".to_owned(), id.into());
            members.into()
        });
        Ok(())
    }

    /// The newest items that pass `fits`, as many as the request's `limit` field asks for.
    pub(crate) fn page(&self, request: &ImitatedCall<'_>, fits: impl Fn(&Value) -> bool) -> Value {
        let limit = parsed(request.fields, "limit").unwrap_or(50).min(100);
        self.by_number.values().rev().filter(|item| fits(item)).take(limit).cloned().collect()
    }
}

/// A field of the query or the body, parsed as a number or as JSON.
pub(crate) fn parsed<T: FromStr>(fields: &Fields, name: &str) -> Option<T> {
    fields.get(name)?.parse().ok()
}

/// One of the keys that the profile defines, parsed as a number.
pub(crate) fn parsed_key<T: FromStr>(call: &Classified<'_>, name: &str) -> Option<T> {
    call.value(name)?.parse().ok()
}

/// Whether any of these fields is there and not empty.
pub(crate) fn has_any(fields: &Fields, names: &[&str]) -> bool {
    names.iter().any(|name| fields.get(name).is_some_and(|value| !value.is_empty()))
}

/// The segments of a call's path, from the one at index `from`.
pub(crate) fn segments<'a>(request: &ImitatedCall<'a>, from: usize) -> Vec<&'a str> {
    request.head.uri.path().split('/').filter(|segment| !segment.is_empty()).skip(from).collect()
}

pub(crate) fn timestamp(time: Time) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + time.since(Time::EPOCH)).to_string()
}

pub(crate) fn unix_seconds(time: Time) -> u64 {
    time.since(Time::EPOCH).as_secs()
}

/// Answers at once or, given `wait`, keeps the call open for an event, for up to `longest` seconds.
pub(crate) fn long_poll(
    response: Response<Bytes>,
    wait: Option<u64>,
    longest: u64,
) -> ImitationStep {
    match wait {
        Some(seconds) => ImitationStep::Wait(Duration::from_secs(seconds.min(longest)), response),
        None => ImitationStep::Answer(response),
    }
}

pub(crate) fn ok(body: impl ToString) -> Response<Bytes> {
    json_response(StatusCode::OK, body)
}

pub(crate) fn json_response(status: StatusCode, body: impl ToString) -> Response<Bytes> {
    typed(status, "application/json", body.to_string().into())
}

pub(crate) fn no_content() -> Response<Bytes> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::NO_CONTENT;
    response
}

pub(crate) fn typed(status: StatusCode, mime: &'static str, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(mime));
    response
}
