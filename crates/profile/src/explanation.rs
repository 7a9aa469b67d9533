//! What a profile makes of one call, for whoever is writing the profile.

use std::time::Duration;

use botpace_core::{Rule, Time};
use bytes::Bytes;
use http::Response;

use crate::Classified;
use crate::price::Price;

/// One limit's claim on a call.
#[derive(Debug)]
#[non_exhaustive]
pub struct Claim<'p> {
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
    /// The claim of each limit that it pays, cautious or not.
    pub fn claims(&self, now: Time) -> Vec<Claim<'p>> {
        let mut claims = Vec::<Claim<'_>>::new();
        for limit in self.limits(self.price()).chain(self.limits(Price::Cautious)) {
            let [usual, cautious] = [self.price(), Price::Cautious].map(|price| {
                let is_paid = self.limits(price).any(|it| it.id == limit.id);
                self.charge(limit, self.bot, price).filter(|_| is_paid)
            });
            let is_new = claims.iter().all(|claim| claim.limit != limit.name);
            let Some(charge) = usual.or(cautious).filter(|_| is_new) else { continue };
            let mut paced =
                self.paced_limits(self.price()).chain(self.paced_limits(Price::Cautious));
            claims.push(Claim {
                limit: limit.name,
                per: &limit.spec.per,
                rule: charge.rule,
                cost: usual.map_or(0, |it| it.cost),
                cautious_cost: cautious.map_or(0, |it| it.cost),
                is_paced: paced.any(|it| it.id == limit.id),
                refusal: self.refusal(Duration::from_secs(1), Some(limit.id), now),
            });
        }
        claims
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
}
