//! Enough of Pachca for its SDK to send, edit, list and invite.

use botpace_core::Time;
use botpace_profile::{Classified, ImitatedCall, Imitation, ImitationStep};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use crate::parts::{
    Recent, json_response, no_content, ok, parsed, parsed_key, segments, timestamp, typed,
    unix_seconds,
};

/// The id of a direct chat is its user's id plus the first offset, and the id of a thread's chat is
/// the thread's id plus the second.
const DIRECT_CHATS: i64 = 1_000_000_000;
const THREAD_CHATS: i64 = 1_500_000_000;
/// The chat of a thread whose first message the sandbox has not seen.
const FIRST_CHAT: i64 = 1;
const LONGEST_TEXT_BYTES: usize = 40_000;

/// Every chat and user exists. A thread has the id of its first message.
#[derive(Debug, Default)]
pub(super) struct Pachca {
    messages: Recent,
    events: Recent,
    users: i64,
}

type Answer = Result<Response<Bytes>, Failure>;
/// The field at fault, Pachca's code for what is wrong, and that in words.
type Failure = (&'static str, &'static str, &'static str);

const NOT_FOUND: Failure = ("system", "not_found", "Not found");

impl Imitation for Pachca {
    fn answer(&mut self, request: &ImitatedCall<'_>) -> ImitationStep {
        ImitationStep::Answer(match request.call.route() {
            "webhook" => typed(StatusCode::OK, "text/plain", "OK".into()),
            "oauth" => ok(token(request.now)),
            "other" => fail(NOT_FOUND),
            _ if request.call.value("token").is_none() => self.unknown_token(request.call),
            _ => self.call(request).unwrap_or_else(fail),
        })
    }

    fn inject(&mut self, event: Value, _: Time) -> Result<(), String> {
        self.events.add_event(event)
    }

    fn messages(&self) -> Vec<Value> {
        self.messages.all()
    }

    fn blocked(&self) -> Response<Bytes> {
        fail(("system", "not_authorized", "The bot may not write to this chat"))
    }

    fn unknown_token(&self, _: &Classified<'_>) -> Response<Bytes> {
        let error = json!({ "error": "invalid_token", "error_description": "The token is missing or unknown" });
        json_response(StatusCode::UNAUTHORIZED, error)
    }
}

impl Pachca {
    fn call(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let id = |text: &str| text.parse::<i64>().map_err(|_| NOT_FOUND);
        let found = |data| Ok(ok(json!({ "data": data })));
        match (request.head.method.as_str(), &segments(request, 3)[..]) {
            _ if request.call.route() == "send" => self.send(request).map(created),
            ("GET", ["messages"]) => {
                let chat = parsed::<i64>(request.fields, "chat_id").ok_or(blank("chat_id"))?;
                Ok(listed(self.messages.page(request, |message| message["chat_id"] == chat)))
            }
            ("GET", ["messages", at]) => found(self.message(id(at)?)?.clone()),
            ("PUT", ["messages", at]) => {
                let message = self.message(id(at)?)?;
                message["content"] = content(request)?;
                message["changed_at"] = timestamp(request.now).into();
                found(message.clone())
            }
            ("DELETE", ["messages", at]) => delete(&mut self.messages, id(at)?),
            ("POST", ["messages", at, "thread"]) => {
                let id = id(at)?;
                let parent_chat = self.message(id)?["chat_id"].clone();
                Ok(created(json!({
                    "id": id, "chat_id": THREAD_CHATS + id, "updated_at": timestamp(request.now),
                    "message_id": id, "message_chat_id": parent_chat,
                })))
            }
            ("POST", ["users"]) => {
                request.call.value("email").ok_or(blank("email"))?;
                self.users += 1;
                Ok(created(user(request, self.users)))
            }
            ("GET" | "PUT", ["users", at]) => found(user(request, id(at)?)),
            ("GET", ["profile"]) => found(user(request, 1)),
            ("GET", ["oauth", "token", "info"]) => found(json!({
                "id": 1, "token": "sandbox", "name": "Sandbox", "user_id": 1, "scopes": [],
                "created_at": timestamp(request.now),
            })),
            ("GET", ["webhooks", "events"]) => Ok(listed(self.events.page(request, |_| true))),
            ("DELETE", ["webhooks", "events", at]) => delete(&mut self.events, id(at)?),
            ("GET", _) => Ok(listed(json!([]))),
            _ => Ok(no_content()),
        }
    }

    fn send(&mut self, request: &ImitatedCall<'_>) -> Result<Value, Failure> {
        let entity: i32 = parsed_key(request.call, "recipient").ok_or(blank("entity_id"))?;
        let entity = i64::from(entity);
        let kind = request.call.value("entity_type").unwrap_or_default();
        let chat = match kind {
            "discussion" => entity,
            "user" => DIRECT_CHATS + entity,
            "thread" => THREAD_CHATS + entity,
            _ => return Err(("entity_type", "inclusion", "This is no kind of recipient")),
        };
        let root = match self.messages.by_number.get(&(chat - THREAD_CHATS)) {
            Some(parent) => parent["root_chat_id"].clone(),
            None => if chat > THREAD_CHATS { FIRST_CHAT } else { chat }.into(),
        };
        let content = content(request)?;
        Ok(self.messages.add(|id| {
            json!({
                "id": id, "entity_type": kind, "entity_id": entity, "chat_id": chat,
                "root_chat_id": root, "content": content, "user_id": 1, "files": [],
                "created_at": timestamp(request.now),
                "url": format!("https://pachca.example/chats/{chat}?message={id}"),
            })
        }))
    }

    fn message(&mut self, id: i64) -> Result<&mut Value, Failure> {
        self.messages.by_number.get_mut(&id).ok_or(NOT_FOUND)
    }
}

fn delete(items: &mut Recent, id: i64) -> Answer {
    items.by_number.remove(&id).map(|_| no_content()).ok_or(NOT_FOUND)
}

fn content(request: &ImitatedCall<'_>) -> Result<Value, Failure> {
    let message: Value = parsed(request.fields, "message").unwrap_or_default();
    match message["content"].as_str().unwrap_or_default() {
        text if text.len() > LONGEST_TEXT_BYTES => Err(("content", "too_long", "This is too long")),
        text => Ok(text.into()),
    }
}

fn user(request: &ImitatedCall<'_>, id: i64) -> Value {
    json!({
        "id": id, "email": request.call.value("email"), "nickname": "", "role": "user",
        "suspended": false, "invite_status": "sent", "list_tags": [], "custom_properties": [],
        "bot": false, "sso": false, "created_at": timestamp(request.now),
    })
}

fn token(now: Time) -> Value {
    json!({
        "access_token": "sandbox", "token_type": "Bearer", "refresh_token": "sandbox", "scope": "",
        "created_at": unix_seconds(now),
    })
}

fn created(data: Value) -> Response<Bytes> {
    json_response(StatusCode::CREATED, json!({ "data": data }))
}

fn listed(data: Value) -> Response<Bytes> {
    let meta = json!({ "paginate": { "next_page": "", "has_next": false } });
    ok(json!({ "data": data, "meta": meta }))
}

fn blank(key: &'static str) -> Failure {
    (key, "blank", "This is required")
}

fn fail((key, code, message): Failure) -> Response<Bytes> {
    let status = match code {
        "not_found" => StatusCode::NOT_FOUND,
        "not_authorized" => StatusCode::FORBIDDEN,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    };
    let error =
        json!({ "key": key, "value": null, "message": message, "code": code, "payload": null });
    json_response(status, json!({ "errors": [error] }))
}
