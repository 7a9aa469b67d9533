use serde::{Deserialize, Serialize};

/// All that a bot is known by.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct BotNames {
    pub(crate) platform: String,
    /// Its public id, or else its fingerprint.
    pub(crate) bot: String,
    /// Its name in the config or, on a guard, in its identity.
    pub(crate) name: Option<String>,
    pub(crate) fingerprint: String,
}

impl BotNames {
    /// What people call it.
    pub(crate) fn shown(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.bot)
    }

    pub(crate) fn includes(&self, given: &str) -> bool {
        [self.shown(), &self.bot, &self.fingerprint].iter().any(|it| it.eq_ignore_ascii_case(given))
    }
}
