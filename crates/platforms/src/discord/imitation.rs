//! Enough of Discord for its libraries to log in and to work with messages.

use botpace_core::Time;
use botpace_profile::{Imitation, Turn, Visit};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use crate::parts::{Recent, json_response, no_content, segments, timestamp};

/// Every channel and webhook exists, and every token is good, but for those that hold `revoked`.
#[derive(Debug, Default)]
pub(super) struct Discord {
    messages: Recent,
}

impl Imitation for Discord {
    fn answer(&mut self, visit: &Visit<'_>) -> Turn {
        let is_revoked = visit.call.token().contains("revoked");
        Turn::Answer(match visit.call.route() {
            "interaction" => no_content(),
            "webhook" if is_revoked => fail(StatusCode::NOT_FOUND, 10_015, "Unknown Webhook"),
            route if is_revoked || route == "anonymous" => {
                fail(StatusCode::UNAUTHORIZED, 0, "401: Unauthorized")
            }
            _ => self.call(visit),
        })
    }

    fn inject(&mut self, _: Value, _: Time) -> Result<(), String> {
        Err("Discord's events come over a WebSocket, which the sandbox does not have".to_owned())
    }

    fn blocked(&self) -> Response<Bytes> {
        fail(StatusCode::FORBIDDEN, 50_013, "Missing Permissions")
    }
}

impl Discord {
    fn call(&mut self, visit: &Visit<'_>) -> Response<Bytes> {
        let ok = |body: Value| json_response(StatusCode::OK, body);
        let (method, channel) = (visit.head.method.as_str(), visit.call.value("channel"));
        match (method, visit.call.value("endpoint").unwrap_or_default()) {
            ("GET", "users/@me") => ok(bot_user()),
            ("GET", "oauth2/applications/@me" | "applications/@me") => ok(json!({
                "id": "1", "name": "Sandbox", "description": "", "icon": null, "verify_key": "",
                "bot_public": false, "bot_require_code_grant": false, "owner": bot_user(),
            })),
            ("GET", "channels/:id/messages") => {
                ok(self.messages.page(visit, |message| message["channel_id"].as_str() == channel))
            }
            ("POST", "channels/:id/messages" | "webhooks/:id/:token") => self.send(visit),
            (_, endpoint) if endpoint.ends_with("/messages/:id") => self.change(visit),
            ("GET", _) => ok(json!([])),
            _ => no_content(),
        }
    }

    fn send(&mut self, visit: &Visit<'_>) -> Response<Bytes> {
        let Visit { call, fields, now, .. } = visit;
        let mut parts = ["content", "embeds", "components", "poll", "payload_json"].into_iter();
        if fields.files().is_empty() && parts.all(|it| fields.get(it).is_none_or(str::is_empty)) {
            return fail(StatusCode::BAD_REQUEST, 50_006, "Cannot send an empty message");
        }
        let message = self.messages.add(|id| {
            json!({
                "id": id.to_string(), "channel_id": call.value("channel"), "type": 0,
                "content": fields.get("content").unwrap_or_default(), "author": bot_user(),
                "timestamp": timestamp(*now), "edited_timestamp": null, "tts": false,
                "mention_everyone": false, "mentions": [], "mention_roles": [], "attachments": [],
                "embeds": [], "pinned": false,
            })
        });
        if call.route() == "webhook" && !matches!(fields.get("wait"), Some("true" | "True" | "1")) {
            return no_content();
        }
        json_response(StatusCode::OK, message)
    }

    fn change(&mut self, visit: &Visit<'_>) -> Response<Bytes> {
        let id = segments(visit, 0).pop().and_then(|id| id.parse().ok()).unwrap_or(0);
        let Some(message) = self.messages.by_number.get_mut(&id) else {
            return fail(StatusCode::NOT_FOUND, 10_008, "Unknown Message");
        };
        match (visit.head.method.as_str(), visit.fields.get("content")) {
            ("DELETE", _) => {
                self.messages.by_number.remove(&id);
                return no_content();
            }
            ("PATCH", Some(content)) => message["content"] = content.into(),
            _ => {}
        }
        json_response(StatusCode::OK, message)
    }
}

fn bot_user() -> Value {
    json!({ "id": "1", "username": "sandbox", "discriminator": "0", "avatar": null, "bot": true })
}

fn fail(status: StatusCode, code: u32, message: &str) -> Response<Bytes> {
    json_response(status, json!({ "message": message, "code": code }))
}
