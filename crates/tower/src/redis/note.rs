//! What one node tells all the others.

use std::time::Duration;

use botpace_core::{Alias, Counter, Freeze, Penalty, Scope, Teaching, Time};
use serde::{Deserialize, Serialize};

use super::script_call::{BOARD, DELETE, FREEZE, PREFIX, ScriptCall, Side, freeze_key, millis};

/// The first of the board's keys.
pub(super) const BOARD_HEAD: &str = "botpace:1:{board}:head";
/// The end of a pause must reach a node that was cut off, or it would write the pause back.
const ENDINGS_KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// It is stored as JSON. Its times are its author's, so a reader takes its end from Redis.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Note {
    Frozen(Freeze),
    Lifted(Scope),
    Aliased(Alias),
    Learned(Teaching),
    Penalised(Penalty),
    Pardoned(Counter),
}

/// Whether a note is news, or is being written back and must not undo a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Posting {
    News,
    Again,
}

pub(super) fn board_order(arguments: &[&str]) -> ScriptCall {
    let keys = ["head", "order", "ends", "texts"].map(|it| format!("{PREFIX}:{{board}}:{it}"));
    ScriptCall::new(&BOARD, keys.into(), arguments)
}

impl Note {
    /// Its author and the note, if this release knows its kind.
    pub(super) fn read(text: &[u8], until: Time) -> Option<(u32, Self)> {
        let (author, mut note) = serde_json::from_slice::<(u32, Self)>(text).ok()?;
        if let Self::Penalised(penalty) = &mut note {
            penalty.kept_until = until + penalty.kept_until.since(penalty.until);
        }
        note.end().into_iter().for_each(|end| *end = until);
        Some((author, note))
    }

    /// The change to the key that scripts look at, which binds every node before the note is read.
    /// It answers false if the note is no news.
    pub(super) fn key_order(&self, author: u32, now: Time) -> Option<ScriptCall> {
        let keys = vec![self.subject()];
        match self {
            Self::Frozen(_) => {
                Some(ScriptCall::new(&FREEZE, keys, &[&self.text(author), &self.life(now)]))
            }
            Self::Lifted(_) | Self::Pardoned(_) => Some(ScriptCall::new(&DELETE, keys, &[])),
            _ => None,
        }
    }

    /// What puts it on the board.
    pub(super) fn board_order(&self, posting: Posting, author: u32, now: Time) -> ScriptCall {
        let operation = if posting == Posting::News { "post" } else { "offer" };
        board_order(&[operation, &self.subject(), &self.text(author), &self.life(now)])
    }

    fn text(&self, author: u32) -> String {
        serde_json::to_string(&(author, self)).unwrap_or_default()
    }

    /// How long it is kept, in milliseconds.
    fn life(&self, now: Time) -> String {
        // A penalty that has just been taken back must still be read.
        let least = Duration::from_millis(if matches!(self, Self::Penalised(_)) { 500 } else { 0 });
        millis(self.clone().end().map_or(ENDINGS_KEPT_FOR, |end| end.since(now).max(least)))
    }

    /// A note replaces the last one on its subject.
    pub(super) fn subject(&self) -> String {
        match self {
            Self::Frozen(Freeze { scope, .. }) | Self::Lifted(scope) => freeze_key(*scope),
            Self::Penalised(Penalty { counter, .. }) | Self::Pardoned(counter) => {
                Side::Guard.counter(*counter)
            }
            Self::Aliased(alias) => format!("alias:{:x}", alias.from.to_bits()),
            Self::Learned(teaching) => serde_json::json!(teaching.topic).to_string(),
        }
    }

    fn end(&mut self) -> Option<&mut Time> {
        match self {
            Self::Frozen(Freeze { until, .. })
            | Self::Aliased(Alias { until, .. })
            | Self::Penalised(Penalty { until, .. }) => Some(until),
            Self::Learned(teaching) => Some(&mut teaching.lesson.until),
            Self::Lifted(_) | Self::Pardoned(_) => None,
        }
    }
}
