//! The chats that each bot is known to have, as they are stored and as they are learned.

mod backlog;
mod member;
mod tracker;
mod transaction;

use botpace_core::Key;

pub(crate) use self::backlog::Observations;
pub use self::member::MemberStatus;
pub(crate) use self::member::{Member, OWN_COLUMNS, PRIVATE};
pub use self::tracker::AudienceTracker;
pub use self::transaction::AudienceCounts;
pub(crate) use self::transaction::{Audience, AudienceTransaction, tables_of};

/// Whose audience it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AudienceId {
    /// The platform's name.
    pub platform: String,
    /// The bot's public id. It outlasts a new token.
    pub bot: String,
}

impl AudienceId {
    /// The audience of this bot on this platform.
    pub fn new(platform: &str, bot: &str) -> Self {
        Self { platform: platform.to_owned(), bot: bot.to_owned() }
    }

    pub(crate) fn key(&self) -> i64 {
        Key::of_bot([&self.platform, &self.bot]).to_bits().cast_signed()
    }
}
