//! Enough of the Bot API for stock client libraries.

use std::time::Duration;

use botpace_core::Time;
use botpace_profile::{Delay, Imitation, Turn, Visit};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use super::chats::Chats;
use super::files::Files;
use super::updates::Updates;
use super::uploads::Uploads;
use super::{Failure, LARGEST_ALBUM, MEDIA, bad_request};
use crate::parts::{json_response, number, typed};

const LONGEST_POLL_SECONDS: u64 = 50;
const LONGEST_TEXT: usize = 4096;
const LARGEST_BATCH: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Telegram {
    chats: Chats,
    files: Files,
    updates: Updates,
    uploads: Uploads,
}

type Answer = Result<Value, Failure>;

impl Imitation for Telegram {
    fn answer(&mut self, visit: &Visit<'_>) -> Turn {
        if visit.call.value("bot_id").is_none() {
            let description = "Unauthorized: invalid token specified".to_owned();
            return Turn::Answer(respond(Err((StatusCode::UNAUTHORIZED, description))));
        }
        match visit.call.route() {
            "download" => Turn::Answer(self.download(visit)),
            "updates" => self.poll(visit),
            _ => Turn::Answer(respond(self.call(visit))),
        }
    }

    fn delay(&mut self, visit: &Visit<'_>) -> Delay {
        self.uploads.delay(visit)
    }

    /// Takes a whole `Update`, or just the `chat_id` and `text` of a user's message.
    fn inject(&mut self, event: Value, now: Time) -> Result<(), String> {
        let Some(text) = event.get("text") else { return self.updates.push(event) };
        let chat_id = event["chat_id"].as_str().map_or(event["chat_id"].to_string(), str::to_owned);
        let chat = self.chats.find(Some(&chat_id)).map_err(|_| "`text` needs a `chat_id`")?;
        let user = chat["id"].as_i64().filter(|id| *id > 0).unwrap_or(1);
        let from = json!({ "id": user, "is_bot": false, "first_name": "User" });
        let mut message = json!({ "date": seconds(now), "chat": chat, "from": from, "text": text });
        // Libraries recognise a command by its entity, not by its slash.
        let first_word = text.as_str().and_then(|text| text.split_whitespace().next());
        if let Some(command) = first_word.filter(|word| word.starts_with('/')) {
            let length = command.encode_utf16().count();
            message["entities"] = json!([{ "type": "bot_command", "offset": 0, "length": length }]);
        }
        self.updates.push(json!({ "message": self.chats.post(message) }))
    }

    fn blocked(&self) -> Response<Bytes> {
        respond(Err((StatusCode::FORBIDDEN, "Forbidden: bot was blocked by the user".to_owned())))
    }
}

impl Telegram {
    fn download(&self, visit: &Visit<'_>) -> Response<Bytes> {
        let id = visit.call.value("file").and_then(|path| path.rsplit('/').next());
        match id.and_then(|id| self.files.content(id)) {
            Some(content) => typed(content.clone(), "application/octet-stream"),
            None => respond(Err((StatusCode::NOT_FOUND, "Not Found".to_owned()))),
        }
    }

    fn poll(&mut self, visit: &Visit<'_>) -> Turn {
        let updates =
            self.updates.poll(number(visit, "offset").unwrap_or(0), number(visit, "limit"));
        let patience = number(visit, "timeout").filter(|_| updates.is_empty());
        let response = respond(Ok(updates.into()));
        match patience {
            Some(seconds) => {
                Turn::Wait(Duration::from_secs(LONGEST_POLL_SECONDS.min(seconds)), response)
            }
            None => Turn::Answer(response),
        }
    }

