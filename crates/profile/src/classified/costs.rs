//! Which limits a call pays and how much, and the call as the scheduler needs it.

use std::time::Duration;

use botpace_core::{Call, Caution, Charge, Charges, Gauge, Key, Rule, Scope, Time};
use bytes::Bytes;
use http::Response;

use crate::Classified;
use crate::compile::Limit;
use crate::format::{Cost, LearnedSpec};

/// A sender lets a call go that costs more than its limit allows, and keeps the rest as debt. Debt
/// takes memory, so it is cut to the larger of these two.
const LARGEST_DEBT: u32 = 65_535;
const MOST_WINDOWS_OF_DEBT: u32 = 10;

/// Which of a call's two costs applies, where the platform's documents leave its price unclear.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Price {
    Usual,
    Cautious,
}

/// What a call costs on one limit.
#[derive(Debug)]
#[non_exhaustive]
pub struct LimitCost<'p> {
    /// The limit's name.
    pub limit: &'p str,
    /// The keys by which it is counted, besides the token.
    pub per: &'p [String],
    /// What it allows this caller.
    pub rule: Rule,
    /// What the call costs.
    pub cost: u32,
    /// What it costs when cautious.
    pub cautious_cost: u32,
    /// Whether a gateway keeps to it.
    pub is_paced: bool,
    /// The answer to the call while the limit is spent for another second.
    pub refusal: Response<Bytes>,
}

impl<'p> Classified<'p> {
    /// The price that applies until a refusal says otherwise.
    pub(crate) fn price(&self) -> Price {
        if self.profile.spec.cautious { Price::Cautious } else { Price::Usual }
    }

    /// Its route's limits and those that apply everywhere, but for any whose `when` it fails.
    pub(crate) fn limits(&self, price: Price) -> impl Iterator<Item = Limit<'p>> {
        let cautious = self.route.cautious_limits.as_ref().filter(|_| price == Price::Cautious);
        let listed = cautious.unwrap_or(&self.route.limits).indexes();
        let everywhere = if self.is_preflight { &[][..] } else { &self.profile.everywhere };
        let listed = if self.is_preflight && !self.route.names_options() { &[] } else { listed };
        let unlisted = everywhere.iter().filter(|limit| !listed.contains(limit));
        let limits = listed.iter().chain(unlisted).filter_map(|limit| self.profile.limit(*limit));
        limits.filter(|limit| self.values.satisfy(&limit.spec.when))
    }

    /// What it pays on a limit, if anything.
    pub(crate) fn charge(&self, limit: Limit<'_>, key: Key, price: Price) -> Option<Charge> {
        let route = self.route;
        let cautious = route.cautious_cost.as_ref().filter(|_| price == Price::Cautious);
        let cost = match route.costs.get(limit.name).or(cautious).or(route.cost.as_ref()) {
            None => 1,
            Some(Cost::Fixed(cost)) => *cost,
            Some(Cost::Key(key)) => {
                let number = self.value(key).and_then(|value| value.trim().parse::<f64>().ok());
                number.map_or(1, |number| (number.ceil() as u32).max(1))
            }
        };
        let case = limit.spec.cases.values().find(|case| self.values.satisfy(&case.when));
        if cost == 0 || case.is_some_and(|case| case.unlimited) {
            return None;
        }
        let rule = limit.spec.rule(case);
        let rule = if key == self.bot { rule.bot_wide() } else { rule };
        let mut charge = Charge::new(limit.id, key, rule, cost);
        (charge.counts, charge.edition) = (limit.spec.counts(), self.profile.edition);
        let burst =
            limit.spec.reply_burst.as_ref().filter(|burst| self.values.satisfy(&burst.when));
        charge.leeway.reply_burst = burst.map_or(0, |burst| burst.count);
        (charge.leeway.advisory, charge.leeway.own_pace) =
            (limit.spec.advisory, limit.spec.own_pace);
        charge.leeway.spread = route.spread.iter().any(|name| name == limit.name);
        Some(charge)
    }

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
        let charges = known.filter_map(|limit| {
            let mut charge = self.charge(limit, self.own_key(limit.spec.per.indexes()), price)?;
            let most = LARGEST_DEBT.max(charge.rule.capacity() * MOST_WINDOWS_OF_DEBT);
            charge.cost = charge.cost.min(most);
            Some(charge)
        });
        charges.collect()
    }

    pub(super) fn pacing_keys(&self) -> impl Iterator<Item = Key> {
        let spec = &self.profile.spec;
        let limits = self.route.listed_limits().filter_map(|it| Some(&spec.limits.get(it)?.per));
        let scopes = self.route.scopes.iter().filter_map(|it| Some(&spec.scopes.get(it)?.per));
        limits.chain(scopes).chain([&self.route.order]).map(|keys| self.own_key(keys.indexes()))
    }

    /// What the call costs on each limit that it pays, at the usual and at the cautious price.
    pub fn limit_costs(&self, now: Time) -> Vec<LimitCost<'p>> {
        let mut costs = Vec::<LimitCost<'_>>::new();
        for limit in self.limits(self.price()).chain(self.limits(Price::Cautious)) {
            let [usual, cautious] = [self.price(), Price::Cautious].map(|price| {
                let is_paid = self.limits(price).any(|it| it.id == limit.id);
                self.charge(limit, self.bot, price).filter(|_| is_paid)
            });
            let is_new = costs.iter().all(|it| it.limit != limit.name);
            let Some(charge) = usual.or(cautious).filter(|_| is_new) else { continue };
            let mut paced =
                self.paced_limits(self.price()).chain(self.paced_limits(Price::Cautious));
            costs.push(LimitCost {
                limit: limit.name,
                per: &limit.spec.per,
                rule: charge.rule,
                cost: usual.map_or(0, |it| it.cost),
                cautious_cost: cautious.map_or(0, |it| it.cost),
                is_paced: paced.any(|it| it.id == limit.id),
                refusal: self.refusal(Duration::from_secs(1), Some(limit.id), now),
            });
        }
        costs
    }

    /// The keys within whose values it keeps its order.
    pub fn ordered_by(&self) -> &'p [String] {
        let order = &self.route.order;
        if self.chat().is_some() { order } else { &[] }
    }

    /// The names of the scopes whose freezes stop it, narrowest first.
    pub fn scope_names(&self) -> impl Iterator<Item = &'p str> {
        self.scopes().map(|(name, _)| name)
    }

    /// The limit that it pays whose size is learned from headers, if it has one.
    pub(crate) fn gauge(&self) -> Option<Gauge> {
        let (limit, learned) = self.learned_limit()?;
        let route_keys = learned.route.indexes();
        let resource = limit.spec.per.indexes().iter().filter(|key| !route_keys.contains(key));
        let route = self.key_under(self.bot, route_keys);
        Some(Gauge::new(limit.id, route, self.key_under(self.bot, resource)))
    }

    pub(super) fn learned_limit(&self) -> Option<(Limit<'p>, &'p LearnedSpec)> {
        let mut limits = self.profile.learns.then(|| self.paced_limits(self.price()))?;
        limits.find_map(|limit| Some((limit, limit.spec.learned.as_ref()?)))
    }
}
