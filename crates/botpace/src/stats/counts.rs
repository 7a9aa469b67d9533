//! The figures that every tile and chart is made of, so that they agree.

use botpace_core::Outcome;
use botpace_tower::{CallEvent, Fate};
use serde::{Deserialize, Serialize};

/// What happened in a second, a minute or an hour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counts {
    /// The requests that were passed on, reads and repeats included.
    pub(crate) attempts: u32,
    /// Those of them that a limit counts.
    pub(crate) paced: u32,
    /// The attempts that were turned down or got no usable answer, and the calls that could not
    /// leave.
    pub(crate) errors: u32,
    pub(crate) platform_429s: u32,
    pub(crate) own_429s: u32,
    pub(crate) longest_wait_ms: u32,
}

impl Counts {
    pub(super) fn of(event: &CallEvent<'_>) -> Self {
        let longest_wait_ms =
            (event.queued_for + event.waited).as_millis().try_into().unwrap_or(u32::MAX);
        match event.fate {
            Fate::Attempted { outcome, .. } => {
                let has_left = *outcome != Outcome::NotSent;
                let is_429 = matches!(outcome, Outcome::Paused(_));
                Self {
                    attempts: has_left.into(),
                    paced: (has_left && !event.charges.is_empty()).into(),
                    errors: (*outcome != Outcome::Answered && !is_429).into(),
                    platform_429s: is_429.into(),
                    own_429s: 0,
                    longest_wait_ms,
                }
            }
            Fate::Refused => Self { own_429s: 1, longest_wait_ms, ..Self::default() },
            _ => Self::default(),
        }
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.attempts = self.attempts.saturating_add(more.attempts);
        self.paced = self.paced.saturating_add(more.paced);
        self.errors = self.errors.saturating_add(more.errors);
        self.platform_429s = self.platform_429s.saturating_add(more.platform_429s);
        self.own_429s = self.own_429s.saturating_add(more.own_429s);
        self.longest_wait_ms = self.longest_wait_ms.max(more.longest_wait_ms);
    }
}
