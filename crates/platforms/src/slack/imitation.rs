//! Enough of Slack for its SDKs. Like Slack, it gives most errors inside a 200.

use botpace_core::Time;
use botpace_profile::{ImitatedCall, Imitation, ImitationStep};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use crate::parts::{Recent, json_response, typed};

/// A message's `ts` is this second, and its number.
const TS: &str = "1700000000.";

/// Every channel and webhook exists.
#[derive(Debug, Default)]
pub(super) struct Slack {
    messages: Recent,
}

impl Imitation for Slack {
    fn answer(&mut self, imitated: &ImitatedCall<'_>) -> ImitationStep {
        ImitationStep::Answer(match imitated.call.value("token") {
            _ if imitated.call.route() == "webhook" => webhook(imitated),
            _ if imitated.call.route() == "trigger" => respond(Ok(json!({}))),
            None => respond(Err("not_authed")),
            Some(token) if !token.starts_with("xox") => respond(Err("invalid_auth")),
            Some(_) => respond(self.call(imitated)),
        })
    }

    fn inject(&mut self, _: Value, _: Time) -> Result<(), String> {
        Err("Slack pushes its events, and the sandbox does not".to_owned())
    }

    fn blocked(&self) -> Response<Bytes> {
        respond(Err("not_in_channel"))
    }
}

impl Slack {
    fn call(&mut self, imitated: &ImitatedCall<'_>) -> Result<Value, &'static str> {
        let channel = imitated.call.value("channel").map(id_of).ok_or("channel_not_found");
        let text = imitated.fields.get("text");
        let number = || imitated.fields.get("ts")?.strip_prefix(TS)?.parse::<i64>().ok();
        let about = |message: &Value| json!({ "channel": message["channel"], "ts": message["ts"], "message": message });
        match imitated.call.value("method").unwrap_or_default() {
            "chat.postmessage" if !has_content(imitated) => Err("no_text"),
            "chat.postmessage" => {
                let channel = channel?;
                Ok(about(&self.messages.add(|number| {
                    let ts = format!("{TS}{number:06}");
                    json!({ "type": "message", "channel": channel, "ts": ts, "text": text })
                })))
            }
            "chat.update" => {
                let message = number().and_then(|it| self.messages.by_number.get_mut(&it));
                let message = message.ok_or("message_not_found")?;
                message["text"] = text.into();
                Ok(about(message))
            }
            "chat.delete" => {
                let message = number().and_then(|it| self.messages.by_number.remove(&it));
                Ok(about(&message.ok_or("message_not_found")?))
            }
            "conversations.history" => {
                let channel = channel?;
                let page = self.messages.page(imitated, |message| message["channel"] == *channel);
                Ok(json!({ "messages": page, "has_more": false }))
            }
            "auth.test" => Ok(json!({ "team_id": "T1", "user_id": "U1", "bot_id": "B1" })),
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

fn has_content(imitated: &ImitatedCall<'_>) -> bool {
    let mut fields = ["text", "markdown_text", "blocks", "attachments", "payload"].into_iter();
    fields.any(|name| imitated.fields.get(name).is_some_and(|value| !value.is_empty()))
}

fn webhook(imitated: &ImitatedCall<'_>) -> Response<Bytes> {
    let (status, text) = if has_content(imitated) {
        (StatusCode::OK, "ok")
    } else {
        (StatusCode::BAD_REQUEST, "no_text")
    };
    let mut response = typed(text.into(), "text/plain");
    *response.status_mut() = status;
    response
}

fn respond(result: Result<Value, &str>) -> Response<Bytes> {
    let is_ok = result.is_ok();
    let mut body = result.unwrap_or_else(|error| json!({ "error": error }));
    body["ok"] = is_ok.into();
    json_response(StatusCode::OK, body)
}
