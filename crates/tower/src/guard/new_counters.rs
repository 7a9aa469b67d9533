//! A token that the API rejects must leave nothing behind.
//!
//! A 401 refunds its own call. But a limit that counts attempts has also charged the calls that
//! were refused meanwhile, which the API never saw. So a counter is removed if it was empty when
//! these calls began, and the API has answered none of them with anything but 401.

use botpace_core::Counter;
use foldhash::HashMap;
use parking_lot::Mutex;

/// The counters of attempts that have calls under way.
#[derive(Debug, Default)]
pub(super) struct NewCounters(pub(super) Mutex<HashMap<Counter, Usage>>);

/// What has happened to a counter since it last had no call under way.
#[derive(Debug, Default)]
pub(super) struct Usage {
    pub(super) calls: usize,
    pub(super) was_empty: bool,
    pub(super) has_refusal: bool,
    pub(super) has_rejection: bool,
    pub(super) has_other_answer: bool,
}
