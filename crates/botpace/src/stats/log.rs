//! Recent slow, refused and failed calls. Nothing of a body is kept: an error can quote its text.

use std::collections::VecDeque;
use std::time::Duration;

use botpace_core::Outcome;
use botpace_tower::{CallEvent, Fate};
use serde::Serialize;

use super::{outcome_of, timestamp};

const MOST_ENTRIES: usize = 500;
const SLOW: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Log(VecDeque<Entry>);

#[derive(Clone, Serialize)]
pub(crate) struct Entry {
    at: String,
    platform: String,
    bot: String,
    route: String,
    chat: String,
    outcome: &'static str,
    status: Option<u16>,
    waited_ms: u128,
    took_ms: u128,
    held_by: Option<String>,
}

impl Entry {
    /// `None` for a call that went well.
    pub(super) fn of(event: &CallEvent<'_>) -> Option<Self> {
        let CallEvent { call, fate, at, waited, held_by, .. } = *event;
        let (status, took, is_fine) = match fate {
            Fate::Attempted { outcome, status, took } => {
                let is_quick = call.streams() || waited + took < SLOW;
                (status, took, *outcome == Outcome::Answered && is_quick)
            }
            _ => (None, Duration::ZERO, matches!(fate, Fate::Merged | Fate::Queued)),
        };
        (!is_fine).then(|| Self {
            at: timestamp(at),
            platform: call.profile().name().to_owned(),
            bot: call.bot_label(),
            route: call.route().to_owned(),
            chat: call.chat_label(),
            outcome: Some(outcome_of(fate)).filter(|outcome| *outcome != "ok").unwrap_or("slow"),
            status: status.map(|status| status.as_u16()),
            waited_ms: waited.as_millis(),
            took_ms: took.as_millis(),
            held_by: held_by.map(str::to_owned),
        })
    }
}

impl Log {
    pub(super) fn add(&mut self, entry: Entry) {
        self.0.truncate(MOST_ENTRIES - 1);
        self.0.push_front(entry);
    }

    pub(super) fn newest_first(&self) -> Vec<Entry> {
        self.0.iter().cloned().collect()
    }
}
