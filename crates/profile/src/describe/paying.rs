//! Which routes pay a limit. The first route that fits takes a call, so their order matters.

use crate::Profile;
use crate::format::{Cost, Endpoint, RouteSpec};

const ONE: Cost = Cost::Fixed(1);

impl Profile {
    /// What a route pays on the limit with this name, if anything.
    pub(crate) fn cost_on<'p>(&self, route: &'p RouteSpec, limit: &str) -> Option<&'p Cost> {
        let cautious = route.cautious_limits.as_ref().filter(|_| self.spec.cautious);
        let is_listed = cautious.unwrap_or(&route.limits).iter().any(|it| it == limit);
        let applies = is_listed || self.spec.limits.get(limit)?.everywhere;
        let cautious = route.cautious_cost.as_ref().filter(|_| self.spec.cautious);
        let cost = route.costs.get(limit).or(cautious).or(route.cost.as_ref()).unwrap_or(&ONE);
        (applies && *cost != Cost::Fixed(0)).then_some(cost)
    }

    pub(crate) fn routes_paying(&self, limit: &str) -> impl Iterator<Item = &RouteSpec> {
        self.spec.routes.values().filter(|route| self.cost_on(route, limit).is_some())
    }

    /// The earlier routes that may take calls from this one, and do not pay the limit.
    pub(super) fn exempting(
        &self,
        route: &RouteSpec,
        limit: &str,
    ) -> impl Iterator<Item = &RouteSpec> {
        let earlier = self.spec.routes.values().take_while(move |it| !std::ptr::eq(*it, route));
        earlier.filter(move |it| self.cost_on(it, limit).is_none() && may_share_calls(it, route))
    }

    /// Whether a route's calls would pay the same on the limit if the route were not there.
    pub(super) fn makes_no_difference(&self, route: &RouteSpec, limit: &str) -> bool {
        let later = self.spec.routes.values().skip_while(|it| !std::ptr::eq(*it, route)).skip(1);
        let cost = self.cost_on(route, limit);
        let takes_all = |other: &RouteSpec| {
            let is_covered = |own: &Endpoint| other.on.iter().any(|it| it.covers(own));
            let has_all_paths = other.on.is_empty() && self.spec.paths.is_empty()
                || !route.on.is_empty() && route.on.iter().all(is_covered);
            other.when.is_empty() && has_all_paths
        };
        for other in later.filter(|other| may_share_calls(other, route)) {
            if self.cost_on(other, limit) != cost {
                return false;
            } else if takes_all(other) {
                return true;
            }
        }
        // A call that fits no route pays 1 on each limit that applies everywhere.
        cost == self.cost_on(&self.unrouted.0, limit)
    }
}

fn may_share_calls(one: &RouteSpec, other: &RouteSpec) -> bool {
    let overlaps = |own: &Endpoint| other.on.iter().any(|it| it.overlaps(own));
    one.on.is_empty() || other.on.is_empty() || one.on.iter().any(overlaps)
}
