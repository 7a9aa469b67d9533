use std::time::Duration;

use super::bucket::Bucket;
use super::window::Window;
use crate::{Charge, LimitId, Rule, Time};

/// When only a response can free a slot, the caller is told to ask again no sooner than this.
const ASK_AGAIN: Duration = Duration::from_millis(5);
/// Timers fire late. Spread departures may catch up by this much, or the rate would sag.
const CATCH_UP: Duration = Duration::from_millis(4);

/// One limit's state for one key: what is spent, and what is held by calls in flight.
#[derive(Debug)]
pub(super) struct Meter {
    pub(super) limit: LimitId,
    rule: Rule,
    edition: u32,
    spent: Spent,
    held: u32,
    next_departure: Time,
}

#[derive(Debug)]
enum Spent {
    Window(Window),
    Bucket(Bucket),
}

impl Meter {
    pub(super) fn new(&Charge { counter, rule, edition, .. }: &Charge) -> Self {
        let spent = match rule.burst() {
            Some(_) => Spent::Bucket(Bucket::default()),
            None => Spent::Window(Window::default()),
        };
        Self { limit: counter.limit, rule, edition, spent, held: 0, next_departure: Time::EPOCH }
    }

    /// Brings the meter up to `now` and under the newest rule, keeping what is spent.
    pub(super) fn update(&mut self, charge: &Charge, now: Time) {
        if let Spent::Window(window) = &mut self.spent {
            window.forget_expired(&self.rule, now);
        }
        self.edition = self.edition.max(charge.edition);
        if charge.edition == self.edition && charge.rule != self.rule {
            let old = std::mem::replace(self, Self::new(charge));
            self.absorb(&old, now);
        }
    }

    /// Takes on all that `other` has spent and holds.
    pub(super) fn absorb(&mut self, other: &Self, now: Time) {
        match &other.spent {
            Spent::Window(window) => window.stamps().for_each(|stamp| _ = self.spend(1, stamp)),
            Spent::Bucket(bucket) => _ = self.spend(bucket.owed(&other.rule, now), now),
        }
        self.held = self.held.saturating_add(other.held);
        self.next_departure = self.next_departure.max(other.next_departure);
    }

    /// The earliest moment at which `cost` fits. A cost over the limit fits an empty meter.
    pub(super) fn free_at(&self, cost: u32, now: Time) -> Time {
        let units = cost.min(self.rule.capacity());
        let floor = now - self.rule.largest_credit();
        let free_at = match &self.spent {
            Spent::Window(window) => window.free_at(&self.rule, units, self.held, floor),
            Spent::Bucket(bucket) => bucket.free_at(&self.rule, units, self.held, floor),
        };
        let needs_a_response = self.held.saturating_add(units) > self.rule.capacity();
        if needs_a_response { free_at.max(now + ASK_AGAIN) } else { free_at }
    }

    /// The earliest moment at which `cost` fits once `ahead` other units have gone.
    pub(super) fn free_behind(&self, ahead: u32, cost: u32, now: Time) -> Time {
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

    pub(super) fn next_departure(&self) -> Time {
        self.next_departure
    }

    pub(super) fn hold(&mut self, cost: u32, now: Time) {
        self.held = self.held.saturating_add(cost);
        if let Some(gap) = self.rule.gap_after(cost) {
            self.next_departure = self.next_departure.clamp(now - CATCH_UP, now) + gap;
        }
    }

    pub(super) fn let_go(&mut self, cost: u32) {
        self.held = self.held.saturating_sub(cost);
    }

    /// Spends `cost` as of `since`, and tells from when to when it counts.
    pub(super) fn spend(&mut self, cost: u32, since: Time) -> (Time, Time) {
        match &mut self.spent {
            Spent::Window(window) => (since, window.spend(&self.rule, cost, since)),
            Spent::Bucket(bucket) => bucket.spend(&self.rule, cost, since),
        }
    }

    pub(super) fn is_idle(&self, now: Time) -> bool {
        let clear_at = match &self.spent {
            Spent::Window(window) => window.empty_at(&self.rule),
            Spent::Bucket(bucket) => bucket.full_at(),
        };
        self.held == 0 && clear_at <= now
    }
}
