use std::sync::Arc;
use std::time::Duration;

use super::bucket::Bucket;
use super::meter_rule::{MeterRule, MeterRules};
use super::window::Window;
use crate::rule::Terms;
use crate::{Charge, Leeway, LimitId, Rule, Time};

/// When only a response can free a slot, the caller is told to ask again no sooner than this.
const ASK_AGAIN: Duration = Duration::from_millis(5);
/// Timers fire late. Spread departures may catch up by this much, or the rate would sag.
const CATCH_UP: Duration = Duration::from_millis(4);

/// One limit's state for one key: what is spent, and what is held by calls in flight.
#[derive(Clone, Debug)]
pub(crate) struct Meter {
    shared: Arc<MeterRule>,
    spent: Spent,
    held: u32,
    /// No call in flight reserved its units before this time.
    held_since: Time,
    next_departure: Time,
    /// From when the latest call counts.
    latest: Time,
    /// The same calls in a token bucket, by which a burst is judged.
    as_bucket: Bucket,
}

#[derive(Clone, Debug)]
enum Spent {
    Window(Window),
    Bucket(Bucket),
}

impl Meter {
    pub(super) fn new(shared: Arc<MeterRule>) -> Self {
        let spent = match shared.rule.burst() {
            Some(_) => Spent::Bucket(Bucket::default()),
            None => Spent::Window(Window::new(&shared.rule)),
        };
        let (held_since, next_departure, latest, as_bucket) = Default::default();
        Self { shared, spent, held: 0, held_since, next_departure, latest, as_bucket }
    }

    /// Brings the meter up to `now` and under the newest rule, keeping what is spent.
    pub(super) fn update(&mut self, charge: &Charge, rules: &mut MeterRules, now: Time) {
        if let Spent::Window(window) = &mut self.spent {
            window.forget_expired(&self.shared.rule, now);
        }
        if charge.edition >= self.shared.edition && charge.rule != self.shared.rule {
            let old = std::mem::replace(self, Self::new(rules.of(charge)));
            self.absorb(&old, now);
        } else if charge.edition > self.shared.edition {
            self.shared = rules.of(charge);
        }
    }

    pub(super) fn limit(&self) -> LimitId {
        self.shared.limit
    }

    pub(super) fn edition(&self) -> u32 {
        self.shared.edition
    }

    pub(crate) fn rule(&self) -> Rule {
        self.shared.rule
    }

    /// How many units count at `now`, up to which the meter must have been brought.
    pub(crate) fn used(&self, now: Time) -> u32 {
        self.held.saturating_add(match &self.spent {
            Spent::Window(window) => window.len(),
            Spent::Bucket(bucket) => bucket.owed(&self.shared.rule, now),
        })
    }

    /// Takes on all that `other` has spent and holds.
    pub(crate) fn absorb(&mut self, other: &Self, now: Time) {
        match &other.spent {
            Spent::Window(window) => {
                for (stamp, units) in window.contents_for(&self.shared.rule) {
                    self.spend(units, stamp);
                }
            }
            Spent::Bucket(bucket) => _ = self.spend(bucket.owed(&other.shared.rule, now), now),
        }
        self.held = self.held.saturating_add(other.held);
        self.held_since = self.held_since.min(other.held_since);
        self.next_departure = self.next_departure.max(other.next_departure);
    }

    /// The earliest moment at which `cost` fits. A cost over the limit fits an empty meter.
    pub(crate) fn free_at(&self, cost: u32, terms: &Terms, now: Time) -> Time {
        let rule = self.shared.rule.on(terms);
        let units = cost.min(rule.capacity());
        let floor = self.held_since.max(now - rule.largest_credit());
        let mut free_at = match &self.spent {
            Spent::Window(window) => window.free_at(&rule, units, self.held, floor),
            Spent::Bucket(bucket) => bucket.free_at(&rule, units, self.held, floor),
        };
        if terms.burst > 0 {
            let tolerant = Rule::bucket(rule.count(), rule.period(), terms.burst.into());
            free_at = free_at.min(self.as_bucket.free_at(&tolerant, cost, self.held, floor));
        }
        if !terms.gap.is_zero() {
            let latest = if self.held > 0 { self.latest.max(floor) } else { self.latest };
            free_at = free_at.max(latest + terms.gap);
        }
        let needs_a_response = self.held.saturating_add(units) > rule.capacity();
        if needs_a_response { free_at.max(now + ASK_AGAIN) } else { free_at }
    }

