//! A call that is stored now and sent later.

use botpace_core::Time;
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::Value;

use crate::Classified;
use crate::format::QueueSpec;
use crate::reply::timestamp;

impl Classified<'_> {
    /// Whether the `queue` option stores it. Where the profile does not say, it stores what keeps
    /// order in a chat and would do harm twice.
    pub fn is_queueable(&self) -> bool {
        if self.profile.spec.outbox.queue.is_empty() {
            self.chat().is_some() && !self.is_idempotent() && self.edits().is_none()
        } else {
            self.queue_spec().is_some()
        }
    }

    /// The profile's answer to it once it is stored.
    pub fn queued(&self, now: Time) -> Response<Bytes> {
        let value_of = |blank: &str| match blank {
            "now" => timestamp(now),
            key => self.value(key).unwrap_or_default().to_owned(),
        };
        match self.queue_spec().and_then(|spec| spec.reply.as_ref()) {
            Some(reply) => reply.render(reply.status().unwrap_or(StatusCode::OK), value_of),
            None => {
                let mut response = Response::new(Value::from_iter([("id", 0)]).to_string().into());
                let json = http::HeaderValue::from_static("application/json");
                response.headers_mut().insert(http::header::CONTENT_TYPE, json);
                response
            }
        }
    }

    /// Its token, or the secret that stands for one.
    pub fn token(&self) -> &str {
        let keys = self.route.bot.as_ref().unwrap_or(&self.profile.spec.bot);
        keys.first().and_then(|key| self.value(key)).unwrap_or_default()
    }

    /// Its chat in words, unless that is a secret.
    pub fn chat_label(&self) -> String {
        self.label("", self.route.order.iter().take(1)).key
    }

    fn queue_spec(&self) -> Option<&QueueSpec> {
        self.profile.spec.outbox.queue.values().find(|spec| {
            spec.routes.iter().any(|it| it == self.route_name) && self.values.meet(&spec.when)
        })
    }
}
