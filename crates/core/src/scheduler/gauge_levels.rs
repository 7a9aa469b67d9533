//! What responses have shown of each gauge: its name, and how much is left.

use std::time::Duration;

use super::call::counter;
use crate::table::{Expires, Table, TableCap};
use crate::{Call, Counter, Key, Label, NotUntil, Time};

const NAME_REMEMBERED: Duration = Duration::from_secs(60 * 60);
/// After its reset a gauge is taken to be full for this long. Then its state is unknown again.
const WHOLE_FOR: Duration = Duration::from_secs(60);

/// What a response shows of a [`Gauge`](crate::Gauge).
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

    /// How many calls a call's gauge has left, if that is known.
    pub(super) fn left(&self, call: &Call, now: Time) -> Option<u32> {
        Some(self.levels.get(&call.gauge.as_ref()?.shared?, now)?.left(now))
    }

    /// One response that lacks its headers does not outweigh one that had them.
    pub(super) fn note_unlimited(&mut self, route: Key, now: Time) {
        if self.names.get(&route, now).is_none_or(|name| name.key.is_none()) {
            self.name(route, None, now);
        }
    }

    pub(super) fn name(&mut self, route: Key, key: Option<Key>, now: Time) {
        if self.names.has_room_for(&route, now) {
            self.names.insert(route, Name { key, until: now + NAME_REMEMBERED });
        }
    }

    pub(super) fn note(
        &mut self,
        counter: Counter,
        reading: &GaugeReading,
        left_at: Time,
        now: Time,
    ) {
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

#[derive(Debug)]
struct Name {
    /// `None` for a route that has no limit.
    key: Option<Key>,
    until: Time,
}

impl Expires for Name {
    fn is_over(&self, now: Time) -> bool {
        self.until <= now
    }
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

impl Expires for Level {
    fn is_over(&self, now: Time) -> bool {
        self.resets + WHOLE_FOR <= now
    }
}

impl Level {
    fn left(&self, now: Time) -> u32 {
        if now < self.resets { self.remaining } else { self.count }
    }
}
