use std::time::Duration;

use crate::table::{Expires, Table, TableCap};
use crate::{Call, Freeze, Key, Scope, Time};

/// The pauses that platforms have announced. None is ever shortened, except by an operator.
#[derive(Debug)]
pub(super) struct Freezes {
    by_scope: Table<Scope, Frozen>,
}

#[derive(Debug)]
pub(super) struct Frozen {
    pub(super) freeze: Freeze,
    /// The end, with jitter.
    pub(super) resume: Time,
}

impl Expires for Frozen {
    fn is_over(&self, now: Time) -> bool {
        self.resume <= now
    }
}

impl Freezes {
    pub(super) fn new(cap: &TableCap) -> Self {
        Self { by_scope: Table::new(cap) }
    }

    /// A freeze is never dropped for lack of room. New calls are refused instead.
    pub(super) fn has_room(&mut self, now: Time) -> bool {
        self.by_scope.has_room(now)
    }

    /// Adds a freeze, and tells whether it outlasts what was known.
    pub(super) fn extend(
        &mut self,
        mut freeze: Freeze,
        jitter: Duration,
        now: Time,
    ) -> Option<Freeze> {
        let mut resume = freeze.until + jitter;
        if let Some(known) = self.by_scope.get(&freeze.scope, now) {
            if known.freeze.until >= freeze.until {
                return None;
            }
            freeze.long |= known.freeze.long && known.freeze.until > now;
            resume = resume.max(known.resume);
        }
        self.by_scope.insert(freeze.scope, Frozen { freeze: freeze.clone(), resume });
        Some(freeze)
    }

    /// Of the freezes that stop a call, the one that ends last. Jitter alone stops only a call
    /// that can sit it out: a caller who waited as long as it was told must not be refused.
    pub(super) fn covering(&self, call: &Call, deadline: Time, now: Time) -> Option<&Frozen> {
        let frozen = call.stopped_by().filter_map(|scope| self.by_scope.get(&scope, now));
        frozen
            .filter(|frozen| frozen.freeze.until > now || call.queued && frozen.resume <= deadline)
            .max_by_key(|frozen| frozen.resume)
    }

    pub(super) fn has(&self, scope: Scope, now: Time) -> bool {
        self.by_scope.get(&scope, now).is_some()
    }

    pub(super) fn lift(&mut self, scope: Scope) -> Option<Frozen> {
        self.by_scope.remove(&scope)
    }

    pub(super) fn list(&self, now: Time) -> impl Iterator<Item = &Freeze> {
        self.by_scope.values(now).map(|frozen| &frozen.freeze)
    }

    pub(super) fn scopes_of(&self, key: Key, now: Time) -> Vec<Scope> {
        let scopes = self.list(now).map(|freeze| freeze.scope);
        let mut scopes: Vec<_> = scopes.filter(|scope| scope.key == key).collect();
        scopes.sort_unstable();
        scopes
    }
}
