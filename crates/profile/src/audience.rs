//! What a bot's traffic shows of its audience: the chats that it can write to.

use http::StatusCode;
use smol_str::SmolStr;

use crate::Classified;

/// How a platform's calls and responses name chats.
pub trait AudienceRules: Send + Sync {
    /// The chat that a call sends a new message to, as the call names it. This runs on every call,
    /// so it must neither parse nor allocate.
    fn addressee<'c>(&self, call: &'c Classified<'_>) -> Option<&'c str>;

    /// Whether a success of this call carries updates from users. This too runs on every call.
    fn carries_updates(&self, call: &Classified<'_>) -> bool;

    /// The kind of the chat with this id, if the id alone tells it.
    ///
    /// # Errors
    /// If responses never name a chat in this way, so that an audience could not recognise it.
    fn kind_of(&self, chat: &str) -> Result<Option<&'static str>, String>;

    /// The chats that a response shows, in order. `body` is the decoded text of the response.
    fn contacts(&self, call: &Classified<'_>, status: StatusCode, body: &str) -> Vec<Contact>;
}

/// What one message, update or error shows of a chat. `None` means that it does not say.
/// It is made on a live call's path, so its short strings take no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contact {
    /// The chat's id, as a list would name it.
    pub chat: SmolStr,
    /// The platform's word for its type, such as `private`.
    pub kind: Option<SmolStr>,
    /// Its title, or its user's full name.
    pub name: Option<SmolStr>,
    /// Its user's first name.
    pub first_name: Option<SmolStr>,
    /// Its public name, without `@`.
    pub username: Option<SmolStr>,
    /// Its user's language, such as `pt-br`.
    pub language: Option<SmolStr>,
    /// Whether the bot can write to it.
    pub reach: Option<Reach>,
}

/// Whether a bot can write to a chat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It can.
    Reachable,
    /// The user has blocked the bot, or the group has banned it.
    Blocked,
    /// The chat no longer exists under this id, or the bot is not in it.
    Gone,
}
