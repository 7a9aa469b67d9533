//! Notices that a bot is set up badly, and logs once what to change.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use botpace_profile::Classified;
use parking_lot::Mutex;

/// One hang-up is an accident. This many are a timeout that is too short.
const KEEPS_HAPPENING: u32 = 3;
/// Nobody sets so short a timeout. Such a caller was cancelled or killed.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(200);
/// A client's timeout must cover the platform's own answer as well as the hold.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Hints {
    hang_ups: AtomicU32,
    /// The advice on short holds that has been logged. There is one text for each known client.
    short_holds: Mutex<BTreeSet<String>>,
    has_logged_stream: AtomicBool,
}

impl Hints {
    /// A caller has hung up while its call was waiting.
    pub(super) fn hung_up(&self, call: &Classified<'_>, waited: Duration) {
        if waited < SHORTEST_TIMEOUT
            || self.hang_ups.fetch_add(1, Ordering::Relaxed) != KEEPS_HAPPENING - 1
        {
            return;
        }
        let seconds = waited.as_secs_f64();
        let hold = (seconds.round() - 1.0).max(0.0);
        tracing::warn!(
            bot = call.bot_label(),
            client = call.default_hold().0,
            "callers keep hanging up after about {seconds:.1} s, and their calls are not sent: \
             raise the client's and any proxy's read timeout, or add `/wait-{hold}s` to its base URL so that it \
             gets a 429 in time",
        );
    }

    /// A call was refused under its client's default hold. Returns the advice, if that hold is
    /// short.
    pub(super) fn refused_by_default_hold(&self, call: &Classified<'_>) -> Option<String> {
        let ((client, short), long) = (call.default_hold(), call.interim_hold());
        (short < long).then_some(())?;
        let client = client.unwrap_or("a client of this platform");
        let timeout = (long + TIME_TO_ANSWER).as_secs();
        let (short, long) = (short.as_secs_f64(), long.as_secs_f64());
        let advice = format!(
            "botpace answered 429 to a call that would have waited over {short} s, because {client} \
             may time out soon after that. Raise the client's timeout to {timeout} s and add \
             `/wait-{long}s` to its base URL, or add `/queue` to have sends stored and delivered later. \
             If a proxy is in between, raise its read timeout too."
        );
        if self.short_holds.lock().insert(advice.clone()) {
            tracing::warn!(bot = call.bot_label(), "{advice}");
        }
        Some(advice)
    }

    /// An edit has the `stream` option, and the profile gives no way to acknowledge it.
    pub(super) fn cannot_stream(&self, call: &Classified<'_>) {
        if !self.has_logged_stream.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                platform = call.profile().name(),
                "`stream` has no effect: add `replies.acknowledgement` to the platform's profile"
            );
        }
    }
}
