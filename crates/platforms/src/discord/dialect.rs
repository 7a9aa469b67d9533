use botpace_core::Time;
use botpace_profile::{Classified, Dialect, Fields, TextRules};
use bytes::Bytes;
use http::Response;

use super::objects::message;
use super::text_rules::Rules;
use crate::parts::{ok, parsed_key};

#[derive(Debug)]
pub(super) struct HttpApi;

impl Dialect for HttpApi {
    fn text_rules(&self) -> Option<&dyn TextRules> {
        Some(&Rules)
    }

    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes> {
        // Libraries read an id as a number, which `@original` is not.
        let id = parsed_key(call, "message").unwrap_or(0);
        let mut message = message(id, call, fields, now);
        message["edited_timestamp"] = message["timestamp"].clone();
        ok(message)
    }
}
