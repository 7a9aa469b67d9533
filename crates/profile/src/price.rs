//! Which limits a call pays, and how much.

use botpace_core::{Charge, Key};

use crate::Classified;
use crate::format::Cost;
use crate::profile::Limit;

/// Which of two disputed prices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Price {
    Usual,
    Cautious,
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
        let unlisted = self.profile.everywhere.iter().filter(|limit| !listed.contains(limit));
        let limits = listed.iter().chain(unlisted).filter_map(|limit| self.profile.limit(*limit));
        limits.filter(|limit| self.values.meet(&limit.spec.when))
    }

    /// What it pays on a limit, if anything.
    pub(crate) fn charge(&self, limit: Limit<'_>, key: Key, price: Price) -> Option<Charge> {
        let route = self.route;
        let cautious = route.cautious_cost.as_ref().filter(|_| price == Price::Cautious);
        let cost = match route.costs.get(limit.name).or(cautious).or(route.cost.as_ref()) {
            None => 1,
            Some(Cost::Fixed(cost)) => *cost,
            Some(Cost::Key(key)) => {
                let number = self.value(key).and_then(|value| value.parse::<u128>().ok());
                u16::try_from(number.unwrap_or(1).max(1)).unwrap_or(u16::MAX)
            }
        };
        let case = limit.spec.cases.values().find(|case| self.values.meet(&case.when));
        if cost == 0 || case.is_some_and(|case| case.unlimited) {
            return None;
        }
        let rule = limit.spec.rule(case);
        let rule = if key == self.bot { rule.bot_wide() } else { rule };
        let mut charge = Charge::new(limit.id, key, rule, cost.into());
        (charge.counts, charge.edition) = (limit.spec.counts(), self.profile.edition);
        let burst = limit.spec.reply_burst.as_ref().filter(|burst| self.values.meet(&burst.when));
        charge.leeway.reply_burst = burst.map_or(0, |burst| burst.count);
        (charge.leeway.advisory, charge.leeway.own_pace) =
            (limit.spec.advisory, limit.spec.own_pace);
        charge.leeway.spread = route.spread.iter().any(|name| name == limit.name);
        Some(charge)
    }
}
