//! Recent refusals, kept until they form a pattern or are too old to.

use std::time::Duration;

use smallvec::SmallVec;

use super::guesses::{SEVERAL, TOGETHER};
use crate::table::Expires;
use crate::{Key, Time};

/// A chat's two refusals make a pattern only this close together.
const CYCLE_REMEMBERED: Duration = Duration::from_secs(10 * 60);

/// A run of refusals that came close together.
#[derive(Debug)]
pub(super) struct Episode {
    pub(super) chats: SmallVec<[Key; SEVERAL]>,
    /// The fewest units that the platform had accepted before any of the run's first refusals.
    /// `None` if one of those refusals says nothing about the rate.
    pub(super) accepted: Option<u32>,
    pub(super) last: Time,
}

impl Expires for Episode {
    fn is_over(&self, now: Time) -> bool {
        self.last + TOGETHER < now
    }
}

/// What a chat has accepted since it was refused.
#[derive(Debug)]
pub(super) struct Cycle {
    pub(super) refused: Time,
    pub(super) wait: Duration,
    /// The first and the last call of a run with no lull, and their number.
    pub(super) run: Option<(Time, Time, u32)>,
}

impl Expires for Cycle {
    fn is_over(&self, now: Time) -> bool {
        self.refused + CYCLE_REMEMBERED < now
    }
}
