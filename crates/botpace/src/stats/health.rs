use botpace_profile::Role;
use serde::{Deserialize, Serialize};

/// Whether a bot's messages are getting through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Health {
    Healthy,
    /// Its calls are turned down, or get no answer.
    Failing,
    /// The platform keeps answering 429.
    Drifting,
    Recovering,
    /// A freeze or a penalty holds it.
    Paused,
    /// Its queued calls are overdue.
    Delayed,
    /// botpace itself is refusing it.
    Limited,
}

/// What the calls that matter most are called. A verdict is worded for a bot's owner on a gateway,
/// and for an API's owner on a guard.
pub(super) fn noun(role: Role) -> &'static str {
    if role == Role::Guard { "call" } else { "message" }
}

/// Who gives botpace's own 429s, at the start of a sentence.
pub(super) fn refuser(role: Role) -> &'static str {
    if role == Role::Guard { "The guard" } else { "botpace" }
}
