//! A journal that, like the real one, has freezes at once and the rest within half a second.

use std::collections::BTreeMap;
use std::time::Duration;

use botpace_core::{Ledger, Record, Scheduler, Time};

pub(super) const LAG: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Journal {
    records: Vec<(Time, Record)>,
}

impl Journal {
    pub(super) fn write(&mut self, record: Record, now: Time) {
        self.records.push((now, record));
    }

    pub(super) fn crash(&mut self, now: Time) {
        let is_safe =
            |(at, record): &(Time, Record)| *at + LAG <= now || matches!(record, Record::Frozen(_));
        let written = self.records.iter().rposition(is_safe).map_or(0, |last| last + 1);
        self.records.truncate(written);
    }

    pub(super) fn restore(&self, ledger: &mut Ledger, scheduler: &mut Scheduler, now: Time) {
        let (mut spends, mut freezes, mut aliases) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (_, record) in self.records.iter().cloned() {
            match record {
                Record::Spent(spend) => {
                    _ = spends.insert((spend.lease, spend.charge.counter.limit), spend);
                }
                Record::Released(lease, limit) => _ = spends.remove(&(lease, limit)),
                Record::Frozen(freeze) => _ = freezes.insert(freeze.scope, freeze),
                Record::Lifted(scope) => _ = freezes.remove(&scope),
                Record::Aliased(alias) => aliases.push(alias),
                other => panic!("{other:?}"),
            }
        }
        ledger.restore(spends.into_values().filter(|spend| spend.until > now), now);
        scheduler.restore(freezes.into_values().filter(|freeze| freeze.until > now), aliases, now);
    }
}
