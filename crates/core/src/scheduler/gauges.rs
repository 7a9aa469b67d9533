//! Gauges are limits that only response headers show: which routes share one, how many calls
//! remain, and when it resets.
//!
//! The number that remains is used as a limit on calls in flight, which the ledger counts.

use std::time::Duration;

use super::Scheduler;
use super::gates::Obstacle;
use super::gauge_levels::GaugeReading;
use crate::{Action, Call, CallId, Charge, Counter, Freeze, Record, Rule, Time};

impl Scheduler {
    /// A response has shown where a call's gauge stands or, with `None`, that its route has no
    /// limit. It comes before [`handle_outcome`](Self::handle_outcome).
    pub fn handle_reading(&mut self, id: CallId, reading: Option<GaugeReading>, now: Time) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        let Some(route) = entry.call.gauge.as_ref().map(|gauge| gauge.route) else { return };
        entry.departure.is_read = true;
        let Some(reading) = reading else {
            return self.gauges.note_unlimited(route, now);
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
        let left = self.gauges.left(call, now).filter(|_| !self.shares_ledger).unwrap_or(1);
        call.gauge.iter().flat_map(|gauge| gauge.counters()).map(move |Counter { limit, key }| {
            let mut charge = Charge::new(limit, key, Rule::window(u32::MAX, Duration::ZERO), 1);
            charge.terms.count = Some(left);
            charge
        })
    }
}
