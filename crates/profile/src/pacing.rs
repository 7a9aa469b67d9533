//! A call as the scheduler needs it. A sender counts each token apart, whatever they share.

use std::time::Duration;

use botpace_core::{Call, Caution, Charges, Key, Scope};
use http::response::Parts;

use crate::Classified;
use crate::price::Price;
use crate::profile::Limit;

impl<'p> Classified<'p> {
    /// What it costs its sender.
    pub fn charges(&self) -> Charges {
        self.charges_at(self.price())
    }

    /// All that the scheduler needs to pace it, given how long it may be held.
    pub fn to_call(&self, hold: Duration) -> Call {
        let route = self.route;
        let mut call = Call::new(self.bot, hold, self.profile.retry.clone());
        (call.line, call.chat, call.cancels) = (self.line(), self.chat(), self.cancels());
        (call.charges, call.gauge) = (self.charges(), self.gauge().map(Box::new));
        call.tolerance.clone_from(&self.profile.tolerance);
        call.scopes = self.scopes().map(|(_, scope)| scope).collect();
        call.queued = !route.never_queued;
        (call.safe_to_repeat, call.deduplicated_for) = (self.safe, self.deduplicated_for());
        call.timed = !route.streams;
        call.caution =
            (route.cautious_limits.is_some() || route.cautious_cost.is_some()).then(|| {
                let narrowest = call.scopes.first().map_or(self.bot, |scope| scope.key);
                let charges = self.charges_at(Price::Cautious);
                Box::new(Caution { key: narrowest.child([self.route_name]), charges })
            });
        call
    }

    /// Each key that the call used for a chat, with the one that the response shows it to be.
    pub fn aliases(&self, head: &Parts, body: &[u8]) -> Vec<(Key, Key)> {
        let Some((proper, others)) = self.revealed(head, body) else { return Vec::new() };
        let pairs = others.iter().flat_map(|other| other.pacing_keys().zip(proper.pacing_keys()));
        let mut aliases: Vec<_> = pairs.filter(|(from, into)| from != into).collect();
        aliases.sort_unstable();
        aliases.dedup();
        aliases
    }

    /// The route's scopes whose keys the call has, narrowest first.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = (&'p str, Scope)> {
        self.route.scopes.indexes().iter().filter_map(|&index| {
            let (name, spec) = self.profile.spec.scopes.get_index(index)?;
            let (mut class, per) = (*self.profile.classes.get(index)?, spec.per.indexes());
            if let Some(key) = &spec.split_by {
                class = class.split(self.value(key)?);
            }
            self.has_all(per).then(|| (name.as_str(), Scope { class, key: self.own_key(per) }))
        })
    }

    /// Calls are ordered by the first key, and within it by whichever others they have.
    fn line(&self) -> Option<Key> {
        self.chat().map(|_| self.own_key(self.route.order.indexes()))
    }

    /// The limits that its sender keeps to.
    pub(crate) fn paced_limits(&self, price: Price) -> impl Iterator<Item = Limit<'p>> {
        self.limits(price).filter(|limit| {
            !(self.route.never_queued || self.profile.spec.retry_only)
                && limit.spec.paced != Some(false)
                && self.has_all(limit.spec.per.indexes())
        })
    }

    fn charges_at(&self, price: Price) -> Charges {
        let known = self.paced_limits(price).filter(|limit| limit.spec.learned.is_none());
        known
            .filter_map(|limit| self.charge(limit, self.own_key(limit.spec.per.indexes()), price))
            .collect()
    }

    fn pacing_keys(&self) -> impl Iterator<Item = Key> {
        let spec = &self.profile.spec;
        let limits = self.route.listed_limits().filter_map(|it| Some(&spec.limits.get(it)?.per));
        let scopes = self.route.scopes.iter().filter_map(|it| Some(&spec.scopes.get(it)?.per));
        limits.chain(scopes).chain([&self.route.order]).map(|keys| self.own_key(keys.indexes()))
    }
}
