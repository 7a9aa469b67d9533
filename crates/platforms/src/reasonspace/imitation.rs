//! Enough of ReasonSpace for its SDK. No channel has a key, so messages go in plain text.

use std::ops::Bound;

use botpace_core::Time;
use botpace_profile::{Classified, ImitatedCall, Imitation, ImitationStep};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use crate::parts::{Recent, json_response, long_poll, no_content, ok, parsed, segments, timestamp};

const LONGEST_POLL_SECONDS: u64 = 25;
const MOST_PER_POLL: usize = 100;

/// Every space, channel and user exists.
#[derive(Debug, Default)]
pub(super) struct ReasonSpace {
    messages: Recent,
    events: Recent,
    commands: Vec<Value>,
}

impl Imitation for ReasonSpace {
    fn answer(&mut self, request: &ImitatedCall<'_>) -> ImitationStep {
        ImitationStep::Answer(match request.call.route() {
            "other" => fail(StatusCode::NOT_FOUND, "Not Found"),
            _ if request.call.value("token").is_none() => self.unknown_token(request.call),
            "events" => return self.poll(request),
            "send" | "direct" => self.send(request),
            _ => self.call(request),
        })
    }

    fn inject(&mut self, event: Value, _: Time) -> Result<(), String> {
        self.events.add_event(event)
    }

    fn messages(&self) -> Vec<Value> {
        self.messages.all()
    }

    fn blocked(&self) -> Response<Bytes> {
        fail(StatusCode::FORBIDDEN, "the bot may not write here")
    }

    fn unknown_token(&self, _: &Classified<'_>) -> Response<Bytes> {
        fail(StatusCode::UNAUTHORIZED, "the token is missing or unknown")
    }
}

impl ReasonSpace {
    fn call(&mut self, request: &ImitatedCall<'_>) -> Response<Bytes> {
        match (request.head.method.as_str(), &segments(request, 2)[..]) {
            ("GET", [.., "messages"]) => ok(self.messages.page(request, |message| {
                message["channel_id"].as_str() == request.call.value("channel")
                    && message["recipient_id"].as_str() == request.call.value("recipient")
            })),
            ("DELETE", [.., "messages", id]) => {
                let deleted = id.parse().ok().and_then(|id| self.messages.by_number.remove(&id));
                deleted.map_or(fail(StatusCode::NOT_FOUND, "message not found"), |_| no_content())
            }
            ("GET", [.., "key"]) => fail(StatusCode::NOT_FOUND, "this channel has no key"),
            ("PUT", ["commands"]) => {
                let commands = request.fields.get("commands").map(serde_json::from_str);
                self.commands = commands.and_then(Result::ok).unwrap_or_default();
                ok(json!(self.commands))
            }
            ("GET", ["commands"]) => ok(json!(self.commands)),
            ("DELETE", ["commands", name]) => {
                self.commands.retain(|command| command["name"] != *name);
                no_content()
            }
            ("GET", _) => ok(json!([])),
            _ => ok(json!({})),
        }
    }

    fn send(&mut self, request: &ImitatedCall<'_>) -> Response<Bytes> {
        let ImitatedCall { call, fields, now, .. } = request;
        let Some(content) = fields.get("content") else {
            return fail(StatusCode::UNPROCESSABLE_ENTITY, "content is required");
        };
        let message = self.messages.add(|id| {
            json!({
                "id": id.to_string(), "space_id": call.value("space"),
                "channel_id": call.value("channel"), "recipient_id": call.value("recipient"),
                "author_id": call.value("bot_id"), "content": content,
                "reply_to": fields.get("reply_to"), "created_at": timestamp(*now),
                "e2e_encrypted": fields.get("e2e_encrypted") == Some("true"),
            })
        });
        json_response(StatusCode::CREATED, message)
    }

    fn poll(&self, request: &ImitatedCall<'_>) -> ImitationStep {
        let after = parsed(request.fields, "after").unwrap_or(0);
        let limit = parsed(request.fields, "limit").unwrap_or(MOST_PER_POLL).min(MOST_PER_POLL);
        let later = self.events.by_number.range((Bound::Excluded(after), Bound::Unbounded));
        let (ids, events): (Vec<i64>, Vec<_>) = later.take(limit).unzip();
        let page = json!({ "events": events, "next_after": ids.last().unwrap_or(&after) });
        let wait = parsed(request.fields, "wait").filter(|_| ids.is_empty());
        long_poll(ok(page), wait, LONGEST_POLL_SECONDS)
    }
}

fn fail(status: StatusCode, detail: &str) -> Response<Bytes> {
    json_response(status, json!({ "detail": detail }))
}
