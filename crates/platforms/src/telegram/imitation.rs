//! Enough of the Bot API for stock client libraries.

use botpace_core::Time;
use botpace_profile::{Classified, Delay, ImitatedCall, Imitation, ImitationStep};
use bytes::Bytes;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use super::blocks::Blocks;
use super::chats::Chats;
use super::files::Files;
use super::text_slot::{CAPTION, TEXT};
use super::updates::Updates;
use super::uploads::Uploads;
use super::{Failure, LARGEST_ALBUM, MEDIA, bad_request, buttons, shown_text};
use crate::members::{pick, remove};
use crate::parts::{json_response, long_poll, parsed, parsed_key, typed, unix_seconds};

const LONGEST_POLL_SECONDS: u64 = 50;
const LARGEST_BATCH: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Telegram {
    blocks: Blocks,
    chats: Chats,
    files: Files,
    updates: Updates,
    uploads: Uploads,
}

type Answer = Result<Value, Failure>;

impl Imitation for Telegram {
    fn answer(&mut self, request: &ImitatedCall<'_>) -> ImitationStep {
        if request.call.value("bot_id").is_none() {
            let description = "Unauthorized: invalid token specified".to_owned();
            return ImitationStep::Answer(respond(Err((StatusCode::UNAUTHORIZED, description))));
        }
        match request.call.route() {
            "download" => ImitationStep::Answer(self.download(request)),
            "updates" => self.poll(request),
            _ => ImitationStep::Answer(respond(self.call(request))),
        }
    }

    fn delay(&mut self, request: &ImitatedCall<'_>) -> Delay {
        self.uploads.delay(request)
    }

    /// Takes a whole `Update`, or just the `chat_id` and `text` of a user's message. That may
    /// also have the user's `first_name`, `last_name`, `username` and `language_code`.
    fn inject(&mut self, event: Value, now: Time) -> Result<(), String> {
        let Some(text) = event.get("text") else { return self.receive(event) };
        let chat_id = event["chat_id"].as_str().map_or(event["chat_id"].to_string(), str::to_owned);
        let mut chat = self.chats.find(Some(&chat_id)).map_err(|_| "`text` needs a `chat_id`")?;
        let user = chat["id"].as_i64().filter(|id| *id > 0);
        let from = self.chats.users.sender(user, &event)?;
        if let Some(user) = user {
            chat = self.chats.users.private_chat(user);
        }
        let date = unix_seconds(now);
        let mut message = json!({ "date": date, "chat": chat, "from": from, "text": text });
        // Libraries recognise a command by its entity, not by its slash.
        let first_word = text.as_str().and_then(|text| text.split_whitespace().next());
        if let Some(command) = first_word.filter(|word| word.starts_with('/')) {
            let length = command.encode_utf16().count();
            message["entities"] = json!([{ "type": "bot_command", "offset": 0, "length": length }]);
        }
        let message = self.chats.post(message);
        self.receive(json!({ "message": message }))
    }

    fn messages(&self) -> Vec<Value> {
        self.chats.messages.all()
    }

    fn blocked(&self) -> Response<Bytes> {
        respond(Err((StatusCode::FORBIDDEN, "Forbidden: bot was blocked by the user".to_owned())))
    }

    fn unknown_token(&self, _: &Classified<'_>) -> Response<Bytes> {
        respond(Err((StatusCode::UNAUTHORIZED, "Unauthorized".to_owned())))
    }
}

impl Telegram {
    /// An update that is refused changes nothing.
    fn receive(&mut self, update: Value) -> Result<(), String> {
        let change = self.blocks.change_by(&update)?;
        self.updates.push(update)?;
        self.blocks.apply(change);
        Ok(())
    }

    fn download(&self, request: &ImitatedCall<'_>) -> Response<Bytes> {
        let id = request.call.value("file").and_then(|path| path.rsplit('/').next());
        match id.and_then(|id| self.files.content(id)) {
            Some(content) => typed(StatusCode::OK, "application/octet-stream", content.clone()),
            None => respond(Err((StatusCode::NOT_FOUND, "Not Found".to_owned()))),
        }
    }

    fn poll(&mut self, request: &ImitatedCall<'_>) -> ImitationStep {
        let offset = parsed(request.fields, "offset").unwrap_or(0);
        let updates = self.updates.poll(offset, parsed(request.fields, "limit"));
        let wait = parsed(request.fields, "timeout").filter(|_| updates.is_empty());
        long_poll(respond(Ok(updates.into())), wait, LONGEST_POLL_SECONDS)
    }

