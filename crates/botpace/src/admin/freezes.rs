//! Freezes, as the admin API and the command line show and select them.

use botpace_core::{Label, Time};
use clap::Args;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::responses::seconds_until;
use super::{Engine, timestamp};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) freezes: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) platform: String,
    pub(crate) bot: String,
    /// Only an overview has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) bot_name: Option<String>,
    pub(crate) scope: String,
    pub(crate) key: String,
    pub(crate) until: String,
    pub(crate) seconds_left: u64,
}

impl Listing {
    pub(crate) fn of(engine: &Engine) -> Self {
        Self::new(engine.freezes(), engine.now())
    }

    fn new(freezes: Vec<(Label, Time)>, now: Time) -> Self {
        let rows = freezes.into_iter().map(|(label, until)| Row {
            platform: label.platform,
            bot: label.bot,
            bot_name: None,
            scope: label.scope,
            key: label.key,
            until: timestamp(until),
            seconds_left: seconds_until(until, now),
        });
        Self { freezes: rows.collect() }
    }
}

/// Which freezes to lift: those that fit all that is given.
#[derive(Args, Default, Serialize, Deserialize)]
#[group(required = true)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Selection {
    /// Those of this chat, as `freezes list` shows it
    #[arg(long, allow_negative_numbers = true)]
    chat: Option<String>,
    /// Those of the bot with this id or fingerprint
    #[arg(long)]
    bot: Option<String>,
    /// Those of this scope or, on a guard, this limit
    #[arg(long)]
    scope: Option<String>,
    /// Those on this platform
    #[arg(long)]
    platform: Option<String>,
    /// Those with just this key. An empty one picks those that cover a whole bot
    #[arg(skip)]
    key: Option<String>,
    /// Every freeze
    #[arg(long)]
    all: bool,
}

impl Selection {
    /// Lifts the freezes, and lists them.
    pub(crate) async fn lift(&self, engine: &Engine) -> Result<Listing, (StatusCode, String)> {
        let given = [&self.chat, &self.bot, &self.scope, &self.platform, &self.key];
        if !self.all && given.iter().all(|value| value.is_none()) {
            let why = "say which freezes to lift: by chat, bot, scope or platform, or all";
            return Err((StatusCode::BAD_REQUEST, why.to_owned()));
        }
        let mut freezes = engine.freezes();
        freezes.retain(|(label, _)| self.covers(label));
        engine.lift(|label| self.covers(label)).await.map_err(|error| {
            let why = format!(
                "the freeze was not lifted, because Redis could not be told ({error}): try again"
            );
            (StatusCode::SERVICE_UNAVAILABLE, why)
        })?;
        for (Label { platform, bot, scope, key }, _) in &freezes {
            tracing::info!(platform, bot, scope, key, "an operator lifted a freeze");
        }
        Ok(Listing::new(freezes, engine.now()))
    }

    fn covers(&self, label: &Label) -> bool {
        let chat = label.key.split(' ').next().unwrap_or_default();
        [
            (&self.chat, chat),
            (&self.key, &label.key),
            (&self.bot, &label.bot),
            (&self.scope, &label.scope),
            (&self.platform, &label.platform),
        ]
        .into_iter()
        .all(|(wanted, actual)| wanted.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(actual)))
    }
}
