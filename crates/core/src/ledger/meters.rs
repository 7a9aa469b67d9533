use smallvec::SmallVec;

use super::meter::Meter;
use crate::table::{Expires, Table};
use crate::{Charge, Key, Time};

/// Every meter, found by its key and then by its limit.
#[derive(Debug)]
pub(super) struct Meters {
    by_key: Table<Key, OfKey>,
}

type OfKey = SmallVec<[Meter; 1]>;

impl Expires for OfKey {
    fn is_over(&self, now: Time) -> bool {
        self.iter().all(|meter| meter.is_idle(now))
    }
}

impl Meters {
    pub(super) fn new(max_keys: usize) -> Self {
        Self { by_key: Table::new(max_keys) }
    }

    pub(super) fn set_cap(&mut self, max_keys: usize) {
        self.by_key.set_cap(max_keys);
    }

    pub(super) fn has_room_for(&mut self, charges: &[Charge], now: Time) -> bool {
        self.by_key.has_room(now)
            || charges.iter().all(|charge| self.by_key.get_mut(&charge.counter.key).is_some())
    }

    /// Looks at a charge's meter without creating it, so that a refused call leaves no trace.
    pub(super) fn read<T>(&mut self, charge: &Charge, now: Time, f: impl FnOnce(&Meter) -> T) -> T {
        let limit = charge.counter.limit;
        let of_key = self.by_key.get_mut(&charge.counter.key);
        match of_key.and_then(|meters| meters.iter_mut().find(|meter| meter.limit == limit)) {
            Some(meter) => {
                meter.update(charge, now);
                f(meter)
            }
            None => f(&Meter::new(charge)),
        }
    }

    /// A charge's meter, under the rule that it last saw.
    pub(super) fn of(&mut self, charge: &Charge) -> &mut Meter {
        let limit = charge.counter.limit;
        let meters = self.by_key.get_or_insert(charge.counter.key, OfKey::new);
        let place = meters.iter().position(|meter| meter.limit == limit).unwrap_or_else(|| {
            meters.push(Meter::new(charge));
            meters.len() - 1
        });
        &mut meters[place]
    }

    pub(super) fn merge(&mut self, from: Key, into: Key, now: Time) {
        for meter in self.by_key.remove(&from).into_iter().flatten() {
            let meters = self.by_key.get_or_insert(into, OfKey::new);
            match meters.iter_mut().find(|other| other.limit == meter.limit) {
                Some(other) => other.absorb(&meter, now),
                None => meters.push(meter),
            }
        }
    }
}
