//! What must outlive the process.

use std::collections::BTreeMap;

use crate::{Charge, Counter, Key, LeaseId, LimitId, Scope, Time};

/// One change for a journal to store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record {
    /// A charge on a long limit. It replaces an earlier one with the same lease and limit.
    Spent(Spend),
    /// The call with this lease never left, or does not count: forget its charge on this limit.
    Released(LeaseId, LimitId),
    /// A platform announced a pause. It replaces an earlier one with the same scope.
    Frozen(Freeze),
    /// An operator lifted a pause.
    Lifted(Scope),
    /// A reply showed that two keys are one chat.
    Aliased(Alias),
    /// A caller earned a pause. It replaces an earlier one on the same counter.
    Penalised(Penalty),
    /// An operator lifted a penalty: forget it, and its counter's charges under any of its names.
    Pardoned(Counter),
    /// An operator made, changed or removed a grant. It replaces an earlier one with the same id.
    Granted(Box<Grant>),
}

/// A charge that was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spend {
    /// The reservation that made it.
    pub lease: LeaseId,
    /// What was charged.
    pub charge: Charge,
    /// When it began to count, or `None` while the call is in flight.
    pub since: Option<Time>,
    /// When it can be forgotten.
    pub until: Time,
}

/// A pause that a platform announced.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Freeze {
    /// What it covers.
    pub scope: Scope,
    /// When it ends.
    pub until: Time,
    /// Whether it is too long to sit out, so that calls are refused until it ends.
    pub long: bool,
    /// What it covers, for people.
    pub label: Label,
}

/// A pause that a caller earned by crossing a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Penalty {
    /// What it crossed.
    pub counter: Counter,
    /// How far up the ladder it is, from 0.
    pub step: u8,
    /// When the pause ends.
    pub until: Time,
    /// When its step can be forgotten.
    pub kept_until: Time,
    /// The counter, for people.
    pub label: Label,
}

/// Other limits for one caller, for a time. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Grant {
    /// The name of the profile whose limits it changes.
    pub profile: String,
    /// The values that a call must have for these keys.
    pub keys: BTreeMap<String, String>,
    /// The one limit that it changes, if it does not change all of the caller's own.
    pub limit: Option<String>,
    /// What becomes of each count: 500 makes it five times as large.
    pub percent: u32,
    /// Why it was made, for people.
    pub reason: String,
    /// When it ends. Removing a grant sets this to that moment.
    pub until: Time,
    /// When it can be forgotten. That is once no earlier revision could still be in force, so that
    /// a node which missed a removal cannot bring the grant back.
    pub kept_until: Time,
    /// Of two grants with the same id, the one with the greater revision holds.
    pub revision: u64,
}

impl Grant {
    /// A hash of its profile, keys and limit.
    pub fn id(&self) -> Key {
        let keys = self.keys.iter().flat_map(|(name, value)| [name.as_str(), value]);
        Key::of_bot([&self.profile, self.limit.as_deref().unwrap_or("")].into_iter().chain(keys))
    }
}

/// A scope or a counter in words. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Label {
    /// The platform's name.
    pub platform: String,
    /// The bot's public id or fingerprint.
    pub bot: String,
    /// The name of the scope or the limit in the profile.
    pub scope: String,
    /// The chat or method, or nothing for the whole bot.
    pub key: String,
}

/// Another name for a key, such as a group's `@name`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Alias {
    /// The other name.
    pub from: Key,
    /// The key under which both are counted.
    pub into: Key,
    /// When it is forgotten, unless a reply confirms it.
    pub until: Time,
}
