use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foldhash::HashMap;

use crate::Time;

/// A value that stops mattering at some point.
pub(crate) trait Expires {
    fn is_over(&self, now: Time) -> bool;
}

impl Expires for Time {
    fn is_over(&self, now: Time) -> bool {
        *self <= now
    }
}

/// Below this size a sweep frees too little to be worth doing.
const SMALLEST_SWEEP: usize = 1024;
/// A full table is swept only this often. Otherwise each refused call would pay for a scan.
const SWEEP_WHEN_FULL: Duration = Duration::from_secs(1);
/// A table that has stopped growing is swept this often, so that it still gives memory back.
const SWEEP_WHEN_STEADY: Duration = Duration::from_secs(60);

/// The most entries in each of an engine's tables. Clones are the same cap, so one change reaches
/// all.
#[derive(Clone, Debug)]
pub(crate) struct TableCap(Arc<AtomicUsize>);

impl TableCap {
    pub(crate) fn new(cap: usize) -> Self {
        Self(Arc::new(cap.into()))
    }

    pub(crate) fn set(&self, cap: usize) {
        self.0.store(cap, Ordering::Relaxed);
    }
}

/// A capped map that drops expired values as it grows, with no timer per key.
#[derive(Debug)]
pub(crate) struct Table<K, V> {
    entries: HashMap<K, V>,
    cap: TableCap,
    smallest_sweep: usize,
    sweep_at_len: usize,
    swept: Time,
}

impl<K: Hash + Eq, V: Expires> Table<K, V> {
    pub(crate) fn new(cap: &TableCap) -> Self {
        Self::one_of(1, cap)
    }

    /// One of several tables that together stand for one.
    pub(crate) fn one_of(parts: usize, cap: &TableCap) -> Self {
        let (entries, cap, smallest_sweep) =
            (HashMap::default(), cap.clone(), SMALLEST_SWEEP / parts);
        Self { entries, cap, smallest_sweep, sweep_at_len: smallest_sweep, swept: Time::EPOCH }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &K> {
        self.entries.keys()
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether another key fits. Ask before adding one: this is what sweeps.
    pub(crate) fn has_room(&mut self, now: Time) -> bool {
        self.has_room_beside(0, now)
    }

    /// As [`Table::has_room`], while the other parts hold this many keys.
    pub(crate) fn has_room_beside(&mut self, others: usize, now: Time) -> bool {
        let (len, cap) = (self.len(), self.cap.0.load(Ordering::Relaxed).saturating_sub(others));
        let interval = if len >= cap { SWEEP_WHEN_FULL } else { SWEEP_WHEN_STEADY };
        if len >= self.sweep_at_len
            || len >= cap.min(self.smallest_sweep) && now >= self.swept + interval
        {
            self.entries.retain(|_, value| !value.is_over(now));
            // Sweeping only once the table has doubled makes the cost per key constant.
            self.sweep_at_len = self.smallest_sweep.max(self.entries.len() * 2);
            self.entries.shrink_to(self.sweep_at_len);
            self.swept = now;
        }
        self.entries.len() < cap
    }

    /// Whether this key has a live value already, or would fit.
    pub(crate) fn has_room_for(&mut self, key: &K, now: Time) -> bool {
        self.get(key, now).is_some() || self.has_room(now)
    }

    pub(crate) fn get(&self, key: &K, now: Time) -> Option<&V> {
        self.entries.get(key).filter(|value| !value.is_over(now))
    }

    /// The value, even if it has expired.
    pub(crate) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key)
    }

    /// The value, even if it has expired, or a new one.
    pub(crate) fn get_or_insert(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        self.entries.entry(key).or_insert_with(new)
    }

    pub(crate) fn insert(&mut self, key: K, value: V) {
        self.entries.insert(key, value);
    }

    pub(crate) fn remove(&mut self, key: &K) -> Option<V> {
        // Most tables are empty, and this spares them the hashing.
        if self.entries.is_empty() { None } else { self.entries.remove(key) }
    }

    /// The values that have not expired, in no set order.
    pub(crate) fn values(&self, now: Time) -> impl Iterator<Item = &V> {
        self.entries.values().filter(move |value| !value.is_over(now))
    }
}
