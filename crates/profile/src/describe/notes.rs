//! Where a valid profile does something other than its author may think.

use std::time::Duration;

use crate::format::{Condition, Cost, Network, When};
use crate::{Profile, Role};

const DAY: Duration = Duration::from_secs(86_400);
/// What `1 month` is read as. A year is 12 of them, to within a few minutes.
const MONTH: Duration = Duration::from_secs(2_630_016);
const YEAR: Duration = Duration::from_secs(31_557_600);

impl Profile {
    /// A sentence on each part that has no effect in this role, or an effect that may surprise.
    pub fn notes(&self, role: Role) -> Vec<String> {
        let notes = self.unread_keys(role).into_iter().chain(self.calendar_windows());
        notes.chain(self.costs_paid_everywhere()).chain(self.odd_addresses()).collect()
    }

    fn unread_keys(&self, role: Role) -> Vec<String> {
        let unread = self.one_sided_keys.iter().filter(|(reader, _)| *reader != role);
        let (order, others): (Vec<_>, Vec<_>) =
            unread.map(|(_, key)| format!("`{key}`")).partition(|key| key == "`order`");
        let (this, other) = match role {
            Role::Gateway => ("gateway", "guard"),
            Role::Guard => ("guard", "gateway"),
        };
        let notes = [
            (!order.is_empty()).then(|| {
                "a guard keeps no `order`: it passes calls on as they come. It only takes such a \
                 route to change things, and so never sends one of its GETs twice"
                    .to_owned()
            }),
            (!others.is_empty()).then(|| {
                format!("a {this} ignores what only a {other} reads: {}", others.join(", "))
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    fn calendar_windows(&self) -> impl Iterator<Item = String> {
        self.spec.limits.iter().filter_map(|(name, limit)| {
            let is_whole = |unit: Duration| limit.window.as_nanos() % unit.as_nanos() == 0;
            let units = [(YEAR, "year"), (MONTH, "month"), (DAY, "day")];
            let (_, unit) = units.into_iter().find(|(unit, _)| is_whole(*unit))?;
            let days = limit.window.as_secs_f64() / DAY.as_secs_f64();
            let length = if days == 1.0 { "24 hours".to_owned() } else { format!("{days} days") };
            Some(format!(
                "limit {name} counts the last {length} at every moment. It does not start afresh \
                 with each calendar {unit}"
            ))
        })
    }

    fn costs_paid_everywhere(&self) -> impl Iterator<Item = String> {
        let routes = self.spec.routes.iter();
        let costly = routes.filter(|(_, it)| !matches!(it.cost, None | Some(Cost::Fixed(1))));
        costly.flat_map(|(route_name, route)| {
            let limits = self.spec.limits.iter().filter(|(name, limit)| {
                limit.everywhere && !route.limits.contains(name) && !route.costs.contains_key(*name)
            });
            limits.map(move |(name, _)| {
                format!(
                    "route {route_name} pays its `cost` on limit {name} too, since that applies \
                     everywhere. To pay 1 there, add `costs.{name} = 1` to the route"
                )
            })
        })
    }

    fn odd_addresses(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (owner, when) in self.conditions() {
            let is_address =
                |key: &String| self.spec.keys.get(key).is_some_and(|it| it.is_address());
            let on_addresses = when.iter().filter(|(key, _)| is_address(key));
            notes.extend(on_addresses.flat_map(|(_, it)| it.alternatives()).filter_map(|it| {
                Some(match it {
                    Condition::Network(Network(network)) if network.prefix_len() > 64 => format!(
                        "{owner} matches the whole /64 of {network}, since that is how IPv6 \
                         addresses are counted"
                    ),
                    Condition::Network(_) | Condition::Present(_) => return None,
                    Condition::Text(glob) if glob.has_wildcard() => return None,
                    _ => format!("{owner} never matches `{it}`, which is no address or range"),
                })
            }));
        }
        notes
    }

    /// The `when` of each route, limit and case, after its owner's name.
    fn conditions(&self) -> impl Iterator<Item = (String, &When)> {
        let routes = self.spec.routes.iter().map(|(name, it)| (format!("route {name}"), &it.when));
        routes.chain(self.spec.limits.iter().flat_map(|(name, limit)| {
            let cases = limit.cases.iter();
            let cases =
                cases.map(move |(case, it)| (format!("case {case} of limit {name}"), &it.when));
            [(format!("limit {name}"), &limit.when)].into_iter().chain(cases)
        }))
    }
}
