//! What each limit has spent for each key.

mod bucket;
mod meter;
mod meter_rule;
mod slices;
mod window;

pub(crate) use self::meter::Meter;
use self::meter_rule::MeterRules;
use crate::table::{Expires, Table, TableCap};
use crate::{Charge, Counter, Key, Time};

/// Every meter, found by its key and then by its limit.
#[derive(Debug)]
pub(crate) struct Meters {
    /// The keys are spread over several tables by their last bits. Each is swept on its own, so
    /// that no sweep holds calls up for long. Meters are boxed, because a table is up to half
    /// empty.
    parts: Vec<Table<Key, Box<[Meter]>>>,
    /// The part whose turn it is to be swept.
    next_part: usize,
    rules: MeterRules,
}

impl Expires for Box<[Meter]> {
    fn is_over(&self, now: Time) -> bool {
        self.iter().all(|meter| meter.is_idle(now))
    }
}

impl Meters {
    /// The number of parts must be a power of two.
    pub(crate) fn new(cap: &TableCap, parts: usize) -> Self {
        let parts = (0..parts).map(|_| Table::one_of(parts, cap)).collect();
        Self { parts, next_part: 0, rules: MeterRules::new() }
    }

    pub(crate) fn keys(&self) -> usize {
        self.parts.iter().map(Table::len).sum()
    }

    pub(crate) fn has_room_for(&mut self, keys: impl IntoIterator<Item = Key>, now: Time) -> bool {
        let has_room = (0..self.parts.len()).any(|_| {
            let all = self.keys();
            self.next_part = (self.next_part + 1) & (self.parts.len() - 1);
            let part = &mut self.parts[self.next_part];
            part.has_room_beside(all - part.len(), now)
        });
        has_room
            || keys.into_iter().all(|key| part_of(&mut self.parts, key).get_mut(&key).is_some())
    }

    /// Looks at a charge's meter without creating it, so that a refused call leaves no trace.
    pub(crate) fn read<T>(&mut self, charge: &Charge, now: Time, f: impl FnOnce(&Meter) -> T) -> T {
        match self.current(charge, now) {
            Some(meter) => f(meter),
            None => f(&Meter::new(self.rules.of(charge))),
        }
    }

    /// A charge's meter as of `now`, if it has one.
    pub(crate) fn current(&mut self, charge: &Charge, now: Time) -> Option<&Meter> {
        let meter = find(
            part_of(&mut self.parts, charge.counter.key).get_mut(&charge.counter.key)?,
            charge.counter,
        )?;
        meter.update(charge, &mut self.rules, now);
        Some(meter)
    }

    /// A copy of a charge's meter as of `now`, under the charge's rule if that was loaded later.
    pub(crate) fn copy(&mut self, charge: &Charge, now: Time) -> Meter {
        let found = self.find(charge.counter).cloned();
        let mut copy = found.unwrap_or_else(|| Meter::new(self.rules.of(charge)));
        let rule = if charge.edition > copy.edition() { charge.rule } else { copy.rule() };
        copy.update(&Charge { rule, ..*charge }, &mut self.rules, now);
        copy
    }

    pub(crate) fn find(&mut self, counter: Counter) -> Option<&mut Meter> {
        find(part_of(&mut self.parts, counter.key).get_mut(&counter.key)?, counter)
    }

    pub(crate) fn clear(&mut self, Counter { limit, key }: Counter) {
        if let Some(meters) = part_of(&mut self.parts, key).get_mut(&key) {
            *meters = std::mem::take(meters).into_iter().filter(|it| it.limit() != limit).collect();
        }
    }

    /// A charge's meter, under the rule that it last saw.
    pub(crate) fn of(&mut self, charge: &Charge) -> &mut Meter {
        let meters = part_of(&mut self.parts, charge.counter.key)
            .get_or_insert(charge.counter.key, Box::default);
        let index = meters.iter().position(|meter| meter.limit() == charge.counter.limit);
        let index = index.unwrap_or_else(|| push(meters, Meter::new(self.rules.of(charge))));
        &mut meters[index]
    }

    pub(crate) fn merge(&mut self, from: Key, into: Key, now: Time) {
        for meter in part_of(&mut self.parts, from).remove(&from).into_iter().flatten() {
            let meters = part_of(&mut self.parts, into).get_or_insert(into, Box::default);
            match find(meters, Counter { limit: meter.limit(), key: into }) {
                Some(other) => other.absorb(&meter, now),
                None => _ = push(meters, meter),
            }
        }
    }
}

fn part_of<T>(parts: &mut [T], key: Key) -> &mut T {
    &mut parts[key.to_bits() as usize & (parts.len() - 1)]
}

fn find(meters: &mut [Meter], counter: Counter) -> Option<&mut Meter> {
    meters.iter_mut().find(|meter| meter.limit() == counter.limit)
}

/// Tells the new meter's place.
fn push(meters: &mut Box<[Meter]>, meter: Meter) -> usize {
    let mut more = std::mem::take(meters).into_vec();
    more.reserve_exact(1);
    more.push(meter);
    *meters = more.into();
    meters.len() - 1
}
