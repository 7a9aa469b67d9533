//! What each limit has spent for each key.

mod bucket;
mod meter;
mod window;

use smallvec::SmallVec;

pub(crate) use self::meter::Meter;
use crate::table::{Expires, Table};
use crate::{Charge, Counter, Key, Time};

/// Every meter, found by its key and then by its limit.
#[derive(Debug)]
pub(crate) struct Meters {
    by_key: Table<Key, OfKey>,
}

type OfKey = SmallVec<[Meter; 1]>;

impl Expires for OfKey {
    fn is_over(&self, now: Time) -> bool {
        self.iter().all(|meter| meter.is_idle(now))
    }
}

impl Meters {
    pub(crate) fn new(max_keys: usize) -> Self {
        Self { by_key: Table::new(max_keys) }
    }

    pub(crate) fn set_cap(&mut self, max_keys: usize) {
        self.by_key.set_cap(max_keys);
    }

    pub(crate) fn keys(&self) -> usize {
        self.by_key.len()
    }

    pub(crate) fn has_room_for(&mut self, charges: &[Charge], now: Time) -> bool {
        self.by_key.has_room(now)
            || charges.iter().all(|charge| self.by_key.get_mut(&charge.counter.key).is_some())
    }

    /// Looks at a charge's meter without creating it, so that a refused call leaves no trace.
    pub(crate) fn read<T>(&mut self, charge: &Charge, now: Time, f: impl FnOnce(&Meter) -> T) -> T {
        match self.find(charge.counter) {
            Some(meter) => {
                meter.update(charge, now);
                f(meter)
            }
            None => f(&Meter::new(charge)),
        }
    }

    pub(crate) fn find(&mut self, Counter { limit, key }: Counter) -> Option<&mut Meter> {
        self.by_key.get_mut(&key)?.iter_mut().find(|meter| meter.limit == limit)
    }

    pub(crate) fn clear(&mut self, Counter { limit, key }: Counter) {
        if let Some(meters) = self.by_key.get_mut(&key) {
            meters.retain(|meter| meter.limit != limit);
        }
    }

    /// A charge's meter, under the rule that it last saw.
    pub(crate) fn of(&mut self, charge: &Charge) -> &mut Meter {
        let limit = charge.counter.limit;
        let meters = self.by_key.get_or_insert(charge.counter.key, OfKey::new);
        let place = meters.iter().position(|meter| meter.limit == limit).unwrap_or_else(|| {
            meters.push(Meter::new(charge));
            meters.len() - 1
        });
        &mut meters[place]
    }

    pub(crate) fn merge(&mut self, from: Key, into: Key, now: Time) {
        for meter in self.by_key.remove(&from).into_iter().flatten() {
            let meters = self.by_key.get_or_insert(into, OfKey::new);
            match meters.iter_mut().find(|other| other.limit == meter.limit) {
                Some(other) => other.absorb(&meter, now),
                None => meters.push(meter),
            }
        }
    }
}
