use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use botpace_profile::Classified;

/// One hang-up is an accident. This many are a timeout that is too short.
const KEEPS_HAPPENING: u32 = 3;
/// Nobody sets so short a timeout. Such a caller was cancelled or killed.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(200);

/// Notices callers that give up before their hold is over, and says once what to change.
#[derive(Debug, Default)]
pub(super) struct Impatience {
    waiting: AtomicU32,
}

impl Impatience {
    pub(super) fn note_waiting(&self, call: &Classified<'_>, waited: Duration) {
        if waited < SHORTEST_TIMEOUT || !is_time_to_say(&self.waiting) {
            return;
        }
        let seconds = waited.as_secs_f64();
        let hold = (seconds.round() - 1.0).max(0.0);
        tracing::warn!(
            bot = call.bot_label(),
            client = call.default_hold().0,
            "callers keep hanging up after about {seconds:.1} s, and their calls are not sent: \
             raise the client's read timeout, or add `/wait-{hold}s` to its base URL so that it \
             gets a 429 in time",
        );
    }
}

fn is_time_to_say(hang_ups: &AtomicU32) -> bool {
    hang_ups.fetch_add(1, Ordering::Relaxed) == KEEPS_HAPPENING - 1
}
