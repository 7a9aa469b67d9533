use std::time::Duration;

use super::bucket::Bucket;
use super::window::Window;
use crate::{Charge, LimitId, Rule, Time};

/// When only a response can free a slot, the caller is told to ask again no sooner than this.
const ASK_AGAIN: Duration = Duration::from_millis(5);
/// Timers fire late. Spread departures may catch up by this much, or the rate would sag.
const CATCH_UP: Duration = Duration::from_millis(4);

/// One limit's state for one key: what is spent, and what is held by calls in flight.
#[derive(Clone, Debug)]
pub(crate) struct Meter {
    pub(super) limit: LimitId,
    rule: Rule,
    edition: u32,
    spent: Spent,
    held: u32,
    /// None of what is held was reserved before this.
    held_since: Time,
    next_departure: Time,
}

#[derive(Clone, Debug)]
enum Spent {
    Window(Window),
    Bucket(Bucket),
}

impl Meter {
    pub(crate) fn new(&Charge { counter, rule, edition, .. }: &Charge) -> Self {
        let spent = match rule.burst() {
            Some(_) => Spent::Bucket(Bucket::default()),
            None => Spent::Window(Window::default()),
        };
        let (held_since, next_departure) = (Time::EPOCH, Time::EPOCH);
        Self { limit: counter.limit, rule, edition, spent, held: 0, held_since, next_departure }
    }

    /// Brings the meter up to `now` and under the newest rule, keeping what is spent.
    pub(crate) fn update(&mut self, charge: &Charge, now: Time) {
        if let Spent::Window(window) = &mut self.spent {
            window.forget_expired(&self.rule, now);
        }
        self.edition = self.edition.max(charge.edition);
        if charge.edition == self.edition && charge.rule != self.rule {
            let old = std::mem::replace(self, Self::new(charge));
            self.absorb(&old, now);
        }
    }

    /// A copy that is brought up to `now`, and under the charge's rule if that was loaded later.
    pub(crate) fn as_of(&self, charge: &Charge, now: Time) -> Self {
        let rule = if charge.edition > self.edition { charge.rule } else { self.rule };
        let mut copy = self.clone();
        copy.update(&Charge { rule, ..*charge }, now);
        copy
    }

    pub(crate) fn rule(&self) -> Rule {
        self.rule
    }

    /// How many units count at `now`, up to which the meter must have been brought.
    pub(crate) fn used(&self, now: Time) -> u32 {
        match &self.spent {
            Spent::Window(window) => window.len(),
            Spent::Bucket(bucket) => bucket.owed(&self.rule, now),
        }
    }

    /// Takes on all that `other` has spent and holds.
    pub(crate) fn absorb(&mut self, other: &Self, now: Time) {
        match &other.spent {
            Spent::Window(window) => window.stamps().for_each(|stamp| _ = self.spend(1, stamp)),
            Spent::Bucket(bucket) => _ = self.spend(bucket.owed(&other.rule, now), now),
        }
        self.held = self.held.saturating_add(other.held);
        self.held_since = self.held_since.min(other.held_since);
        self.next_departure = self.next_departure.max(other.next_departure);
    }

    /// The earliest moment at which `cost` fits. A cost over the limit fits an empty meter.
    pub(crate) fn free_at(&self, cost: u32, now: Time) -> Time {
        let units = cost.min(self.rule.capacity());
        let floor = self.held_since.max(now - self.rule.largest_credit());
        let free_at = match &self.spent {
            Spent::Window(window) => window.free_at(&self.rule, units, self.held, floor),
            Spent::Bucket(bucket) => bucket.free_at(&self.rule, units, self.held, floor),
        };
        let needs_a_response = self.held.saturating_add(units) > self.rule.capacity();
        if needs_a_response { free_at.max(now + ASK_AGAIN) } else { free_at }
    }

    /// The earliest moment at which `cost` fits once `ahead` other units have gone.
    pub(crate) fn free_behind(&self, ahead: u32, cost: u32, now: Time) -> Time {
        let capacity = self.rule.capacity();
        let wanted = ahead.saturating_add(cost.min(capacity));
        let (first, rest) = match self.spent {
            // Each slot of a window is used again one period later.
            Spent::Window(_) => {
                let rounds = wanted.saturating_sub(1) / capacity;
                (wanted - rounds * capacity, self.rule.period().saturating_mul(rounds))
            }
            Spent::Bucket(_) => {
                (wanted.min(capacity), self.rule.time_for(wanted.saturating_sub(capacity)))
            }
        };
        self.free_at(first, now).max(now) + rest
    }

    pub(crate) fn next_departure(&self) -> Time {
        self.next_departure
    }

    pub(crate) fn hold(&mut self, cost: u32, now: Time) {
        if self.held == 0 {
            self.held_since = now;
        }
        self.held = self.held.saturating_add(cost);
        if let Some(gap) = self.rule.gap_after(cost) {
            self.next_departure = self.next_departure.clamp(now - CATCH_UP, now) + gap;
        }
    }

    pub(crate) fn let_go(&mut self, cost: u32) {
        self.held = self.held.saturating_sub(cost);
    }

    /// Spends `cost` as of `since`, and tells from when to when it counts.
    pub(crate) fn spend(&mut self, cost: u32, since: Time) -> (Time, Time) {
        match &mut self.spent {
            Spent::Window(window) => (since, window.spend(&self.rule, cost, since)),
            Spent::Bucket(bucket) => bucket.spend(&self.rule, cost, since),
        }
    }

    /// Spends `cost` although it does not fit. The meter ends up just full, and not in debt.
    pub(crate) fn overfill(&mut self, cost: u32, now: Time) {
        self.spend(cost, now);
        match &mut self.spent {
            Spent::Window(window) => window.keep_newest(self.rule.count()),
            Spent::Bucket(bucket) => bucket.forgive_debt(&self.rule, now),
        }
    }

    /// Undoes a [`spend`](Self::spend), given what that told.
    pub(crate) fn refund(&mut self, cost: u32, (since, until): (Time, Time), now: Time) {
        match &mut self.spent {
            Spent::Window(window) => window.remove(cost, since),
            // What the bucket has earned back since is not given twice.
            Spent::Bucket(bucket) => bucket.refund(until.since(since.max(now))),
        }
    }

    pub(crate) fn is_idle(&self, now: Time) -> bool {
        let clear_at = match &self.spent {
            Spent::Window(window) => window.empty_at(&self.rule),
            Spent::Bucket(bucket) => bucket.full_at(),
        };
        self.held == 0 && clear_at <= now
    }
}
