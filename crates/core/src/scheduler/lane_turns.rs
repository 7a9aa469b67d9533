use crate::Lane;

/// A lane that has been passed over this often goes next, which keeps it a tenth of the turns.
pub(super) const PASSED_OVER_AT_MOST: u8 = 9;

/// Which lanes have a call waiting.
pub(super) type Waiting = [bool; Lane::COUNT];

/// Whose turn it is among the lanes: the highest, unless a lower one is owed its share.
#[derive(Debug, Default)]
pub(super) struct LaneTurns {
    passed_over: [u8; Lane::COUNT],
}

impl LaneTurns {
    /// The rank of the lane that goes next.
    pub(super) fn pick(&self, waiting: Waiting) -> Option<usize> {
        let ranks = || (0..Lane::COUNT).filter(|rank| waiting[*rank]);
        ranks().find(|rank| self.passed_over[*rank] >= PASSED_OVER_AT_MOST).or(ranks().next())
    }

    pub(super) fn served(&mut self, lane: Lane, waiting: Waiting) {
        self.passed_over[lane.rank()] = 0;
        for (passed_over, waits) in self.passed_over.iter_mut().zip(waiting).skip(lane.rank() + 1) {
            *passed_over = if waits { passed_over.saturating_add(1) } else { 0 };
        }
    }

    /// Makes this lane go next, whatever the others are owed.
    pub(super) fn favour(&mut self, lane: Lane) {
        self.passed_over = [0; Lane::COUNT];
        self.passed_over[lane.rank()] = PASSED_OVER_AT_MOST;
    }
}
