//! What an attempt means for its items.

use std::time::Duration;

use botpace_core::Outcome;
use botpace_profile::{Blame, Classified};
use botpace_tower::{Delivered, Undelivered};
use http::StatusCode;
use serde_json::Value;

use crate::records::Wait;

#[derive(Clone, Debug, Default)]
pub(super) enum Verdict {
    /// With the ids of the messages.
    Sent(Vec<String>),
    Rejected(Blame, String),
    /// The platform turned down its markup, for this reason, and it is to go as plain text.
    MarkupRejected(String),
    /// The chat has this new id.
    Moved(String),
    /// It may have got through. It is not to go again within the wait, if at all.
    Doubt {
        reason: String,
        wait: Duration,
        may_recur: bool,
    },
    /// The platform asked for a pause, of this long if it said.
    Paused(Duration, String),
    /// It did not get as far as the platform.
    Unreached(String),
    /// Its own chat's limits leave no room for this long.
    Parked(Duration, Wait),
    /// It was not tried.
    #[default]
    Withdrawn,
}

impl Verdict {
    /// Also gives the response's JSON.
    pub(super) fn of(
        Delivered { outcome, is_success, response, .. }: Delivered,
        call: &Classified<'_>,
    ) -> (Self, Value) {
        let doubt = |reason, wait, may_recur| Self::Doubt { reason, wait, may_recur };
        let (status, body) = match response {
            Ok(response) => (response.status(), response.into_body()),
            Err(why @ Undelivered::NotSent(_)) => {
                return (Self::Unreached(why.to_string()), Value::Null);
            }
            Err(why) => return (doubt(why.to_string(), Duration::ZERO, false), Value::Null),
        };
        let posting = call.profile().posting();
        let (json, reason) = (body.parse().unwrap_or_default(), || call.reason(status, &body));
        // Ids are stored, so secrets are removed from them too. A number cannot hold one.
        let redacted = |id: &String| match id.parse::<f64>() {
            Ok(_) => id.clone(),
            Err(_) => call.redactor().redact(id),
        };
        let verdict = match outcome {
            Outcome::Paused(pause) if pause.repeatable && !status.is_server_error() => {
                Self::Paused(pause.wait.unwrap_or_default(), reason())
            }
            Outcome::Paused(pause) => doubt(reason(), pause.wait.unwrap_or_default(), false),
            Outcome::Rejected => match (posting.moved_to(&json), call.blame(status, &body)) {
                (Some(chat), _) => Self::Moved(redacted(&chat)),
                (_, Blame::Part) => doubt(reason(), Duration::ZERO, true),
                (_, blame) => Self::Rejected(blame, reason()),
            },
            _ if is_success => {
                Self::Sent(posting.message_ids(&json).iter().map(redacted).collect())
            }
            // A 500 may be the call's own doing, and the other server errors are an outage.
            _ if status.is_server_error() => {
                doubt(reason(), Duration::ZERO, status == StatusCode::INTERNAL_SERVER_ERROR)
            }
            // A redirect or a portal's page does not show whether the call got through first.
            _ => {
                let reason = format!("the answer does not confirm it: {}", reason());
                doubt(reason, Duration::ZERO, false)
            }
        };
        (verdict, json)
    }

    /// Whether the platform may have charged for it.
    pub(super) fn may_be_out(&self) -> bool {
        matches!(self, Self::Sent(_) | Self::Doubt { .. })
    }
}
