//! Which platform and bot a job is for.

use botpace_profile::{AudienceRules, Draft, PostAction};
use botpace_tower::Sender;

use crate::Order;
use crate::error::{Error, Result, invalid};

/// The platforms that an outbox can send to. They may change while it runs.
pub trait Senders: Send + Sync + 'static {
    /// The sender for the bot that has one of these ids or fingerprints, or else the usual one.
    ///
    /// # Errors
    /// Why there is no such platform.
    fn courier(&self, platform: &str, bot: &[&str]) -> Result<Sender, String>;

    /// What people call the bot that has one of these ids or fingerprints, if it has a name.
    fn bot_name(&self, _platform: &str, _bot: &[&str]) -> Option<String> {
        None
    }
}

/// The bot that a job belongs to.
pub(crate) struct Bot {
    pub(crate) label: String,
    pub(crate) fingerprint: String,
}

impl Bot {
    pub(crate) fn of(senders: &dyn Senders, platform: &str, token: &str) -> Result<Self> {
        let sender = senders.courier(platform, &[]).map_err(Error::Invalid)?;
        let (posting, fields) = (sender.profile().posting(), &Default::default());
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
            return invalid("the token is empty, or has a space or a character that no token has");
        }
        let draft = Draft { token, chat: posting.example_address(), text: "", fields };
        let post = posting.write(PostAction::Send, draft).map_err(Error::Invalid)?;
        let call = post.classify(sender.profile()).map_err(Error::Invalid)?;
        Ok(Self { label: call.bot_label(), fingerprint: call.fingerprint() })
    }
}

/// An order's sender, and its bot if it has a token.
pub(crate) fn sender_for(senders: &dyn Senders, order: &Order) -> Result<(Sender, Option<Bot>)> {
    let platform = order.platform.as_deref().unwrap_or_default();
    let bot =
        order.token.as_ref().map(|token| Bot::of(senders, platform, token.trim())).transpose()?;
    let names = bot.as_ref().map(|bot| [&*bot.fingerprint, &bot.label]);
    let sender = senders.courier(platform, names.as_ref().map_or(&[], |names| names));
    Ok((sender.map_err(Error::Invalid)?, bot))
}

pub(crate) fn audience_rules(
    senders: &dyn Senders,
    platform: &str,
) -> Result<&'static dyn AudienceRules> {
    let sender = senders.courier(platform, &[]).map_err(Error::Invalid)?;
    let rules = sender.dialect().and_then(|dialect| dialect.audience_rules());
    rules.ok_or_else(|| Error::Invalid(format!("botpace keeps no audiences on {platform}")))
}
