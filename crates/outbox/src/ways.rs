//! Which platform and bot a job is for.

use botpace_profile::{Deed, Draft};
use botpace_tower::Courier;

use crate::Order;
use crate::error::{Error, Result, invalid};

/// The platforms that an outbox can send to. They may change while it runs.
pub trait Ways: Send + Sync + 'static {
    /// The courier for the bot that has one of these ids or fingerprints, or else the usual one.
    ///
    /// # Errors
    /// Why there is no such platform.
    fn courier(&self, platform: &str, bot: &[&str]) -> Result<Courier, String>;
}

/// Whose job it is.
pub(crate) struct Bot {
    pub(crate) label: String,
    pub(crate) fingerprint: String,
}

impl Bot {
    pub(crate) fn of(ways: &dyn Ways, platform: &str, token: &str) -> Result<Self> {
        let courier = ways.courier(platform, &[]).map_err(Error::Invalid)?;
        let (posting, fields) = (courier.profile().posting(), &Default::default());
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
            return invalid("the token is empty, or has a space or a character that no token has");
        }
        let draft = Draft { token, chat: posting.example_address(), text: "", fields };
        let post = posting.write(Deed::Send, draft).map_err(Error::Invalid)?;
        let call = post.classify(courier.profile()).map_err(Error::Invalid)?;
        Ok(Self { label: call.bot_label(), fingerprint: call.fingerprint() })
    }
}

/// An order's courier, and its bot if it has a token.
pub(crate) fn way_for(ways: &dyn Ways, order: &Order) -> Result<(Courier, Option<Bot>)> {
    let platform = order.platform.as_deref().unwrap_or_default();
    let bot =
        order.token.as_ref().map(|token| Bot::of(ways, platform, token.trim())).transpose()?;
    let names = bot.as_ref().map(|bot| [&*bot.fingerprint, &bot.label]);
    let courier = ways.courier(platform, names.as_ref().map_or(&[], |names| names));
    Ok((courier.map_err(Error::Invalid)?, bot))
}