    fn call(&mut self, visit: &Visit<'_>) -> Answer {
        let method = visit.call.value("method").unwrap_or_default();
        match (visit.call.route(), method) {
            (_, "getme") => Ok(me(visit)),
            (_, "getchat") => self.get_chat(visit),
            (_, "getfile") => self.get_file(visit),
            (_, "getwebhookinfo") => Ok(
                json!({ "url": "", "has_custom_certificate": false, "pending_update_count": self.updates.len() }),
            ),
            (_, "deletewebhook") => {
                if visit
                    .fields
                    .get("drop_pending_updates")
                    .is_some_and(|it| it.eq_ignore_ascii_case("true"))
                {
                    self.updates.clear();
                }
                Ok(true.into())
            }
            (_, "sendmessage") => self.send_text(visit),
            (_, "sendmediagroup") => self.send_album(visit),
            (_, "copymessage") => Ok(json!({ "message_id": self.send(visit)?["message_id"] })),
            (_, "createforumtopic") => {
                let (id, name) = (&self.send(visit)?["message_id"], visit.fields.get("name"));
                Ok(json!({ "message_thread_id": id, "name": name, "icon_color": 0x6F_B9F0 }))
            }
            (_, "deletemessage") => self.delete(visit),
            ("batch", _) => self.send_batch(visit),
            ("send" | "edit" | "edit_media", _) if method.starts_with("edit") => self.edit(visit),
            ("send" | "paid_send", _) => self.send(visit),
            ("ephemeral", _) if method.starts_with("send") => self.send(visit),
            ("read", _) => Err((StatusCode::NOT_FOUND, "Not Found: method not found".to_owned())),
            ("other", _) if method.starts_with("send") => Err(bad_request("chat_id is empty")),
            _ => Ok(true.into()),
        }
    }

    fn chat(&mut self, visit: &Visit<'_>) -> Answer {
        self.chats.find(visit.call.value("chat"))
    }

    fn get_chat(&mut self, visit: &Visit<'_>) -> Answer {
        let mut chat = self.chat(visit)?;
        chat["accent_color_id"] = 0.into();
        chat["max_reaction_count"] = 1.into();
        chat["accepted_gift_types"] = json!({
            "unlimited_gifts": false, "limited_gifts": false, "unique_gifts": false,
            "premium_subscription": false, "gifts_from_channels": false,
        });
        Ok(chat)
    }

    fn get_file(&self, visit: &Visit<'_>) -> Answer {
        let id = visit.fields.get("file_id").unwrap_or_default();
        let size = self.files.content(id).ok_or_else(|| bad_request("invalid file_id"))?.len();
        Ok(
            json!({ "file_id": id, "file_unique_id": id, "file_size": size, "file_path": format!("files/{id}") }),
        )
    }

    fn send_text(&mut self, visit: &Visit<'_>) -> Answer {
        self.chat(visit)?;
        match visit.fields.get("text").unwrap_or_default().trim().chars().count() {
            0 => Err(bad_request("message text is empty")),
            1..=LONGEST_TEXT => self.send(visit),
            _ => Err(bad_request("message is too long")),
        }
    }

    fn send(&mut self, visit: &Visit<'_>) -> Answer {
        let mut message = self.blank_message(visit)?;
        write_content(visit, &mut message);
        for kind in MEDIA {
            let attached = visit.fields.files().iter().any(|file| file.field == kind);
            if let Some(reference) = visit.fields.get(kind).or(attached.then_some(kind)) {
                self.attach(visit, &mut message, kind, reference);
            }
        }
        Ok(self.chats.post(message))
    }

    fn send_album(&mut self, visit: &Visit<'_>) -> Answer {
        let items = list(visit, "media");
        if items.is_empty() {
            return Err(bad_request("there are no messages to send"));
        } else if items.len() > LARGEST_ALBUM {
            return Err(bad_request("too many messages to send as an album"));
        }
        let messages = items.iter().map(|item| {
            let mut message = self.blank_message(visit)?;
            let kind = MEDIA.into_iter().find(|kind| item["type"] == *kind).unwrap_or("document");
            self.attach(visit, &mut message, kind, item["media"].as_str().unwrap_or_default());
            message["media_group_id"] = visit.now.as_nanos().to_string().into();
            if let Some(caption) = item.get("caption") {
                message["caption"] = caption.clone();
            }
            Ok(self.chats.post(message))
        });
        messages.collect()
    }

