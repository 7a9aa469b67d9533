use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::HashMap;

use crate::Time;

/// At most one deadline for each owner, earliest first.
#[derive(Debug)]
pub(crate) struct Timers<T> {
    by_time: BTreeSet<(Time, T)>,
    by_owner: HashMap<T, Time>,
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self { by_time: BTreeSet::new(), by_owner: HashMap::default() }
    }
}

impl<T: Copy + Ord + Hash> Timers<T> {
    pub(crate) fn set(&mut self, owner: T, at: Time) {
        if let Some(old) = self.by_owner.insert(owner, at) {
            self.by_time.remove(&(old, owner));
        }
        self.by_time.insert((at, owner));
    }

    pub(crate) fn clear(&mut self, owner: T) {
        if let Some(old) = self.by_owner.remove(&owner) {
            self.by_time.remove(&(old, owner));
        }
    }

    pub(crate) fn next(&self) -> Option<Time> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub(crate) fn pop_due(&mut self, now: Time) -> Option<T> {
        let &(_, owner) = self.by_time.first().filter(|(at, _)| *at <= now)?;
        self.clear(owner);
        Some(owner)
    }
}
