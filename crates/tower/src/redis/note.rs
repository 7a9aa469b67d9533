//! What one node tells all the others.

use std::time::Duration;

use botpace_core::{Alias, Counter, Freeze, Grant, Penalty, Scope, SharedLesson, Time};
use serde::{Deserialize, Serialize};

use super::script_call::{BOARD, DELETE, FREEZE, PREFIX, ScriptCall, Side, freeze_key, millis};

/// The first of the board's keys.
pub(super) const BOARD_HEAD: &str = "botpace:1:{board}:head";
/// The end of a pause must reach a node that was cut off, or it would write the pause back.
const ENDINGS_KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// A change that every node must learn of, stored as JSON. Its times are on its author's clock, so
/// a reader replaces its end with the time that Redis says it has left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Note {
    Frozen(Freeze),
    Lifted(Scope),
    Aliased(Alias),
    Learned(SharedLesson),
    Penalised(SharedPenalty),
    Pardoned(Counter),
    Granted(Grant),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SharedPenalty {
    #[serde(flatten)]
    pub(crate) penalty: Penalty,
    /// How long after the penalty's end its counter will still be full.
    #[serde(default)]
    pub(crate) full_for: Duration,
}

pub(super) fn board_script(arguments: &[&str]) -> ScriptCall {
    let keys = ["head", "order", "ends", "texts"].map(|it| format!("{PREFIX}:{{board}}:{it}"));
    ScriptCall::new(&BOARD, keys.into(), arguments)
}

impl Note {
    /// Of a penalty whose counter has room by the time it ends.
    pub(crate) fn penalised(penalty: Penalty) -> Self {
        Self::Penalised(SharedPenalty { penalty, full_for: Duration::ZERO })
    }

    /// Its author and the note, if this release knows its kind.
    pub(super) fn read(text: &[u8], until: Time) -> Option<(u32, Self)> {
        let (author, mut note) = serde_json::from_slice::<(u32, Self)>(text).ok()?;
        match &mut note {
            Self::Penalised(SharedPenalty { penalty, .. }) => {
                penalty.kept_until = until + penalty.kept_until.since(penalty.until);
            }
            Self::Granted(grant) => grant.until = until - grant.kept_until.since(grant.until),
            _ => {}
        }
        note.end().into_iter().for_each(|end| *end = until);
        Some((author, note))
    }

    /// Changes the key that the scripts check, so that every node obeys the note even before it has
    /// read it. The script answers false if Redis already holds a longer freeze.
    pub(super) fn key_script(&self, author: u32, now: Time) -> Option<ScriptCall> {
        let keys = vec![self.subject()];
        match self {
            Self::Frozen(_) => {
                Some(ScriptCall::new(&FREEZE, keys, &[&self.text(author), &self.life(now)]))
            }
            Self::Lifted(_) | Self::Pardoned(_) => Some(ScriptCall::new(&DELETE, keys, &[])),
            _ => None,
        }
    }

    /// Puts the note on the board. The operation `post` replaces any note on the same subject.
    /// `offer` does not, so that a note which is written back cannot undo a later one.
    pub(super) fn board_script(&self, operation: &str, author: u32, now: Time) -> ScriptCall {
        board_script(&[operation, &self.subject(), &self.text(author), &self.life(now)])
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

    /// What the note is about. The board keeps only the latest note on each subject.
    pub(super) fn subject(&self) -> String {
        match self {
            Self::Frozen(Freeze { scope, .. }) | Self::Lifted(scope) => freeze_key(*scope),
            Self::Penalised(SharedPenalty { penalty: Penalty { counter, .. }, .. })
            | Self::Pardoned(counter) => Side::Guard.counter(*counter),
            Self::Granted(grant) => format!("grant:{:x}", grant.id().to_bits()),
            Self::Aliased(alias) => format!("alias:{:x}", alias.from.to_bits()),
            Self::Learned(shared) => serde_json::json!(shared.topic).to_string(),
        }
    }

    fn end(&mut self) -> Option<&mut Time> {
        match self {
            Self::Frozen(Freeze { until, .. })
            | Self::Aliased(Alias { until, .. })
            | Self::Granted(Grant { kept_until: until, .. })
            | Self::Penalised(SharedPenalty { penalty: Penalty { until, .. }, .. }) => Some(until),
            Self::Learned(shared) => Some(&mut shared.lesson.until),
            Self::Lifted(_) | Self::Pardoned(_) => None,
        }
    }
}
