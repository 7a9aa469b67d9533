//! The calls that `/v1/decisions` has let pass, and whose results may still come.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use botpace_core::Time;
use botpace_tower::Passed;

use crate::guard::GuardConfig;

/// The journal merges older charges, and could no longer refund one.
pub(super) const KEPT_FOR: Duration = Duration::from_secs(10 * 60);
const MOST_BYTES: usize = 64 << 20;
/// About what a call takes besides the text of its description.
const BYTES_OF_CALL: usize = 1_500;

pub(super) struct Pending {
    /// By their ids, which rise, so the oldest is first.
    calls: BTreeMap<u64, PendingCall>,
    /// It starts at random, so that an id of another node or an earlier process finds no call.
    next_id: u64,
    bytes: usize,
    dropped: u64,
}

pub(super) struct PendingCall {
    pub(super) passed: Passed,
    /// The config by which it was decided.
    pub(super) config: Arc<GuardConfig>,
    bytes: usize,
    until: Time,
}

impl Pending {
    pub(super) fn new() -> Self {
        Self { calls: BTreeMap::new(), next_id: fastrand::u64(..1 << 63), bytes: 0, dropped: 0 }
    }

    /// How many calls were forgotten early, for lack of room.
    pub(super) fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Gives the call's id. `bytes` is the size of its description.
    pub(super) fn add(
        &mut self,
        passed: Passed,
        config: Arc<GuardConfig>,
        bytes: usize,
        now: Time,
    ) -> u64 {
        let (id, bytes) = (self.next_id, bytes + BYTES_OF_CALL);
        (self.next_id, self.bytes) = (id + 1, self.bytes + bytes);
        while let Some(oldest) = self.calls.first_entry()
            && (oldest.get().until <= now || self.bytes > MOST_BYTES)
        {
            let oldest = oldest.remove();
            self.bytes -= oldest.bytes;
            self.dropped += u64::from(oldest.until > now);
        }
        self.calls.insert(id, PendingCall { passed, config, bytes, until: now + KEPT_FOR });
        id
    }

    pub(super) fn take(&mut self, id: u64, now: Time) -> Option<PendingCall> {
        let call = self.calls.remove(&id)?;
        self.bytes -= call.bytes;
        (call.until > now).then_some(call)
    }
}