    fn call(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let method = request.call.value("method").unwrap_or_default();
        match (request.call.route(), method) {
            (_, "getme") => Ok(me(request)),
            (_, "getchat") => self.get_chat(request),
            (_, "getfile") => self.get_file(request),
            (_, "getwebhookinfo") => Ok(json!({
                "url": "", "has_custom_certificate": false,
                "pending_update_count": self.updates.len(),
            })),
            (_, "deletewebhook") => {
                let drops = request.fields.get("drop_pending_updates");
                if drops.is_some_and(|it| it.eq_ignore_ascii_case("true")) {
                    self.updates.clear();
                }
                Ok(true.into())
            }
            (_, "sendmediagroup") => self.send_album(request),
            (_, "copymessage") => self.copy(request),
            (_, "createforumtopic") => {
                let (id, name) = (&self.send(request)?["message_id"], request.fields.get("name"));
                Ok(json!({ "message_thread_id": id, "name": name, "icon_color": 0x6F_B9F0 }))
            }
            (_, "deletemessage") => self.delete(request),
            (_, "deletemessages") => self.delete_several(request),
            ("batch", _) => self.send_batch(request),
            ("send" | "edit" | "edit_media", _) if method.starts_with("edit") => self.edit(request),
            ("send" | "paid_send", _) => self.send(request),
            ("ephemeral", _) if method.starts_with("send") => self.send(request),
            ("read", _) => Err((StatusCode::NOT_FOUND, "Not Found: method not found".to_owned())),
            ("other", _) if method.starts_with("send") => Err(bad_request("chat_id is empty")),
            _ => Ok(true.into()),
        }
    }

    fn chat(&mut self, request: &ImitatedCall<'_>) -> Answer {
        self.chats.find(request.call.value("chat"))
    }

    fn get_chat(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let mut chat = self.chat(request)?;
        chat["accent_color_id"] = 0.into();
        chat["max_reaction_count"] = 1.into();
        chat["accepted_gift_types"] = json!({
            "unlimited_gifts": false, "limited_gifts": false, "unique_gifts": false,
            "premium_subscription": false, "gifts_from_channels": false,
        });
        Ok(chat)
    }

    fn get_file(&self, request: &ImitatedCall<'_>) -> Answer {
        let id = request.fields.get("file_id").unwrap_or_default();
        let size = self.files.content(id).ok_or_else(|| bad_request("invalid file_id"))?.len();
        let path = format!("files/{id}");
        Ok(json!({ "file_id": id, "file_unique_id": id, "file_size": size, "file_path": path }))
    }

    fn send(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let mut message = self.blank_message(request)?;
        write_content(request, &mut message)?;
        for kind in MEDIA {
            let attached = request.fields.files().iter().any(|file| file.field == kind);
            if let Some(reference) = request.fields.get(kind).or(attached.then_some(kind)) {
                message[kind] = self.file(request, kind, reference);
            }
        }
        Ok(self.chats.post(message))
    }

    fn send_album(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let items = list(request, "media");
        if items.is_empty() {
            return Err(bad_request("there are no messages to send"));
        } else if items.len() > LARGEST_ALBUM {
            return Err(bad_request("too many messages to send as an album"));
        }
        // One bad caption fails the whole album, so all are read before any message is posted.
        let captioned = items.iter().map(|item| {
            let mut message = self.blank_message(request)?;
            shown_text::write(CAPTION, item, &mut message).map(|()| message)
        });
        let captioned: Vec<_> = captioned.collect::<Result<_, _>>()?;
        let messages = items.iter().zip(captioned).map(|(item, mut message)| {
            let kind = MEDIA.into_iter().find(|kind| item["type"] == *kind).unwrap_or("document");
            message[kind] = self.file(request, kind, item["media"].as_str().unwrap_or_default());
            message["media_group_id"] = request.now.as_nanos().to_string().into();
            Ok(self.chats.post(message))
        });
        messages.collect()
    }

    /// A source that the sandbox does not hold is copied as an empty message, so that a job can be
    /// tried with the link to a real post.
    fn copy(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let from = request.fields.get("from_chat_id").filter(|chat| !chat.is_empty());
        let from = from.ok_or_else(|| bad_request("parameter \"from_chat_id\" is required"))?;
        let from = self.chats.find(Some(&from.to_ascii_lowercase()))?;
        let id = parsed(request.fields, "message_id").filter(|id| *id > 0);
        let id = id.ok_or_else(|| bad_request("message to copy not found"))?;
        let mut message = self.blank_message(request)?;
        if let Some(source) = self.chats.message(&from, id) {
            let texts = [TEXT.text, TEXT.entities, CAPTION.text, CAPTION.entities];
            for (name, value) in pick(source, &[&texts[..], &MEDIA].concat()) {
                message[name] = value;
            }
        }
        write_content(request, &mut message)?;
        // Telegram ignores a new caption for a message that can have none.
        if message.get(TEXT.text).is_some() {
            CAPTION.clear(&mut message);
        }
        Ok(only_id(&self.chats.post(message)))
    }

