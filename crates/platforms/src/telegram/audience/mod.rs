//! The chats that a bot's sends and updates show, and whether the bot can still write to them.

mod objects;

use botpace_profile::{AudienceRules, Classified, Contact, Reach};
use http::StatusCode;
use serde_json::value::RawValue;
use smol_str::ToSmolStr;

use self::objects::{Answer, Sent, Update};

/// Methods that begin with `send` and post no message. So do all that end in `draft`.
const NOT_MESSAGES: [&str; 4] =
    ["sendchataction", "sendgift", "sendchatjoinrequestwebapp", "sendcustomrequest"];
/// Methods that name a second chat: the source of their message.
const WITH_SOURCE: [&str; 4] = ["copymessage", "copymessages", "forwardmessage", "forwardmessages"];
/// Methods that are answered with a list of messages, all in one chat.
const WITH_LIST: [&str; 3] = ["sendmediagroup", "copymessages", "forwardmessages"];
/// Errors that only the chat which is written to can cause. A group that has become a supergroup is
/// not gone, because a job follows it to its new id.
const OF_ADDRESSEE: [(&str, Reach); 4] = [
    ("bot was blocked by the user", Reach::Blocked),
    ("user is deactivated", Reach::Gone),
    ("group chat was deleted", Reach::Gone),
    ("bot can't initiate conversation", Reach::Gone),
];
/// Errors that the source of a copy or a forward causes too, in the same words.
const OF_EITHER_CHAT: [(&str, Reach); 4] = [
    ("bot was kicked from", Reach::Blocked),
    ("bot is not a member of", Reach::Gone),
    ("chat not found", Reach::Gone),
    ("private chat not found", Reach::Gone),
];

pub(super) struct Audience;

impl AudienceRules for Audience {
    fn addressee<'c>(&self, call: &'c Classified<'_>) -> Option<&'c str> {
        let method = call.value("method")?;
        let is_send = method.starts_with("send")
            && !method.ends_with("draft")
            && !NOT_MESSAGES.contains(&method);
        // A business message goes from a user's account, to a chat that is not the bot's.
        let is_own = (is_send || WITH_SOURCE.contains(&method)) && call.value("business").is_none();
        is_own.then(|| call.value("chat"))?
    }

    fn carries_updates(&self, call: &Classified<'_>) -> bool {
        call.value("method") == Some("getupdates")
    }

    fn kind_of(&self, chat: &str) -> Result<Option<&'static str>, String> {
        match chat.parse::<i64>() {
            Ok(id) if id != 0 && id.to_string() == chat => Ok((id > 0).then_some("private")),
            _ => {
                let shown: String = chat.chars().take(40).flat_map(char::escape_debug).collect();
                Err(format!(
                    "`{shown}` is no chat's number, and an audience knows chats only by those"
                ))
            }
        }
    }

    fn contacts(&self, call: &Classified<'_>, status: StatusCode, body: &str) -> Vec<Contact> {
        if self.carries_updates(call) {
            return if status.is_success() { in_updates(body) } else { Vec::new() };
        }
        let contact = self.addressee(call).and_then(|chat| match status {
            StatusCode::OK => in_success(call, chat, body),
            StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN => in_error(call, chat, body),
            _ => None,
        });
        Vec::from_iter(contact)
    }
}

/// Each update is parsed by itself, so that a malformed one does not lose the others.
fn in_updates(body: &str) -> Vec<Contact> {
    let updates = Answer::<Vec<&RawValue>>::result_of(body).unwrap_or_default();
    let contact = |update: &RawValue| serde_json::from_str::<Update>(update.get()).ok()?.contact();
    updates.into_iter().filter_map(contact).collect()
}

fn in_success(call: &Classified<'_>, chat: &str, body: &str) -> Option<Contact> {
    let sent = if call.value("method").is_some_and(|method| WITH_LIST.contains(&method)) {
        Answer::<Vec<Sent>>::result_of(body)?.into_iter().next()?
    } else {
        Answer::<Sent>::result_of(body)?
    };
    match sent.chat {
        Some(shown) => Some(shown.contact(None, Some(Reach::Reachable))),
        // A copy is answered with nothing but its id.
        None => by_id(chat, Reach::Reachable),
    }
}

fn in_error(call: &Classified<'_>, chat: &str, body: &str) -> Option<Contact> {
    let description = serde_json::from_str::<Answer<()>>(body).ok()?.description?;
    // Only the start counts, because the rest of an error may quote the message.
    let (_, cause) = description.split_once(": ")?;
    let cause = cause.strip_prefix("the ").unwrap_or(cause);
    let has_source = call.value("method").is_some_and(|method| WITH_SOURCE.contains(&method));
    let mut known = OF_ADDRESSEE.iter().chain(OF_EITHER_CHAT.iter().filter(|_| !has_source));
    by_id(chat, known.find(|(start, _)| cause.starts_with(start))?.1)
}

/// `None` for a `@name`, which may pass from one chat to another.
fn by_id(chat: &str, reach: Reach) -> Option<Contact> {
    let id = chat.parse::<i64>().ok().filter(|id| *id != 0)?;
    let mut contact = Contact::default();
    (contact.chat, contact.reach) = (id.to_smolstr(), Some(reach));
    contact.kind = (id > 0).then(|| "private".into());
    Some(contact)
}
