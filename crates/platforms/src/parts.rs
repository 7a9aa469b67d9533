//! What every imitation is built from.

use std::collections::BTreeMap;
use std::time::SystemTime;

use botpace_core::Time;
use botpace_profile::ImitatedCall;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use serde_json::Value;

/// Past this the oldest are forgotten.
const MOST_KEPT: usize = 50_000;

/// The latest messages or events, numbered from 1.
#[derive(Debug, Default)]
pub(crate) struct Recent {
    pub(crate) by_number: BTreeMap<i64, Value>,
    last_number: i64,
}

impl Recent {
    /// Keeps what `make` makes of the next number.
    pub(crate) fn add(&mut self, make: impl FnOnce(i64) -> Value) -> Value {
        self.last_number += 1;
        let item = make(self.last_number);
        self.by_number.insert(self.last_number, item.clone());
        if self.by_number.len() > MOST_KEPT {
            self.by_number.pop_first();
        }
        item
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

    /// As many as a call's `limit` asks for, of those that `fit`, newest first.
    pub(crate) fn page(&self, imitated: &ImitatedCall<'_>, fits: impl Fn(&Value) -> bool) -> Value {
        let limit = number(imitated, "limit").unwrap_or(50).min(100);
        self.by_number.values().rev().filter(|item| fits(item)).take(limit).cloned().collect()
    }
}

pub(crate) fn number<T: std::str::FromStr>(imitated: &ImitatedCall<'_>, name: &str) -> Option<T> {
    imitated.fields.get(name)?.parse().ok()
}

/// The segments of a call's path, from the one at this place.
pub(crate) fn segments<'a>(imitated: &ImitatedCall<'a>, from: usize) -> Vec<&'a str> {
    imitated.head.uri.path().split('/').filter(|segment| !segment.is_empty()).skip(from).collect()
}

pub(crate) fn timestamp(time: Time) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + time.since(Time::EPOCH)).to_string()
}

pub(crate) fn json_response(status: StatusCode, body: impl ToString) -> Response<Bytes> {
    let mut response = typed(body.to_string().into(), "application/json");
    *response.status_mut() = status;
    response
}

pub(crate) fn no_content() -> Response<Bytes> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::NO_CONTENT;
    response
}

pub(crate) fn typed(body: Bytes, content_type: &'static str) -> Response<Bytes> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