    /// The earliest moment at which a charge fits once `ahead` other units have gone.
    pub(crate) fn free_behind(
        &self,
        ahead: u32,
        Charge { cost, terms, .. }: &Charge,
        now: Time,
    ) -> Time {
        let rule = self.shared.rule.on(terms);
        let capacity = rule.capacity();
        // The units that go in a burst do not have to wait for the steady rate.
        let ahead = ahead.saturating_sub(terms.burst.saturating_sub(1).into());
        let wanted = ahead.saturating_add(capacity.min(*cost));
        let (first, rest) = match self.spent {
            // Each slot of a window is used again one period later.
            Spent::Window(_) => {
                let rounds = wanted.saturating_sub(1) / capacity;
                (wanted - rounds * capacity, rule.period().saturating_mul(rounds))
            }
            Spent::Bucket(_) => {
                (wanted.min(capacity), rule.time_for(wanted.saturating_sub(capacity)))
            }
        };
        let at_own_pace = self.free_at(1, terms, now).max(now) + terms.gap.saturating_mul(ahead);
        at_own_pace.max(self.free_at(first, terms, now).max(now) + rest)
    }

    pub(crate) fn next_departure(&self) -> Time {
        self.next_departure
    }

    pub(crate) fn hold(&mut self, &Charge { cost, terms, .. }: &Charge, now: Time) {
        if self.held == 0 {
            self.held_since = now;
        }
        self.held = self.held.saturating_add(cost);
        if let Some(gap) = self.shared.rule.on(&terms).gap_after(cost) {
            self.next_departure = self.next_departure.clamp(now - CATCH_UP, now) + gap;
        }
    }

    pub(crate) fn let_go(&mut self, cost: u32) {
        self.held = self.held.saturating_sub(cost);
    }

    /// Spends `cost` as of `since`, and tells from when to when it counts.
    pub(crate) fn spend(&mut self, cost: u32, since: Time) -> (Time, Time) {
        self.latest = self.latest.max(since);
        self.as_bucket.spend(&self.shared.rule, cost, since);
        self.as_bucket.limit_debt(&self.shared.rule, Leeway::LARGEST_BURST.into(), self.latest);
        self.count(cost, since)
    }

    /// As [`spend`](Self::spend), without tracking bursts, which only a sender uses.
    pub(crate) fn count(&mut self, cost: u32, since: Time) -> (Time, Time) {
        match &mut self.spent {
            Spent::Window(window) => (since, window.spend(&self.shared.rule, cost, since)),
            Spent::Bucket(bucket) => bucket.spend(&self.shared.rule, cost, since),
        }
    }

    /// Spends `cost` although it does not fit. The meter ends up just full, and not in debt.
    pub(crate) fn overfill(&mut self, cost: u32, now: Time) {
        self.count(cost, now);
        match &mut self.spent {
            Spent::Window(window) => window.keep_newest(self.shared.rule.count()),
            Spent::Bucket(bucket) => {
                bucket.limit_debt(&self.shared.rule, self.shared.rule.capacity(), now);
            }
        }
    }

    /// Undoes a [`count`](Self::count), given the span that it returned.
    pub(crate) fn refund(&mut self, cost: u32, (since, until): (Time, Time), now: Time) {
        match &mut self.spent {
            Spent::Window(window) => window.remove(&self.shared.rule, cost, since),
            // What the bucket has earned back since is not given twice.
            Spent::Bucket(bucket) => bucket.refund(until.since(since.max(now))),
        }
    }

    pub(crate) fn is_idle(&self, now: Time) -> bool {
        let clear_at = match &self.spent {
            Spent::Window(window) => window.empty_at(&self.shared.rule),
            Spent::Bucket(bucket) => bucket.full_at(),
        };
        self.held == 0 && clear_at.max(self.as_bucket.full_at()) <= now
    }
}
