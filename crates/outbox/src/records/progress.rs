//! How fast a job has been going lately.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::moment::Moment;

/// A rate is taken over at least this long and this many recipients, once the job has had them. The
/// number keeps a limit such as 20 a minute from looking like a burst and then a standstill.
const SPAN: Duration = Duration::from_secs(10);
const RECIPIENTS: u64 = 100;
/// Before this, a job's first answers may still be on their way.
const TOO_EARLY: Duration = Duration::from_secs(3);

/// Two moments in a job's recent past, with how many recipients had ended by each.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    older: (Moment, u64),
    newer: (Moment, u64),
}

impl Progress {
    pub(crate) fn starting(now: Moment, ended: u64) -> Self {
        Self { older: (now, ended), newer: (now, ended) }
    }

    pub(crate) fn note(&mut self, now: Moment, ended: u64) {
        let (at, ended_then) = self.newer;
        if ended < ended_then {
            // A retry has made some recipients pending again.
            *self = Self::starting(now, ended);
        } else if now.since(at) >= SPAN && ended - ended_then >= RECIPIENTS {
            *self = Self { older: self.newer, newer: (now, ended) };
        }
    }

    /// The seconds that each recipient has lately taken, if there has been time to tell.
    pub(crate) fn seconds_each(&self, now: Moment, ended: u64) -> Option<f64> {
        let (span, recipients) = (now.since(self.older.0), ended.saturating_sub(self.older.1));
        (span >= TOO_EARLY && recipients > 0).then(|| span.as_secs_f64() / recipients as f64)
    }
}
