//! Whether a bot's calls are getting through, as their latest results show.

use std::time::Duration;

use botpace_core::{Outcome, Time};
use botpace_profile::{Blame, text_of};
use botpace_tower::{CallEvent, Fate};
use http::StatusCode;

use super::health::noun;
use super::{Health, Role};

/// After this long, a result no longer counts towards the share of failures, and a read that works
/// shows that an outage is over.
const LATELY: Duration = Duration::from_secs(5 * 60);
/// The share of failures is taken over this many results.
const REMEMBERED: u32 = 20;
/// This many results in a row are a pattern, be they failures or successes.
const SEVERAL: u32 = 3;
/// A list often has a few blocked users in a row.
const MANY_RECIPIENTS: u32 = 10;

#[derive(Clone, Copy)]
pub(super) struct Failure {
    pub(super) cause: Cause,
    status: Option<StatusCode>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Token,
    Payload,
    Recipient,
    /// The call left, and no usable answer came.
    Outage,
    Unreachable,
}

/// Messages are followed apart from other calls, so that a bot's polling cannot hide their failure.
#[derive(Default)]
pub(super) struct Failures {
    messages: Results,
    others: Results,
}

#[derive(Default)]
struct Results {
    latest_at: Time,
    /// How many there have been in all, and how many of the latest in a row have failed.
    total: u32,
    streak: u32,
    latest_failure: Option<Failure>,
    /// One bit for each recent result, the newest lowest. It is set for a failure that is not the
    /// recipient's doing.
    recent_failures: u32,
    recent: u32,
}

impl Failure {
    pub(super) fn of(event: &CallEvent<'_>) -> Option<Self> {
        let Fate::Attempted { outcome, status, .. } = event.fate else { return None };
        let cause = match (outcome, status) {
            (Outcome::Answered | Outcome::Paused(_), _) => return None,
            (Outcome::NotSent, _) => Cause::Unreachable,
            (Outcome::Rejected | Outcome::Mended, Some(status)) => {
                let body = event.response.map(|(headers, body)| text_of(headers, body));
                match event.call.blame(status, &body.unwrap_or_default()) {
                    Blame::Token => Cause::Token,
                    Blame::Recipient => Cause::Recipient,
                    _ => Cause::Payload,
                }
            }
            _ => Cause::Outage,
        };
        Some(Self { cause, status })
    }

    /// What is wrong, and what to do about it.
    fn in_words(self, role: Role) -> String {
        let status = self.status.filter(|it| !it.is_success());
        let status = status.map(|it| format!(" ({})", it.as_u16())).unwrap_or_default();
        let (wrong, remedy) = match (role, self.cause) {
            (Role::Gateway, Cause::Token) => (
                "the platform refuses its token",
                "Check that the token is whole and has not been revoked",
            ),
            (Role::Gateway, Cause::Payload) => {
                ("the platform rejects the content", "Check the markup, length and fields")
            }
            (Role::Gateway, Cause::Recipient) => (
                "the platform refuses the recipient",
                "Check the chat ids, and that the bot may write there",
            ),
            (Role::Gateway, Cause::Outage) => (
                "the platform gives no usable answer",
                "Check its status, and any proxy on the way",
            ),
            (Role::Gateway, Cause::Unreachable) => (
                "the platform cannot be reached",
                "Check the network, the proxy and the upstream's URL",
            ),
            (Role::Guard, Cause::Token) => ("the API refuses its token", "It needs a valid one"),
            (Role::Guard, Cause::Payload | Cause::Recipient) => {
                ("the API answers with an error", "The API's own log says why")
            }
            (Role::Guard, Cause::Outage | Cause::Unreachable) => {
                ("the API is failing or out of reach", "Check the upstream")
            }
        };
        format!("{wrong}{status}. {remedy}.")
    }
}

