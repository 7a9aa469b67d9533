//! The parts of Telegram's objects that describe a chat. Serde skips all the rest, so what a
//! message says is never copied.

use botpace_profile::{Contact, Reach};
use serde::Deserialize;
use serde::de::IgnoredAny;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

#[derive(Deserialize)]
pub(super) struct Answer<T> {
    ok: bool,
    result: Option<T>,
    pub(super) description: Option<String>,
}

impl<'b, T: Deserialize<'b>> Answer<T> {
    pub(super) fn result_of(body: &'b str) -> Option<T> {
        serde_json::from_str::<Self>(body).ok().filter(|answer| answer.ok)?.result
    }
}

/// A `Message` that the bot has sent, or the `MessageId` of a copy.
#[derive(Deserialize)]
pub(super) struct Sent {
    pub(super) chat: Option<Chat>,
}

#[derive(Deserialize)]
pub(super) struct Chat {
    id: i64,
    #[serde(rename = "type")]
    kind: Option<SmolStr>,
    title: Option<SmolStr>,
    first_name: Option<SmolStr>,
    last_name: Option<SmolStr>,
    username: Option<SmolStr>,
}

impl Chat {
    /// `from` gives the language of a private chat. In a group it is only one member of many.
    pub(super) fn contact(self, from: Option<User>, reach: Option<Reach>) -> Contact {
        let is_private = self.kind.as_deref() == Some("private");
        let first_name = filled(self.first_name);
        let full_name = match (&first_name, filled(self.last_name)) {
            (Some(first), Some(last)) => Some(format_smolstr!("{first} {last}")),
            (first, last) => first.clone().or(last),
        };
        let mut contact = Contact::default();
        contact.chat = self.id.to_smolstr();
        contact.kind = self.kind;
        contact.name = filled(self.title).or(full_name);
        contact.first_name = first_name;
        contact.username = filled(self.username);
        contact.language = from.filter(|_| is_private).and_then(|user| filled(user.language_code));
        contact.reach = reach;
        contact
    }
}

/// A deleted account has an empty name.
fn filled(text: Option<SmolStr>) -> Option<SmolStr> {
    text.filter(|text| !text.is_empty())
}

#[derive(Deserialize)]
pub(super) struct User {
    language_code: Option<SmolStr>,
}

#[derive(Deserialize)]
pub(super) struct Update {
    message: Option<Message>,
    channel_post: Option<Message>,
    edited_message: Option<Message>,
    callback_query: Option<CallbackQuery>,
    my_chat_member: Option<MemberUpdate>,
}

impl Update {
    pub(super) fn contact(self) -> Option<Contact> {
        if let Some(message) = self.message.or(self.channel_post) {
            let reach = message.reach();
            message.contact(reach)
        } else if let Some(update) = self.my_chat_member {
            Some(update.chat.contact(update.from, update.new_chat_member.reach()))
        } else if let Some(query) = self.callback_query {
            // The message under the button is from the bot, so the user is the query's own.
            Message { from: query.from, ..query.message? }.contact(None)
        } else {
            // A user who has blocked the bot can still edit an old message, or press its button.
            self.edited_message?.contact(None)
        }
    }
}

#[derive(Deserialize)]
struct Message {
    chat: Chat,
    from: Option<User>,
    business_connection_id: Option<IgnoredAny>,
    left_chat_member: Option<IgnoredAny>,
}

impl Message {
    fn reach(&self) -> Option<Reach> {
        // The member who has left may be the bot.
        self.left_chat_member.is_none().then_some(Reach::Reachable)
    }

    fn contact(self, reach: Option<Reach>) -> Option<Contact> {
        self.business_connection_id.is_none().then(|| self.chat.contact(self.from, reach))
    }
}

#[derive(Deserialize)]
struct CallbackQuery {
    from: Option<User>,
    message: Option<Message>,
}

#[derive(Deserialize)]
struct MemberUpdate {
    chat: Chat,
    from: Option<User>,
    new_chat_member: Member,
}

#[derive(Deserialize)]
struct Member {
    status: String,
    is_member: Option<bool>,
}

impl Member {
    fn reach(&self) -> Option<Reach> {
        match (self.status.as_str(), self.is_member) {
            ("kicked", _) => Some(Reach::Blocked),
            ("left", _) | ("restricted", Some(false)) => Some(Reach::Gone),
            ("member" | "administrator" | "creator", _) | ("restricted", Some(true)) => {
                Some(Reach::Reachable)
            }
            _ => None,
        }
    }
}
