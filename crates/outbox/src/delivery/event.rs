//! What passes between a delivery and its job's runner.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use botpace_profile::Contact;
use tokio::sync::oneshot;

use super::compose::Load;
use super::verdict::Verdict;
use crate::lease_holder::Fence;
use crate::records::Wait;

/// What a delivery tells its runner.
pub(super) enum Event {
    Leaving(Departure, oneshot::Sender<(Clearance, ClearanceCheck)>),
    /// The whole bot is held up for longer than a moment.
    Held(Wait),
    Finished(Report),
}

#[derive(Clone, Debug)]
pub(super) struct Departure {
    pub(super) numbers: Vec<i64>,
    pub(super) revision: u32,
    /// How many messages may be charged for.
    pub(super) cost: u64,
    /// What it waited for, and the share of that time that went to higher lanes.
    pub(super) waited: (Wait, f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clearance {
    /// It is on disk that the items may have left.
    Go,
    /// The job's budget does not cover the call, so it may only go unpaid.
    Unaffordable,
    Withheld,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    pub(super) load: Load,
    pub(super) verdict: Verdict,
    pub(super) revision: u32,
    /// How many messages were put on the budget when it left.
    pub(super) cost: u64,
    pub(super) has_left: bool,
    /// How long the platform took to answer, if the call went out.
    pub(super) answer_time: Option<Duration>,
    pub(super) file_ids: Vec<(String, String)>,
    /// Its chat, if the answer shows that it has blocked the bot or is gone.
    pub(super) unreachable: Vec<Contact>,
}

impl Report {
    /// For an item that has not left.
    pub(super) fn new(number: i64, revision: u32, verdict: Verdict) -> Self {
        let load = Load { numbers: vec![number], ..Load::default() };
        Self { load, verdict, revision, ..Self::default() }
    }
}

/// Tells whether a clearance is still valid. It is not once this node's lease may have ended, or an
/// operator has changed the job.
#[derive(Clone, Debug)]
pub(super) struct ClearanceCheck {
    fence: Fence,
    operator_edits: Arc<AtomicU64>,
    edits_seen: u64,
}

impl ClearanceCheck {
    pub(super) fn from_now(fence: Fence, operator_edits: Arc<AtomicU64>) -> Self {
        Self { fence, edits_seen: operator_edits.load(Ordering::SeqCst), operator_edits }
    }

    pub(super) fn is_valid(&self) -> bool {
        self.fence.is_open() && self.operator_edits.load(Ordering::SeqCst) == self.edits_seen
    }
}
