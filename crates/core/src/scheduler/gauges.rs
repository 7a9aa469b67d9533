//! Gauges are limits that only response headers show: which routes share one, how many calls
//! remain, and when it resets.
//!
//! The number that remains is used as a limit on calls in flight, which the ledger counts.

use std::time::Duration;

use super::Scheduler;
use super::gates::Obstacle;
use crate::table::{Expires, Table, TableCap};
use crate::{
    Action, Call, CallId, Charge, ClassId, Counter, Freeze, Key, Label, LimitId, NotUntil, Record,
    Rule, Scope, Time,
};

const NAME_REMEMBERED: Duration = Duration::from_secs(60 * 60);
/// After its reset a gauge is taken to be full for this long. Then its state is unknown again.
const WHOLE_FOR: Duration = Duration::from_secs(60);

/// The gauge that a call spends from: a limit that only responses show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gauge {
    route: Key,
    resource: Key,
    /// The route's own counter for the resource.
    pub(super) own: Counter,
    /// The one that it shares with other routes, as far as is known. `None` if it has no limit.
    pub(super) shared: Option<Counter>,
}

/// What a response shows of a [`Gauge`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GaugeReading {
    /// The platform's name for the limit. Routes with the same name share it.
    pub name: Option<Key>,
    /// How many calls it allows.
    pub count: u32,
    /// How many of those are left.
    pub remaining: u32,
    /// When all are left again.
    pub resets_in: Duration,
    /// The limit in words, if nothing is left.
    pub label: Label,
}

#[derive(Debug)]
pub(super) struct Gauges {
    names: Table<Key, Name>,
    levels: Table<Counter, Level>,
}

#[derive(Debug)]
struct Name {
    /// `None` for a route that has no limit.
    key: Option<Key>,
    until: Time,
}

#[derive(Clone, Copy, Debug)]
struct Level {
    count: u32,
    remaining: u32,
    resets: Time,
    /// The wait announced to a window's first call. No window is shorter than that.
    period: Duration,
    read: Time,
}

impl Expires for Name {
    fn is_over(&self, now: Time) -> bool {
        self.until <= now
    }
}

impl Expires for Level {
    fn is_over(&self, now: Time) -> bool {
        self.resets + WHOLE_FOR <= now
    }
}

impl Gauge {
    /// The limit that calls on `route` have for `resource`. Both are keys within the call's bot.
    pub fn new(limit: LimitId, route: Key, resource: Key) -> Self {
        let own = counter(limit, resource, route);
        Self { route, resource, own, shared: Some(own) }
    }

    /// Calls that left before the limit's name was known are on the route's own counter, so both
    /// count.
    pub(super) fn counters(&self) -> impl Iterator<Item = Counter> + use<> {
        let other = self.shared.filter(|shared| *shared != self.own);
        self.shared.map(|_| self.own).into_iter().chain(other)
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = Scope> + use<> {
        self.counters()
            .map(|Counter { limit, key }| Scope { class: ClassId::from_bits(limit.to_bits()), key })
    }
}

fn counter(limit: LimitId, resource: Key, name: Key) -> Counter {
    Counter { limit, key: resource.child([name.to_bits().to_le_bytes()]) }
}

impl Level {
    fn left(&self, now: Time) -> u32 {
        if now < self.resets { self.remaining } else { self.count }
    }
}

impl Gauges {
    pub(super) fn new(cap: &TableCap) -> Self {
        Self { names: Table::new(cap), levels: Table::new(cap) }
    }

    /// Brings a call's gauge up to what is known of its route.
    pub(super) fn resolve(&self, call: &mut Call, now: Time) {
        let Some(gauge) = &mut call.gauge else { return };
        let name = self.names.get(&gauge.route, now).map_or(Some(gauge.route), |name| name.key);
        gauge.shared = name.map(|name| counter(gauge.own.limit, gauge.resource, name));
    }