    fn send_batch(&mut self, visit: &Visit<'_>) -> Answer {
        let count = list(visit, "message_ids").len();
        if count > LARGEST_BATCH {
            return Err(bad_request("too many message identifiers specified"));
        }
        (0..count).map(|_| Ok(json!({ "message_id": self.send(visit)?["message_id"] }))).collect()
    }

    fn edit(&mut self, visit: &Visit<'_>) -> Answer {
        let (chat, id) = (self.chat(visit)?, number(visit, "message_id").unwrap_or(0));
        let message = self.chats.message(&chat, id);
        let message = message.ok_or_else(|| bad_request("message to edit not found"))?;
        let before = message.clone();
        write_content(visit, message);
        if *message == before && visit.fields.get("media").is_none() {
            return Err(bad_request(
                "message is not modified: specified new message content and reply markup are \
                 exactly the same as a current content and reply markup of the message",
            ));
        }
        message["edit_date"] = seconds(visit.now).into();
        Ok(message.clone())
    }

    fn delete(&mut self, visit: &Visit<'_>) -> Answer {
        let (chat, id) = (self.chat(visit)?, number(visit, "message_id").unwrap_or(0));
        let deleted = self.chats.delete(&chat, id);
        deleted.map(|_| true.into()).ok_or_else(|| bad_request("message to delete not found"))
    }

    fn blank_message(&mut self, visit: &Visit<'_>) -> Answer {
        Ok(json!({ "date": seconds(visit.now), "chat": self.chat(visit)?, "from": me(visit) }))
    }

    /// `reference` is a part's name, with or without `attach://`, a `file_id` or a URL.
    fn attach(&mut self, visit: &Visit<'_>, message: &mut Value, kind: &str, reference: &str) {
        let part = reference.strip_prefix("attach://").unwrap_or(reference);
        let id = match visit.fields.files().iter().find(|file| file.field == part) {
            Some(upload) => self.files.store(upload.content.clone()),
            None if self.files.content(reference).is_some() => reference.to_owned(),
            None => self.files.store(Bytes::new()),
        };
        let file = self.files.describe(&id);
        message[kind] = if kind == "photo" { json!([file]) } else { file };
    }
}

fn write_content(visit: &Visit<'_>, message: &mut Value) {
    for name in ["text", "caption"] {
        if let Some(text) = visit.fields.get(name) {
            message[name] = text.into();
        }
    }
    // A message shows only an inline keyboard, and an edit that brings none removes it.
    let markup = visit.fields.get("reply_markup").and_then(|text| text.parse::<Value>().ok());
    match (markup.filter(|markup| markup.get("inline_keyboard").is_some()), message.as_object_mut())
    {
        (Some(markup), Some(members)) => _ = members.insert("reply_markup".to_owned(), markup),
        (None, Some(members)) => _ = members.remove("reply_markup"),
        (_, None) => {}
    }
}

fn me(visit: &Visit<'_>) -> Value {
    let id = visit.call.value("bot_id").and_then(|id| id.parse::<u64>().ok()).unwrap_or(1);
    json!({
        "id": id, "is_bot": true, "first_name": "Sandbox", "username": "sandbox_bot",
        "can_join_groups": true, "can_read_all_group_messages": false,
        "supports_inline_queries": false, "can_connect_to_business": false,
        "has_main_web_app": false,
    })
}

fn list(visit: &Visit<'_>, name: &str) -> Vec<Value> {
    visit.fields.get(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

fn seconds(time: Time) -> u64 {
    time.since(Time::EPOCH).as_secs()
}

fn respond(answer: Answer) -> Response<Bytes> {
    let (status, body) = match answer {
        Ok(result) => (StatusCode::OK, format!(r#"{{"ok":true,"result":{result}}}"#)),
        Err((status, description)) => {
            let (code, description) = (status.as_u16(), Value::from(description));
            (status, format!(r#"{{"ok":false,"error_code":{code},"description":{description}}}"#))
        }
    };
    json_response(status, body)
}
