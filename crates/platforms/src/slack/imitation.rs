//! Enough of Slack for its SDKs. Like Slack, it gives most errors inside a 200.

use botpace_core::Time;
use botpace_profile::{Classified, ImitatedCall, Imitation, ImitationStep};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use crate::parts::{Recent, has_any, ok, typed};

/// A message's `ts` is this prefix followed by the message's number.
const TS: &str = "1700000000.";
/// Slack cuts a new message off at the first length, and refuses an edit past the second.
const LONGEST_POST: usize = 40_000;
const LONGEST_UPDATE: usize = 4_000;
/// A message needs at least one of these fields.
const CONTENT: [&str; 5] = ["text", "markdown_text", "blocks", "attachments", "payload"];

/// Every channel and webhook exists.
#[derive(Debug, Default)]
pub(super) struct Slack {
    messages: Recent,
}

impl Imitation for Slack {
    fn answer(&mut self, request: &ImitatedCall<'_>) -> ImitationStep {
        ImitationStep::Answer(match request.call.value("token") {
            _ if request.call.route() == "webhook" => webhook(request),
            _ if request.call.route() == "trigger" => respond(Ok(json!({}))),
            None => respond(Err("not_authed")),
            Some(token) if !token.starts_with("xox") => respond(Err("invalid_auth")),
            Some(_) => respond(self.call(request)),
        })
    }

    fn inject(&mut self, _: Value, _: Time) -> Result<(), String> {
        Err("Slack pushes its events, and the sandbox does not".to_owned())
    }

    fn messages(&self) -> Vec<Value> {
        self.messages.all()
    }

    fn blocked(&self) -> Response<Bytes> {
        respond(Err("not_in_channel"))
    }

    fn unknown_token(&self, call: &Classified<'_>) -> Response<Bytes> {
        match call.route() {
            "webhook" => typed(StatusCode::FORBIDDEN, "text/plain", "invalid_token".into()),
            _ => respond(Err("invalid_auth")),
        }
    }
}

impl Slack {
    fn call(&mut self, request: &ImitatedCall<'_>) -> Result<Value, &'static str> {
        let channel = request.call.value("channel").map(id_of).ok_or("channel_not_found");
        let text = request.fields.get("text");
        let number = || request.fields.get("ts")?.strip_prefix(TS)?.parse::<i64>().ok();
        match request.call.value("method").unwrap_or_default() {
            "chat.postmessage" if !has_any(request.fields, &CONTENT) => Err("no_text"),
            "chat.postmessage" => {
                let (channel, thread) = (channel?, request.fields.get("thread_ts"));
                let text = text.map(|text| String::from_iter(text.chars().take(LONGEST_POST)));
                Ok(describe(&self.messages.add(|number| {
                    let ts = format!("{TS}{number:06}");
                    let mut message =
                        json!({ "type": "message", "channel": channel, "ts": ts, "text": text });
                    thread.into_iter().for_each(|thread| message["thread_ts"] = thread.into());
                    message
                })))
            }
            "chat.update" if text.is_some_and(|it| it.chars().count() > LONGEST_UPDATE) => {
                Err("msg_too_long")
            }
            "chat.update" => {
                let message = number().and_then(|it| self.messages.by_number.get_mut(&it));
                let message = message.ok_or("message_not_found")?;
                message["text"] = text.into();
                Ok(describe(message))
            }
            "chat.delete" => {
                let message = number().and_then(|it| self.messages.by_number.remove(&it));
                Ok(describe(&message.ok_or("message_not_found")?))
            }
            "conversations.history" => {
                let channel = channel?;
                let page = self.messages.page(request, |message| message["channel"] == *channel);
                Ok(json!({ "messages": page, "has_more": false }))
            }
            "auth.test" => Ok(
                json!({ "team": "Sandbox", "user": "bot", "team_id": "T1", "user_id": "U1", "bot_id": "B1" }),
            ),
            _ => Ok(json!({})),
        }
    }
}

/// The id of a channel that may be given by its name, or by a user's id.
fn id_of(given: &str) -> String {
    match given.split_at_checked(1) {
        Some(("C" | "D" | "G", _)) => given.to_owned(),
        Some(("U" | "W", rest)) => format!("D{rest}"),
        _ => format!("C{}", given.to_uppercase()),
    }
}

/// The answer to a call that has posted, changed or deleted this message.
fn describe(message: &Value) -> Value {
    json!({ "channel": message["channel"], "ts": message["ts"], "message": message })
}

fn webhook(request: &ImitatedCall<'_>) -> Response<Bytes> {
    if has_any(request.fields, &CONTENT) {
        typed(StatusCode::OK, "text/plain", "ok".into())
    } else {
        typed(StatusCode::BAD_REQUEST, "text/plain", "no_text".into())
    }
}

fn respond(result: Result<Value, &str>) -> Response<Bytes> {
    let is_ok = result.is_ok();
    let mut body = result.unwrap_or_else(|error| json!({ "error": error }));
    body["ok"] = is_ok.into();
    ok(body)
}
