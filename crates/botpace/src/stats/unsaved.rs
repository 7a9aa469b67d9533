//! What waits in memory for the history's next write. Nothing of a body is kept, because even an
//! error can quote a message's text.

use std::net::IpAddr;
use std::time::Duration;

use botpace_core::{Outcome, Time};
use botpace_profile::Classified;
use botpace_tower::{CallEvent, Fate};

use super::failures::{Cause, Failure};
use super::{BotNames, Counts, TokenCheck, outcome_of, seconds_of};

const SLOW: Duration = Duration::from_secs(5);
/// Enough for hours of a disk that hangs.
const MOST_MINUTES: usize = 256;

/// All that has happened since the last write.
#[derive(Default)]
pub(crate) struct Batch {
    /// The minutes of all bots together.
    pub(crate) totals: Vec<Minute>,
    pub(crate) bots: Vec<UnsavedBot>,
}

pub(crate) struct UnsavedBot {
    pub(crate) names: BotNames,
    /// Whether the platform has ever accepted its token.
    pub(crate) is_accepted: bool,
    pub(crate) minutes: Vec<Minute>,
    pub(crate) calls: Vec<LoggedCall>,
}

/// A minute's counts. botpace's own 429s have one of these for each limit.
#[derive(Clone)]
pub(crate) struct Minute {
    /// Since 1970.
    pub(crate) number: u64,
    /// The limit, or empty.
    pub(crate) refused_by: String,
    pub(crate) counts: Counts,
    /// How many calls should have been logged, and found no room.
    pub(crate) unlisted: u32,
}

#[derive(Default)]
pub(super) struct Minutes(pub(super) Vec<Minute>);

/// A slow, refused or failed call.
pub(crate) struct LoggedCall {
    pub(crate) at: Time,
    pub(crate) route: String,
    pub(crate) chat: String,
    pub(crate) address: Option<IpAddr>,
    pub(crate) outcome: &'static str,
    pub(crate) status: Option<u16>,
    pub(crate) cause: Option<&'static str>,
    pub(crate) held_by: Option<String>,
    pub(crate) queued: Duration,
    pub(crate) waited: Duration,
    pub(crate) took: Duration,
    pub(crate) retry_after: Option<Duration>,
}

impl Batch {
    pub(crate) fn is_empty(&self) -> bool {
        self.totals.is_empty() && self.bots.is_empty()
    }
}

impl Minutes {
    pub(super) fn add(&mut self, event: &CallEvent<'_>, counts: Counts, is_unlisted: bool) {
        let (number, unlisted) = (seconds_of(event.at) / 60, u32::from(is_unlisted));
        let refused_by = if counts.own_429s > 0 { event.held_by.unwrap_or("none") } else { "" };
        let mut latest = self.0.iter_mut().rev().take_while(|it| it.number >= number);
        if let Some(minute) = latest.find(|it| it.number == number && it.refused_by == refused_by) {
            minute.counts.add(counts);
            minute.unlisted = minute.unlisted.saturating_add(unlisted);
        } else if self.0.len() < MOST_MINUTES {
            self.0.push(Minute { number, refused_by: refused_by.to_owned(), counts, unlisted });
        }
    }
}

impl LoggedCall {
    pub(super) fn is_wanted(event: &CallEvent<'_>) -> bool {
        match event.fate {
            Fate::Attempted { outcome: Outcome::Answered, took, .. } => {
                event.queued_for + event.waited + took >= SLOW && !event.call.streams()
            }
            Fate::Merged | Fate::Queued => false,
            _ => true,
        }
    }

    pub(super) fn of(event: &CallEvent<'_>, failure: Option<Failure>) -> Self {
        let (status, took, retry_after) = match event.fate {
            Fate::Attempted { outcome: Outcome::Paused(pause), status, took } => {
                (status, took, pause.wait)
            }
            Fate::Attempted { status, took, .. } => (status, took, None),
            _ => (None, Duration::ZERO, None),
        };
        let is_token_check = event.head.extensions.get::<TokenCheck>().is_some();
        // Without the error's words, the blame on a payload or a recipient would be a guess.
        let is_read = event.response.is_some_and(|(_, body)| !body.is_empty());
        let cause = failure.map(|it| it.cause).filter(|it| is_read || !it.is_of_one_call());
        Self {
            at: event.at,
            route: if is_token_check { "token check" } else { event.call.route() }.to_owned(),
            chat: chat_of(event.call),
            address: event.caller.and_then(|caller| caller.address),
            outcome: Some(outcome_of(event.fate)).filter(|it| *it != "ok").unwrap_or("slow"),
            status: status.map(|status| status.as_u16()),
            cause: cause.map(Cause::name),
            held_by: event.held_by.map(str::to_owned),
            queued: event.queued_for,
            waited: event.waited,
            took,
            retry_after,
        }
    }
}

/// A sender's mistake can put a text or a token in the chat's place.
fn chat_of(call: &Classified<'_>) -> String {
    match call.chat_label() {
        chat if chat.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => chat,
        chat if chat.contains(char::is_whitespace) => "(not an id)".to_owned(),
        chat => call.redactor().redact(&chat),
    }
}
