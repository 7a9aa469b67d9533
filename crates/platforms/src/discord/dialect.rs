use botpace_core::Time;
use botpace_profile::{Classified, Dialect, Fields};
use bytes::Bytes;
use http::{Response, StatusCode};

use super::objects::message;
use crate::parts::json_response;

#[derive(Debug)]
pub(super) struct HttpApi;

impl Dialect for HttpApi {
    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes> {
        // Libraries read an id as a number, which `@original` is not.
        let id = call.value("message").and_then(|id| id.parse().ok()).unwrap_or(0);
        let mut message = message(id, call, fields, now);
        message["edited_timestamp"] = message["timestamp"].clone();
        json_response(StatusCode::OK, message)
    }
}