    /// When a call can go behind `ahead` others, at the earliest, unless that is now.
    pub(super) fn wait(&self, call: &Call, ahead: u32, now: Time) -> Option<NotUntil> {
        let counter = call.gauge.as_ref()?.shared?;
        let level = self.levels.get(&counter, now)?;
        let windows = ahead.checked_sub(level.left(now))? / level.count;
        let resets = if now < level.resets { level.resets } else { now + level.period };
        Some(NotUntil { until: resets + level.period.saturating_mul(windows), counter })
    }

    /// The call got no reading, and may have spent a unit all the same.
    pub(super) fn assume_spent(&mut self, call: &Call) {
        if let Some(level) = call.gauge.as_ref().and_then(|it| self.levels.get_mut(&it.shared?)) {
            level.remaining = level.remaining.saturating_sub(1);
        }
    }

    fn name(&mut self, route: Key, key: Option<Key>, now: Time) {
        if self.names.has_room_for(&route, now) {
            self.names.insert(route, Name { key, until: now + NAME_REMEMBERED });
        }
    }

    fn note(&mut self, counter: Counter, reading: &GaugeReading, left_at: Time, now: Time) {
        let GaugeReading { count, remaining, resets_in, .. } = *reading;
        let (count, known) = (count.max(1), self.levels.get(&counter, now).copied());
        let is_first = remaining.saturating_add(1) >= count;
        let period = if is_first { resets_in } else { known.map_or(resets_in, |it| it.period) };
        let mut level = Level { count, remaining, resets: now + resets_in, period, read: now };
        // Calls that were in flight together may be answered in any order.
        if let Some(other) = known.filter(|other| left_at < other.read && now < other.resets) {
            level.remaining = remaining.min(other.remaining);
            level.resets = level.resets.max(other.resets);
        }
        if self.levels.has_room_for(&counter, now) {
            self.levels.insert(counter, level);
        }
    }
}

impl Scheduler {
    /// A response has shown where a call's gauge stands or, with `None`, that its route has no
    /// limit. It comes before [`handle_outcome`](Self::handle_outcome).
    pub fn handle_reading(&mut self, id: CallId, reading: Option<GaugeReading>, now: Time) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        let Some(route) = entry.call.gauge.as_ref().map(|gauge| gauge.route) else { return };
        entry.departure.is_read = true;
        let Some(reading) = reading else {
            // One response that lacks its headers does not outweigh one that had them.
            if self.gauges.names.get(&route, now).is_none_or(|name| name.key.is_none()) {
                self.gauges.name(route, None, now);
            }
            return;
        };
        let name = reading.name.unwrap_or(route);
        self.gauges.name(route, Some(name), now);
        self.gauges.resolve(&mut entry.call, now);
        let Some(gauge) = &entry.call.gauge else { return };
        let Some(shared) = gauge.shared else { return };
        self.gauges.note(shared, &reading, entry.departure.at, now);
        gauge.counters().for_each(|counter| self.gates.open(Obstacle::Limit(counter), now));

        // Other nodes, and this one after a restart, lack the reading, so it is recorded as a
        // freeze.
        if reading.remaining == 0 {
            let (until, label) = (now + reading.resets_in, &reading.label);
            let freezes = gauge.scopes().map(|scope| Freeze {
                scope,
                until,
                long: false,
                label: label.clone(),
            });
            self.actions.extend(freezes.map(Record::Frozen).map(Action::Record));
        }
    }

    /// The charges that allow only as many calls in flight as the gauge has left, or one if that is
    /// unknown. With a shared ledger it is always unknown, since each node sees only its own
    /// responses.
    pub(super) fn gauge_charges(&self, call: &Call, now: Time) -> impl Iterator<Item = Charge> {
        let level = call.gauge.as_ref().and_then(|it| self.gauges.levels.get(&it.shared?, now));
        let left = level.filter(|_| !self.shares_ledger).map_or(1, |level| level.left(now));
        call.gauge.iter().flat_map(|gauge| gauge.counters()).map(move |Counter { limit, key }| {
            let mut charge = Charge::new(limit, key, Rule::window(u32::MAX, Duration::ZERO), 1);
            charge.terms.count = Some(left);
            charge
        })
    }
}