impl Cause {
    /// Whether it lies in the call itself, so that other calls can work meanwhile.
    pub(super) fn is_of_one_call(self) -> bool {
        matches!(self, Self::Payload | Self::Recipient)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::Payload => "payload",
            Self::Recipient => "recipient",
            Self::Outage => "outage",
            Self::Unreachable => "unreachable",
        }
    }
}

impl Failures {
    /// Notes the result of an attempt that was not a 429.
    pub(super) fn add(&mut self, event: &CallEvent<'_>, failure: Option<Failure>) {
        if event.call.chat().is_some() && !event.call.is_idempotent() {
            return self.messages.add(failure, event.at);
        }
        // "Not found" or "not modified" is a working platform's answer to a read or an edit.
        let failure = failure.filter(|it| !it.cause.is_of_one_call());
        self.others.add(failure, event.at);
    }

    pub(super) fn has_sent_message(&self) -> bool {
        self.messages.streak < self.messages.total
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.has_sent_message() || self.others.streak < self.others.total
    }

    /// Says what is wrong, if calls are not getting through.
    pub(super) fn verdict(&self, role: Role, now: Time) -> Option<(Health, String)> {
        let Self { messages, others } = self;
        let of_others =
            others.verdict("call", role).filter(|_| others.latest_at >= messages.latest_at);
        let Some(of_messages) = messages.verdict(noun(role), role) else {
            return of_others.map(|verdict| (Health::Failing, verdict));
        };
        // A read that works shows nothing of a message's content or recipient.
        let is_mended = messages.latest_failure.is_some_and(|it| !it.cause.is_of_one_call())
            && others.latest_at > messages.latest_at
            && others.streak == 0
            && now >= messages.latest_at + LATELY;
        Some(match is_mended {
            true => (Health::Recovering, "Its last messages failed. It has tried none since, and its other calls work again.".to_owned()),
            false => (Health::Failing, of_messages),
        })
    }

    /// Mentions a failure that is no pattern yet, if it was the latest message's. A blocked user is
    /// worth a word only while no message has got through.
    pub(super) fn latest(&self, role: Role) -> Option<String> {
        let failure = self.messages.latest_failure.filter(|_| self.messages.streak > 0)?;
        let noun = noun(role);
        (failure.cause != Cause::Recipient || !self.has_sent_message())
            .then(|| format!("Its last {noun} has failed: {}", failure.in_words(role)))
    }
}

impl Results {
    fn add(&mut self, failure: Option<Failure>, now: Time) {
        if now >= self.latest_at + LATELY {
            (self.recent, self.recent_failures) = (0, 0);
        }
        (self.latest_at, self.total) = (now, self.total.saturating_add(1));
        self.streak = if failure.is_some() { self.streak.saturating_add(1) } else { 0 };
        let counts = failure.is_some_and(|it| it.cause != Cause::Recipient);
        self.recent = REMEMBERED.min(self.recent + 1);
        self.recent_failures =
            (self.recent_failures << 1 | u32::from(counts)) & ((1 << REMEMBERED) - 1);
        self.latest_failure = failure.or(self.latest_failure);
    }

    fn verdict(&self, noun: &str, role: Role) -> Option<String> {
        let failure = self.latest_failure?;
        // Fewer are enough if nothing has ever got through.
        let enough = match failure.cause {
            Cause::Token => 1,
            Cause::Recipient => self.total.clamp(SEVERAL, MANY_RECIPIENTS),
            _ => self.total.min(SEVERAL),
        };
        let (failed, recent) = (self.recent_failures.count_ones(), self.recent);
        let has_recovered = self.recent_failures.trailing_zeros() >= SEVERAL;
        let which = match self.streak {
            1 if enough == 1 => format!("Its last {noun} has"),
            streak if streak >= enough => format!("Its last {streak} {noun}s have"),
            _ if failed >= SEVERAL && failed * 2 >= recent && !has_recovered => {
                format!("{failed} of its last {recent} {noun}s have")
            }
            _ => return None,
        };
        Some(format!("{which} failed: {}", failure.in_words(role)))
    }
}
