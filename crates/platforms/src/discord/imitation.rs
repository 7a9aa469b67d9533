//! Enough of Discord for its libraries to log in and to work with messages.

use std::time::Duration;

use botpace_core::{Key, Time};
use botpace_profile::{Classified, ImitatedCall, Imitation, ImitationStep};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use super::objects::{bot_user, field, message};
use crate::expiring::Expiring;
use crate::parts::{Recent, has_any, json_response, no_content, ok, segments};

/// A channel's name or topic can change twice in this time.
const RENAME_WINDOW: Duration = Duration::from_secs(10 * 60);
const RENAMES: u32 = 2;
const LONGEST_CONTENT: usize = 2_000;
const NONCE_KEPT: Duration = Duration::from_secs(3 * 60);

/// Every channel and webhook exists, and every token is good, unless it contains `revoked`.
#[derive(Debug, Default)]
pub(super) struct Discord {
    messages: Recent,
    /// The message that each bot's nonce has made.
    by_nonce: Expiring<Key, Value>,
    /// How often a channel's name or topic has changed, and when that count ends.
    renames: Expiring<Key, (u32, Time)>,
}

impl Imitation for Discord {
    fn answer(&mut self, request: &ImitatedCall<'_>) -> ImitationStep {
        let is_revoked = request.call.token().contains("revoked");
        ImitationStep::Answer(match request.call.route() {
            "interaction" => no_content(),
            route if is_revoked || route == "anonymous" => self.unknown_token(request.call),
            _ => self.call(request),
        })
    }

    fn inject(&mut self, _: Value, _: Time) -> Result<(), String> {
        Err("Discord's events come over a WebSocket, which the sandbox does not have".to_owned())
    }

    fn messages(&self) -> Vec<Value> {
        self.messages.all()
    }

    fn blocked(&self) -> Response<Bytes> {
        fail(StatusCode::FORBIDDEN, 50_013, "Missing Permissions")
    }

    fn unknown_token(&self, call: &Classified<'_>) -> Response<Bytes> {
        match call.route() {
            "webhook" => fail(StatusCode::NOT_FOUND, 10_015, "Unknown Webhook"),
            _ => unauthorized(),
        }
    }
}

impl Discord {
    fn call(&mut self, request: &ImitatedCall<'_>) -> Response<Bytes> {
        let (method, channel) = (request.head.method.as_str(), request.call.value("channel"));
        let content = field(request.fields, "content").unwrap_or_default();
        match (method, request.call.value("endpoint").unwrap_or_default()) {
            _ if content.chars().count() > LONGEST_CONTENT => content_too_long(),
            ("GET", "users/@me") => ok(bot_user()),
            ("GET", "oauth2/@me") if !has_bearer_token(request) => unauthorized(),
            ("PATCH", "channels/:id") => self.change_channel(request),
            ("GET", "oauth2/applications/@me" | "applications/@me") => ok(json!({
                "id": "1", "name": "Sandbox", "description": "", "icon": null, "verify_key": "",
                "bot_public": false, "bot_require_code_grant": false, "owner": bot_user(),
            })),
            ("GET", "channels/:id/messages") => {
                ok(self.messages.page(request, |it| it["channel_id"].as_str() == channel))
            }
            ("POST", "channels/:id/messages" | "webhooks/:id/:token") => self.send(request),
            (_, endpoint) if endpoint.ends_with("/messages/:id") => self.change(request),
            ("GET", _) => ok(json!([])),
            _ => no_content(),
        }
    }

    fn send(&mut self, request: &ImitatedCall<'_>) -> Response<Bytes> {
        let ImitatedCall { call, fields, now, .. } = *request;
        let parts = ["content", "embeds", "components", "poll", "payload_json"];
        if fields.files().is_empty() && !has_any(fields, &parts) {
            return fail(StatusCode::BAD_REQUEST, 50_006, "Cannot send an empty message");
        }
        let nonce = enforced_nonce(request);
        if let Some(earlier) = nonce.and_then(|nonce| self.by_nonce.get(&nonce, now)) {
            return ok(earlier);
        }
        let message = self.messages.add(|id| message(id, call, fields, now));
        if let Some(nonce) = nonce {
            self.by_nonce.insert(nonce, message.clone(), now + NONCE_KEPT, now);
        }
        if call.route() == "webhook" && call.value("wait").is_none() {
            return no_content();
        }
        ok(message)
    }

    fn change_channel(&mut self, request: &ImitatedCall<'_>) -> Response<Bytes> {
        let ImitatedCall { call, fields, now, .. } = *request;
        let channel = call.value("channel").unwrap_or_default();
        if fields.get("name").or(fields.get("topic")).is_some() {
            let key = call.bot().child([channel]);
            let counted = self.renames.get(&key, now).copied();
            let (count, until) = counted.unwrap_or((0, now + RENAME_WINDOW));
            if count == RENAMES {
                return call.refusal(until.since(now), None, now);
            }
            self.renames.insert(key, (count + 1, until), until, now);
        }
        let name = fields.get("name").unwrap_or("channel");
        ok(json!({ "id": channel, "type": 0, "name": name }))
    }

    fn change(&mut self, request: &ImitatedCall<'_>) -> Response<Bytes> {
        let id = segments(request, 0).pop().and_then(|id| id.parse().ok()).unwrap_or(0);
        let Some(message) = self.messages.by_number.get_mut(&id) else {
            return fail(StatusCode::NOT_FOUND, 10_008, "Unknown Message");
        };
        match (request.head.method.as_str(), field(request.fields, "content")) {
            ("DELETE", _) => {
                self.messages.by_number.remove(&id);
                return no_content();
            }
            ("PATCH", Some(content)) => message["content"] = content.into(),
            _ => {}
        }
        ok(message)
    }
}

fn has_bearer_token(request: &ImitatedCall<'_>) -> bool {
    request.call.value("credential").is_some_and(|it| it.starts_with("Bearer "))
}

/// The key of a nonce that Discord is asked to enforce. A webhook takes no nonce.
fn enforced_nonce(ImitatedCall { call, fields, .. }: &ImitatedCall<'_>) -> Option<Key> {
    let is_enforced = call.route() == "send" && field(fields, "enforce_nonce")? == "true";
    is_enforced.then_some(call.bot().child([field(fields, "nonce")?]))
}

fn content_too_long() -> Response<Bytes> {
    let message = format!("Must be {LONGEST_CONTENT} or fewer in length.");
    let errors = json!({ "content": { "_errors": [{ "code": "BASE_TYPE_MAX_LENGTH", "message": message }] } });
    json_response(
        StatusCode::BAD_REQUEST,
        json!({ "message": "Invalid Form Body", "code": 50_035, "errors": errors }),
    )
}

fn unauthorized() -> Response<Bytes> {
    fail(StatusCode::UNAUTHORIZED, 0, "401: Unauthorized")
}

fn fail(status: StatusCode, code: u32, message: &str) -> Response<Bytes> {
    json_response(status, json!({ "message": message, "code": code }))
}