    fn send_batch(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let count = list(request, "message_ids").len();
        if count > LARGEST_BATCH {
            return Err(bad_request("too many message identifiers specified"));
        }
        (0..count).map(|_| Ok(only_id(&self.send(request)?))).collect()
    }

    fn edit(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let (chat, id) = (self.chat(request)?, parsed(request.fields, "message_id").unwrap_or(0));
        let message = self.chats.message(&chat, id);
        let message = message.ok_or_else(|| bad_request("message to edit not found"))?;
        let (before, mut edited) = (message.clone(), message.clone());
        write_content(request, &mut edited)?;
        if before.get("text").is_none() && edited.get("text").is_some() {
            return Err(bad_request("there is no text in the message to edit"));
        } else if before.get("text").is_some()
            && request.call.value("method") == Some("editmessagecaption")
        {
            return Err(bad_request("there is no caption in the message to edit"));
        }
        *message = edited;
        if *message == before && request.fields.get("media").is_none() {
            return Err(bad_request(
                "message is not modified: specified new message content and reply markup are \
                 exactly the same as a current content and reply markup of the message",
            ));
        }
        message["edit_date"] = unix_seconds(request.now).into();
        Ok(message.clone())
    }

    fn delete(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let (chat, id) = (self.chat(request)?, parsed(request.fields, "message_id").unwrap_or(0));
        let deleted = self.chats.delete(&chat, id);
        deleted.map(|_| true.into()).ok_or_else(|| bad_request("message to delete not found"))
    }

    /// Messages that are not there are skipped.
    fn delete_several(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let chat = self.chat(request)?;
        for id in list(request, "message_ids").iter().filter_map(Value::as_i64) {
            self.chats.delete(&chat, id);
        }
        Ok(true.into())
    }

    fn blank_message(&mut self, request: &ImitatedCall<'_>) -> Answer {
        let (chat, date) = (self.chat(request)?, unix_seconds(request.now));
        self.blocks.check(&chat)?;
        let mut message = json!({ "date": date, "chat": chat, "from": me(request) });
        if let Some(topic) = parsed_key::<i64>(request.call, "topic") {
            (message["message_thread_id"], message["is_topic_message"]) =
                (topic.into(), true.into());
        }
        Ok(message)
    }

    /// Stores and describes the file of a message. `reference` is a part's name, with or without
    /// `attach://`, a `file_id` or a URL.
    fn file(&mut self, request: &ImitatedCall<'_>, kind: &str, reference: &str) -> Value {
        let part = reference.strip_prefix("attach://").unwrap_or(reference);
        let id = match request.fields.files().iter().find(|file| file.field == part) {
            Some(upload) => self.files.store(upload.content.clone()),
            None if self.files.content(reference).is_some() => reference.to_owned(),
            None => self.files.store(Bytes::new()),
        };
        self.files.describe(kind, &id)
    }
}

fn write_content(request: &ImitatedCall<'_>, message: &mut Value) -> Result<(), Failure> {
    let has_text = matches!(request.call.value("method"), Some("sendmessage" | "editmessagetext"));
    shown_text::write(
        if has_text { TEXT } else { CAPTION },
        &request.fields.iter().collect(),
        message,
    )?;
    // A message shows only an inline keyboard, and an edit that brings none removes it.
    let markup: Value = parsed(request.fields, "reply_markup").unwrap_or_default();
    if markup.get("inline_keyboard").is_some() {
        buttons::check_urls(&markup)?;
        message["reply_markup"] = markup;
    } else {
        remove(message, &["reply_markup"]);
    }
    Ok(())
}

/// What a copy answers with, in place of the whole message.
fn only_id(message: &Value) -> Value {
    json!({ "message_id": message["message_id"] })
}

fn me(request: &ImitatedCall<'_>) -> Value {
    let id = parsed_key::<u64>(request.call, "bot_id").unwrap_or(1);
    json!({
        "id": id, "is_bot": true, "first_name": "Sandbox", "username": "sandbox_bot",
        "can_join_groups": true, "can_read_all_group_messages": false,
        "supports_inline_queries": false, "can_connect_to_business": false,
        "has_main_web_app": false,
    })
}

fn list(request: &ImitatedCall<'_>, name: &str) -> Vec<Value> {
    request.fields.get(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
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
