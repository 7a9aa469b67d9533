//! What each limit needs to know of a call besides its method and URL. A guard that only decides,
//! or a log, may not show that.

use botpace_core::Counts;
use http::HeaderName;
use indexmap::IndexSet;

use crate::Profile;
use crate::format::{Cost, KeySpec, LimitSpec};

/// Something without which a limit is not counted as its profile says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need<'p> {
    /// The request's body, for this key.
    Body(&'p str),
    /// This header of the request.
    Header(&'p HeaderName),
    /// The response's status, since the limit counts only successes.
    Status,
    /// The response's status, since callers share the limit, and a 401 gives the charge back.
    Rejection,
    /// The response's body, which shows what else this key's value is called.
    Alias(&'p str),
}

impl Profile {
    /// What each limit needs, after the limit's name.
    pub fn needs(&self) -> Vec<(&str, Need<'_>)> {
        let mut needs = IndexSet::new();
        for (name, limit) in &self.spec.limits {
            let mut add = |need| _ = needs.insert((name.as_str(), need));
            for (key, spec) in self.keys_deciding(name, limit) {
                spec.reads_body().then_some(Need::Body(key)).into_iter().for_each(&mut add);
                spec.headers().map(Need::Header).for_each(&mut add);
            }
            if limit.counts() == Counts::Successes {
                add(Need::Status);
            } else if limit.shared {
                add(Need::Rejection);
            }
            let revealed = self.routes_paying(name).flat_map(|route| route.reveals.keys());
            revealed.filter(|key| limit.per.contains(key)).for_each(|key| add(Need::Alias(key)));
        }
        needs.into_iter().collect()
    }

    /// The headers that some limit depends on.
    pub fn counted_headers(&self) -> Vec<HeaderName> {
        let headers = self.needs().into_iter().filter_map(|(_, need)| match need {
            Need::Header(name) => Some(name.clone()),
            _ => None,
        });
        headers.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// The headers that a token is read from.
    pub fn token_headers(&self) -> impl Iterator<Item = &HeaderName> {
        let key = self.spec.bot.first().and_then(|name| self.spec.keys.get(name));
        key.into_iter().flat_map(KeySpec::headers)
    }

    /// The keys that say whether a call pays a limit, on which counter and how much.
    fn keys_deciding<'p>(
        &'p self,
        name: &'p str,
        limit: &'p LimitSpec,
    ) -> impl Iterator<Item = (&'p str, &'p KeySpec)> {
        let paying = self.routes_paying(name);
        let of_routes = paying.flat_map(move |route| {
            let deciding = self.exempting(route, name).chain([route]);
            let deciding = deciding.filter(move |it| !self.makes_no_difference(it, name));
            let cost = match self.cost_on(route, name) {
                Some(Cost::Key(key)) => Some(key),
                _ => None,
            };
            let token = route.bot.as_ref().unwrap_or(&self.spec.bot).iter();
            deciding.flat_map(|it| it.when.keys()).chain(cost).chain(token)
        });
        let keys = limit.keys().chain(of_routes);
        keys.filter_map(|key| Some((key.as_str(), self.spec.keys.get(key)?)))
    }
}
