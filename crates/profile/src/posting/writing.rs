//! From a recipient and a text to a call.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::{Post, Posting};
use crate::format::{AddressSpec, Line, Named, Template, escape, nonce_fields};

const IN_TARGET: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'@');
/// Some webhooks' secrets span several segments.
const IN_TOKEN: &AsciiSet = &IN_TARGET.remove(b'/');

/// What a call does for its recipient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PostAction<'a> {
    /// It sends a message.
    Send,
    /// It changes the text of the message with this id.
    Edit(&'a str),
    /// It deletes the message with this id.
    Delete(&'a str),
}

/// What a call is written from.
#[derive(Clone, Copy)]
pub struct Draft<'a> {
    /// The bot's token.
    pub token: &'a str,
    /// The recipient, as a list names it.
    pub chat: &'a str,
    /// The message.
    pub text: &'a str,
    /// More fields for the body, such as a keyboard.
    pub fields: &'a Map<String, Value>,
}

impl<'p> Posting<'p> {
    /// Checks that a text names a recipient.
    ///
    /// # Errors
    /// What a recipient looks like on this platform.
    pub fn check_address(&self, chat: &str) -> Result<(), String> {
        self.address(chat).map(drop)
    }

    /// What to tell whoever is about to send to this recipient.
    pub fn warning(&self, chat: &str) -> Option<&'p str> {
        let has_any = self.spec.addresses.values().any(|address| address.warning.is_some());
        has_any.then(|| self.address(chat).ok()?.warning.as_deref())?
    }

    /// Some recipient, for a call that is written only to be looked at.
    pub fn example_address(&self) -> &'p str {
        self.spec.addresses.first().map_or("", |(_, address)| &address.example)
    }

    /// Writes a call.
    ///
    /// # Errors
    /// If the recipient is none, or the platform has no such call.
    pub fn write(&self, action: PostAction<'_>, draft: Draft<'_>) -> Result<Post, String> {
        let (address, name) = (self.address(draft.chat)?, self.profile.name());
        let (call, verb, message_id) = match action {
            PostAction::Send => (Some(&address.send), "send", ""),
            PostAction::Edit(id) => (address.edit.as_ref(), "edit", id),
            PostAction::Delete(id) => (address.delete.as_ref(), "delete", id),
        };
        let call = call.ok_or_else(|| format!("{name} has no call to {verb} this message"))?;
        let groups = address.pattern.0.captures(draft.chat);
        let value_of = |blank: &str| match blank {
            "token" => draft.token,
            "chat" => draft.chat,
            "text" => draft.text,
            "message_id" => message_id,
            _ => groups.as_ref().and_then(|it| it.name(blank)).map_or("", |it| it.as_str()),
        };
        let body = call.body.as_ref().map(|it| it.fill(|blank| escape(value_of(blank), "json")));
        let mut fields: Value = serde_json::from_str(body.as_deref().unwrap_or("null"))
            .map_err(|error| format!("the body of {name}'s {verb} is not JSON: {error}"))?;
        if let Some(Value::Object(members)) = fields.pointer_mut(&self.spec.fields_at) {
            for (name, value) in draft.fields {
                members.entry(name).or_insert_with(|| value.clone());
            }
        }
        let headers = call.headers.as_ref().unwrap_or(&self.spec.headers);
        Ok(Post { fields, ..without_body(&call.on, headers, value_of) })
    }

    /// A harmless call that shows whether a token works. `None` if the profile has none, or if a
    /// send to `chat` has headers of its own, as one to a webhook has: its secret is then no token.
    pub fn token_check(&self, token: &str, chat: Option<&str>) -> Option<Post> {
        let takes_token = |chat| self.address(chat).is_ok_and(|it| it.send.headers.is_none());
        chat.is_none_or(takes_token).then_some(())?;
        let line = &self.spec.token_check.as_ref()?.on;
        let value_of = |blank: &str| if blank == "token" { token } else { "" };
        Some(without_body(line, &self.spec.headers, value_of))
    }

    /// An example of each way to name a recipient.
    pub fn example_addresses(&self) -> impl Iterator<Item = &'p str> {
        self.spec.addresses.values().map(|address| address.example.as_str())
    }

    /// Gives a send to `chat` a nonce, if the platform uses one to recognise a repeat. No other
    /// message may have the same. A call that has any of the nonce's fields already stays as it is.
    pub fn add_nonce(&self, post: &mut Post, chat: &str, nonce: u64) {
        let template = self.address(chat).ok().and_then(|address| address.send.nonce.as_ref());
        if let Some(more) = template.and_then(|template| nonce_fields(template, nonce))
            && let Some(Value::Object(members)) = post.fields.pointer_mut(&self.spec.fields_at)
            && more.keys().all(|name| !members.contains_key(name))
        {
            members.extend(more);
        }
    }

    fn address(&self, chat: &str) -> Result<&'p AddressSpec, String> {
        let (addresses, name) = (self.spec.addresses.values(), self.profile.name());
        addresses.clone().find(|address| address.pattern.0.is_match(chat)).ok_or_else(|| {
            let examples: Vec<_> = addresses.map(|address| address.example.as_str()).collect();
            let shown: String = chat.chars().take(40).flat_map(char::escape_debug).collect();
            if examples.is_empty() {
                format!("the profile of {name} has no `outbox.addresses` to send to")
            } else {
                format!("`{shown}` is no recipient on {name}: write {}", examples.join(" or "))
            }
        })
    }
}

/// A call's method, target and headers, with their blanks filled in.
fn without_body<'v>(
    line: &Line,
    headers: &Named<Template>,
    value_of: impl Fn(&str) -> &'v str,
) -> Post {
    let headers =
        headers.iter().map(|(name, it)| (name.clone(), it.fill(|it| value_of(it).into())));
    let target = line.1.fill(|blank| {
        let set = if blank == "token" { IN_TOKEN } else { IN_TARGET };
        utf8_percent_encode(value_of(blank), set).to_string()
    });
    Post { method: line.0.to_string(), target, headers: headers.collect(), ..Post::default() }
}
