//! All that a sender takes from a response.

use std::time::Duration;

use botpace_core::{Key, Label, Outcome, Reading, Scope};
use http::response::Parts;

use crate::Classified;
use crate::format::Meaning;

/// How an attempt ended, and what its response showed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What it means for the call.
    pub outcome: Outcome,
    /// Whether the platform has said that it carried the call out. An answered call may not have
    /// been: a redirect is an answer too.
    pub is_success: bool,
    /// The keys that turned out to name one chat.
    pub aliases: Vec<(Key, Key)>,
    /// The chats that have written to the bot.
    pub heard: Vec<Key>,
    /// Where its learned limit stands.
    pub reading: Option<Reading>,
    /// It succeeded and showed no such limit, so its route has none.
    pub is_unlimited: bool,
    /// Whether it counts against the sender's address.
    pub is_strike: bool,
    /// What no call is to be made to, and for how long.
    pub stop: Option<(Scope, Duration, Label)>,
}

impl Report {
    /// Whether it brings a freeze.
    pub fn freezes(&self) -> bool {
        matches!(self.outcome, Outcome::Paused(_)) || self.stop.is_some()
    }
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        let (aliases, heard, reading, is_unlimited, is_strike, stop) = Default::default();
        Self { outcome, is_success: false, aliases, heard, reading, is_unlimited, is_strike, stop }
    }
}

impl Classified<'_> {
    /// Reads a response to this call, whose sender may accept a duplicate. `body` matters if
    /// [`reads_body`](Self::reads_body) says so.
    pub fn report(&self, head: &Parts, body: &[u8], at_least_once: bool) -> Report {
        let (found, reading) = (self.recognise(head, body), self.reading(&head.headers));
        let stop =
            found.filter(|(kind, _)| kind.means == Meaning::Stop).and_then(|(kind, wait)| {
                let (name, scope) = self.scopes().find(|it| kind.names_scope(it.0))?;
                Some((
                    scope,
                    wait.or(kind.default_wait.map(|span| span.0))?,
                    self.scope_label(name),
                ))
            });
        let outcome = self.outcome_of(head, body, found, at_least_once);
        let is_done =
            found.is_some_and(|it| matches!(it.0.means, Meaning::Success | Meaning::Done));
        let is_success = outcome == Outcome::Answered && (is_done || head.status.is_success());
        Report {
            // A page from something in between shows nothing of the route's limits.
            is_unlimited: self.profile.learns
                && reading.is_none()
                && head.status.is_success()
                && outcome != Outcome::Unknown,
            outcome,
            is_success,
            aliases: self.aliases(head, body),
            heard: self.heard(head, body),
            is_strike: found.is_some_and(|(kind, _)| kind.strike),
            reading,
            stop,
        }
    }
}
