//! A chat can have two names, such as `@news` and a number. A reply shows that they are one.

use std::time::Duration;

use crate::table::{Expires, Table, TableCap};
use crate::{Alias, Key, Time};

/// How long an alias lasts after a response last confirmed it. It outlasts any freeze of its chat.
const BELIEVED_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Debug)]
pub(crate) struct Aliases {
    by_name: Table<Key, Alias>,
}

impl Expires for Alias {
    fn is_over(&self, now: Time) -> bool {
        self.until <= now
    }
}

impl Aliases {
    pub(crate) fn new(cap: &TableCap) -> Self {
        Self { by_name: Table::new(cap) }
    }

    /// The alias to add, unless it is known already or there is no room.
    pub(crate) fn new_alias(&mut self, from: Key, into: Key, now: Time) -> Option<Alias> {
        let is_fresh = |known: &Alias| known.into == into && known.until > now + BELIEVED_FOR / 2;
        let is_known = from == into || self.by_name.get(&from, now).is_some_and(is_fresh);
        let until = now + BELIEVED_FOR;
        (!is_known && self.by_name.has_room(now)).then_some(Alias { from, into, until })
    }

    pub(crate) fn add(&mut self, alias: Alias) {
        self.by_name.insert(alias.from, alias);
    }

    /// The key under which `key` is counted.
    pub(crate) fn resolve(&self, key: Key, now: Time) -> Key {
        self.by_name.get(&key, now).map_or(key, |alias| alias.into)
    }
}
