use std::time::Duration;

use crate::time::nanos;
use crate::{Rule, Time};

/// A token bucket, kept as the moment at which it is full again.
#[derive(Clone, Debug, Default)]
pub(super) struct Bucket {
    full_at: Time,
}

impl Bucket {
    /// When `units` more fit, beside `held` ones in flight that cannot count from before `floor`.
    pub(super) fn free_at(&self, rule: &Rule, units: u32, held: u32, floor: Time) -> Time {
        let wanted = held.saturating_add(units);
        match rule.capacity().checked_sub(wanted) {
            Some(spare) => self.full_at - rule.time_for(spare),
            None => self.full_at.max(floor) + rule.time_for(wanted - rule.capacity()),
        }
    }

    /// Takes `cost` at `since`, and tells from when to when the bucket earns it back.
    pub(super) fn spend(&mut self, rule: &Rule, cost: u32, since: Time) -> (Time, Time) {
        let start = self.full_at.max(since);
        self.full_at = start + rule.time_for(cost);
        (start, self.full_at)
    }

    pub(super) fn refund(&mut self, worth: Duration) {
        self.full_at = self.full_at - worth;
    }

    pub(super) fn limit_debt(&mut self, rule: &Rule, units: u32, now: Time) {
        self.full_at = self.full_at.min(now + rule.time_for(units));
    }

    pub(super) fn full_at(&self) -> Time {
        self.full_at
    }

    /// How many tokens are missing at `now`.
    pub(super) fn owed(&self, rule: &Rule, now: Time) -> u32 {
        let owed = nanos(self.full_at.since(now)).div_ceil(nanos(rule.time_for(1)).max(1));
        u32::try_from(owed).unwrap_or(u32::MAX)
    }
}
