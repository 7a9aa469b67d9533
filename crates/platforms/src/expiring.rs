use std::collections::HashMap;
use std::hash::Hash;

use botpace_core::Time;

/// A map whose entries each last until a given time.
#[derive(Debug)]
pub(crate) struct Expiring<K, V> {
    entries: HashMap<K, (V, Time)>,
    /// How many entries the last sweep left. The next comes when there are twice as many.
    swept_to: usize,
}

impl<K, V> Default for Expiring<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), swept_to: 0 }
    }
}

impl<K: Eq + Hash, V> Expiring<K, V> {
    pub(crate) fn get(&self, key: &K, now: Time) -> Option<&V> {
        self.entries.get(key).filter(|(_, until)| *until > now).map(|(value, _)| value)
    }

    pub(crate) fn insert(&mut self, key: K, value: V, until: Time, now: Time) {
        if self.entries.len() > 2 * self.swept_to {
            self.entries.retain(|_, (_, until)| *until > now);
            self.swept_to = self.entries.len();
        }
        self.entries.insert(key, (value, until));
    }
}
