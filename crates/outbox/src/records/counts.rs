use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::storage::Stage;

/// How many of a job's recipients have ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// All of them, without duplicates.
    pub recipients: u64,
    /// Those that have not ended.
    pub pending: u64,
    /// The platform took the message.
    pub sent: u64,
    /// The platform turned it down.
    pub failed: u64,
    /// It left, and no answer came.
    pub unknown: u64,
    /// Its time ran out.
    pub expired: u64,
    /// The job was cancelled first, or they were dropped or left out.
    pub cancelled: u64,
}

impl Counts {
    pub(crate) fn waiting(recipients: u64) -> Self {
        Self { recipients, pending: recipients, ..Self::default() }
    }

    /// Those that have ended as anything but sent.
    pub fn lost(&self) -> u64 {
        self.failed + self.unknown + self.expired + self.cancelled
    }

    pub(crate) fn add_ended(&mut self, more: Self) {
        (self.sent, self.failed) = (self.sent + more.sent, self.failed + more.failed);
        (self.unknown, self.expired) = (self.unknown + more.unknown, self.expired + more.expired);
        self.cancelled += more.cancelled;
    }

    pub(crate) fn ended(&self) -> u64 {
        self.recipients.saturating_sub(self.pending)
    }

    pub(crate) fn shift(&mut self, from: Stage, to: Stage) {
        *self.of(from) = self.of(from).saturating_sub(1);
        *self.of(to) += 1;
    }

    pub(crate) fn of(&mut self, stage: Stage) -> &mut u64 {
        match stage {
            Stage::Behind | Stage::Ready | Stage::Claimed | Stage::Flying => &mut self.pending,
            Stage::Sent => &mut self.sent,
            Stage::Failed => &mut self.failed,
            Stage::Unknown => &mut self.unknown,
            Stage::Expired => &mut self.expired,
            Stage::Cancelled => &mut self.cancelled,
        }
    }
}
