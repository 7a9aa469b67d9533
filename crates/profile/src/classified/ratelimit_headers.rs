//! The headers that tell a caller where its limits stand.

use std::cmp::Reverse;

use botpace_core::{Ruling, Time};
use http::{HeaderMap, HeaderValue};

use super::LimitChecks;
use crate::compile::Limit;
use crate::whole_seconds;

impl LimitChecks<'_> {
    /// Adds the IETF draft's `RateLimit-Policy` and `RateLimit`, with an item for each limit.
    pub fn advertise(&self, ruling: &Ruling, now: Time, headers: &mut HeaderMap) {
        let items = self.enforced(ruling).map(|(Limit { name, .. }, it)| {
            let (quota, window) = (it.rule.count(), whole_seconds(it.rule.period()));
            let gains_in = whole_seconds(it.gains_at.since(now));
            let policy = format!("{name:?};q={quota};w={window}");
            (policy, format!("{name:?};r={};t={gains_in}", it.remaining))
        });
        let (policies, states): (Vec<_>, Vec<_>) = items.unzip();
        for (name, items) in [("ratelimit-policy", policies), ("ratelimit", states)] {
            if let Ok(value) = HeaderValue::try_from(items.join(", "))
                && !value.is_empty()
            {
                headers.append(name, value);
            }
        }
    }

    /// Adds `X-RateLimit-Limit`, `-Remaining` and `-Reset`, which have room for only one limit. That
    /// is the one which keeps the caller waiting longest, or else has the least left. The reset is
    /// the Unix time at which it next has more room.
    pub fn advertise_tightest(&self, ruling: &Ruling, now: Time, headers: &mut HeaderMap) {
        // A limit that senders learn has headers of its own, often by these very names.
        if self.enforced(ruling).any(|(limit, _)| limit.spec.learned.is_some()) {
            return;
        }
        let standings = self.enforced(ruling).map(|(_, standing)| standing);
        let tightest = standings.max_by_key(|it| (it.fits_at.max(now), Reverse(it.remaining)));
        let Some(it) = tightest else { return };
        let reset = whole_seconds(it.gains_at.max(it.fits_at).since(Time::EPOCH));
        headers.insert("x-ratelimit-limit", it.rule.capacity().into());
        headers.insert("x-ratelimit-remaining", it.remaining.into());
        headers.insert("x-ratelimit-reset", reset.into());
    }
}
