//! The responses that botpace makes itself.

use std::time::Duration;

use botpace_core::{LimitId, Rule, Scope, Time};
use bytes::Bytes;
use http::{Response, StatusCode};

use crate::compile::Limit;
use crate::format::ReplySpec;
use crate::span::timestamp;
use crate::{Classified, Profile, whole_seconds};

/// What fills the blanks.
#[derive(Default)]
pub(crate) struct ReplyValues<'a> {
    message: Option<String>,
    wait: Duration,
    now: Option<Time>,
    limit: Option<(&'a str, Rule)>,
    pub(crate) remaining: u32,
}

impl<'a> ReplyValues<'a> {
    pub(crate) fn of_limit(name: &'a str, rule: Rule, wait: Duration, now: Time) -> Self {
        Self { wait, now: Some(now), limit: Some((name, rule)), ..Self::default() }
    }

    fn get(&self, blank: &str, status: StatusCode) -> Option<String> {
        let rule = self.limit.map(|(_, rule)| rule);
        Some(match blank {
            "status" => status.as_str().to_owned(),
            "message" => self.message.clone().unwrap_or_else(|| reason(status).to_owned()),
            "wait" => whole_seconds(self.wait).max(1).to_string(),
            "exact_wait" if self.wait.is_zero() => "1".to_owned(),
            "exact_wait" => exact_seconds(self.wait),
            "limit" => self.limit.map_or("", |(name, _)| name).to_owned(),
            "count" => rule.map_or(0, |rule| rule.count()).to_string(),
            "window" => rule.map_or(0.0, |rule| rule.period().as_secs_f64()).to_string(),
            "remaining" => self.remaining.to_string(),
            "reset_at" => self.now.map(|now| timestamp(now + self.wait)).unwrap_or_default(),
            _ => return None,
        })
    }

    fn render(&self, reply: &ReplySpec, status: StatusCode) -> Response<Bytes> {
        let status = reply.status().unwrap_or(status);
        reply.render(status, |blank| self.get(blank, status).unwrap_or_default())
    }
}

impl Profile {
    /// The platform's usual refusal. The wait is rounded up to whole seconds, and is never 0.
    pub fn refusal(&self, wait: Duration) -> Response<Bytes> {
        self.render(
            "refusal",
            &ReplyValues { wait, ..ReplyValues::default() },
            StatusCode::TOO_MANY_REQUESTS,
        )
    }

    /// An error in the platform's shape, which reads like `Bad Request: the cause`.
    pub fn error(&self, status: StatusCode, cause: &str) -> Response<Bytes> {
        let message = Some(format!("{}: {cause}", reason(status)));
        self.render("error", &ReplyValues { message, ..ReplyValues::default() }, status)
    }

    /// The reply named `acknowledgement`: the success of an edit that has yet to be sent, for a
    /// platform that has no [`Dialect`](crate::Dialect).
    pub fn acknowledgement(&self) -> Option<Response<Bytes>> {
        Some(
            ReplyValues::default()
                .render(self.spec.replies.get("acknowledgement")?, StatusCode::OK),
        )
    }

    fn render(&self, reply: &str, values: &ReplyValues<'_>, status: StatusCode) -> Response<Bytes> {
        match self.spec.replies.get(reply) {
            Some(reply) => values.render(reply, status),
            None => values.render(&ReplySpec::plain(reply == "refusal"), status),
        }
    }
}

impl Classified<'_> {
    /// The platform's refusal of this call, in the words of the limit that is in its way, if one
    /// is.
    pub fn refusal(&self, wait: Duration, limit: Option<LimitId>, now: Time) -> Response<Bytes> {
        let charge = self.charges().into_iter().find(|it| Some(it.counter.limit) == limit);
        let limit = limit.and_then(|id| self.profile.limit_by_id(id));
        let values = match limit {
            Some(Limit { name, spec, .. }) => {
                ReplyValues::of_limit(name, charge.map_or(spec.rule(None), |it| it.rule), wait, now)
            }
            None => ReplyValues { wait, now: Some(now), ..ReplyValues::default() },
        };
        self.refuse(limit, values)
    }

    /// The refusal of this call during a freeze. The widest frozen scope that has words of its own
    /// gives them.
    pub fn frozen(
        &self,
        wait: Duration,
        is_frozen: impl Fn(Scope) -> bool,
        now: Time,
    ) -> Response<Bytes> {
        let replies = self.scopes().filter_map(|(name, scope)| {
            self.profile.spec.scopes.get(name)?.refusal.as_ref().filter(|_| is_frozen(scope))
        });
        let values = ReplyValues { wait, now: Some(now), ..ReplyValues::default() };
        match replies.last() {
            Some(reply) => self.profile.render(reply, &values, StatusCode::TOO_MANY_REQUESTS),
            None => self.refuse(None, values),
        }
    }

    /// The platform's answer to this call while it cannot count.
    pub fn failure(&self, now: Time) -> Response<Bytes> {
        let (failure, route) = (&self.profile.spec.failure, self.route);
        let reply = route.failure.as_ref().or(failure.reply.as_ref()).or(route.refusal.as_ref());
        let message = Some(failure.message.clone());
        let values =
            ReplyValues { message, wait: failure.wait, now: Some(now), ..ReplyValues::default() };
        self.profile.render(
            reply.map_or("refusal", |it| it),
            &values,
            StatusCode::TOO_MANY_REQUESTS,
        )
    }

    pub(crate) fn refuse(
        &self,
        limit: Option<Limit<'_>>,
        mut values: ReplyValues<'_>,
    ) -> Response<Bytes> {
        let status = StatusCode::TOO_MANY_REQUESTS;
        let value_of = |blank: &str| {
            values
                .get(blank, status)
                .unwrap_or_else(|| self.value(blank).unwrap_or_default().into())
        };
        values.message = limit.and_then(|limit| Some(limit.spec.message.as_ref()?.fill(value_of)));
        let reply = limit.and_then(|it| it.spec.refusal.as_ref()).or(self.route.refusal.as_ref());
        self.profile.render(reply.map_or("refusal", |it| it), &values, status)
    }
}

/// The same, to the millisecond.
pub(crate) fn exact_seconds(span: Duration) -> String {
    let millis = span.as_nanos().div_ceil(1_000_000);
    format!("{}.{:03}", millis / 1_000, millis % 1_000)
}

fn reason(status: StatusCode) -> &'static str {
    match status {
        // Client libraries know this status by its older name.
        StatusCode::PAYLOAD_TOO_LARGE => "Request Entity Too Large",
        _ => status.canonical_reason().unwrap_or("Error"),
    }
}
