//! From a request to its route, its keys and what it costs.

use std::borrow::Cow;
use std::time::Duration;

use botpace_core::{Call, Caution, Charge, Charges, Key, Scope};
use http::request::Parts;
use matchit::Params;
use percent_encoding::percent_decode_str;

use crate::format::{Cost, KeySpec, RouteSpec, Source, When};
use crate::{Fields, Profile};

/// A call as its profile sees it.
///
/// It holds the bot's token, so it has no `Debug`.
pub struct Classified<'p> {
    pub(crate) profile: &'p Profile,
    pub(crate) route_name: &'p str,
    pub(crate) route: &'p RouteSpec,
    pub(crate) bot: Key,
    values: Values<'p>,
}

/// The normalised value of each key, in the order of the profile's keys.
struct Values<'p>(&'p Profile, Vec<Option<String>>);

impl Values<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.1.get(self.0.spec.keys.get_index_of(key)?)?.as_deref()
    }

    fn meet(&self, when: &When) -> bool {
        when.iter().all(|(key, condition)| condition.holds(self.get(key)))
    }
}

impl Profile {
    /// Finds a request's route and keys. `None` means that the platform has no such path.
    pub fn classify(&self, head: &Parts, fields: &Fields) -> Option<Classified<'_>> {
        let values = self.with_params(head, |params| {
            self.spec.keys.values().map(|key| read(key, head, params, fields)).collect()
        })?;
        let values = Values(self, values);
        let (route_name, route) = self.spec.routes.iter().find(|(_, it)| values.meet(&it.when))?;
        let identity = self.spec.bot.iter().map(|key| values.get(key).unwrap_or_default());
        let bot = Key::of_bot([self.name()].into_iter().chain(identity));
        Some(Classified { profile: self, route_name, route, bot, values })
    }

    /// Whether the platform has the request's path.
    pub fn knows_path(&self, head: &Parts) -> bool {
        self.with_params(head, |_| ()).is_some()
    }

    /// The public id of the bot that makes a request, if the platform's tokens show one.
    pub fn bot_id(&self, head: &Parts) -> Option<String> {
        let key = self.spec.keys.get(self.spec.label.as_ref()?)?;
        self.with_params(head, |params| read(key, head, params, &Fields::default()))?
    }

    fn with_params<T>(&self, head: &Parts, f: impl FnOnce(&Params<'_, '_>) -> T) -> Option<T> {
        let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
        // An upstream might resolve these and take the call for another route than we did.
        if path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return None;
        }
        let found = self.routers.iter().find_map(|router| router.at(&path).ok())?;
        Some(f(&found.params))
    }
}

/// The first source that has the key wins.
fn read(key: &KeySpec, head: &Parts, params: &Params<'_, '_>, fields: &Fields) -> Option<String> {
    let raw = key.from.iter().find_map(|source| match source {
        Source::Path(name) => params.get(name).map(Cow::from),
        Source::Query(name) => form_urlencoded::parse(head.uri.query()?.as_bytes())
            .find_map(|(given, value)| (given == *name).then_some(value)),
        Source::Header(name) => Some(String::from_utf8_lossy(head.headers.get(name)?.as_bytes())),
        Source::Body(name) => fields.get(name).map(Cow::from),
    })?;
    key.normalise(&raw)
}

impl<'p> Classified<'p> {
    /// The name of its route.
    pub fn route(&self) -> &'p str {
        self.route_name
    }

    /// The name of the origin that it goes to.
    pub fn origin(&self) -> &'p str {
        let default = self.profile.spec.origins.keys().next();
        self.route.origin.as_ref().or(default).map_or("", String::as_str)
    }

    /// The bot that makes it.
    pub fn bot(&self) -> Key {
        self.bot
    }

    /// The bot's public id, or else a short fingerprint of its token.
    pub fn bot_label(&self) -> String {
        let id = self.profile.spec.label.as_ref().and_then(|key| self.value(key));
        id.map_or_else(|| format!("{:08x}", self.bot.to_bits() >> 32), str::to_owned)
    }

    /// The normalised value of one of the profile's keys. It may be a secret.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.values.get(key)
    }

    /// The name and value of each key that it has, secrets left out.
    pub fn public_values(&self) -> impl Iterator<Item = (&'p str, &str)> {
        let public = self.profile.spec.keys.iter().filter(|(_, key)| !key.secret);
        public.filter_map(|(name, _)| Some((name.as_str(), self.value(name)?)))
    }

    /// Whether it is a long poll or a download, which is worth nothing once its caller has gone.
    pub fn streams(&self) -> bool {
        self.route.streams
    }

    /// The client library that seems to have made it, if the profile knows that one to give up
    /// early, and how long the call may be held by default.
    pub fn default_hold(&self) -> (Option<&'p str>, Duration) {
        let spec = &self.profile.spec;
        match spec.clients.iter().find(|(_, client)| self.values.meet(&client.when)) {
            Some((name, client)) => (Some(name), client.hold.min(spec.hold)),
            None => (None, spec.hold),
        }
    }

    /// The objection to a file that is larger than the platform's public servers take.
    pub fn oversized_file(&self, fields: &Fields) -> Option<String> {
        let size = fields.files().iter().map(|file| file.size).max()?;
        let limit = self.profile.spec.files.values().find(|file| self.values.meet(&file.when))?;
        let largest = limit.largest;
        (size > largest.as_u64())
            .then(|| format!("a file has {size} bytes, and this method takes at most {largest}"))
    }

    /// What it costs.
    pub fn charges(&self) -> Charges {
        let cautious = self.profile.spec.cautious.then(|| self.cautious_charges()).flatten();
        cautious.unwrap_or_else(|| self.charge(&self.route.limits, self.route.cost.as_ref()))
    }

    /// All that the scheduler needs to pace it, given how long it may be held.
    pub fn to_call(&self, hold: Duration) -> Call {
        let mut call = Call::new(self.bot, hold, self.profile.retry.clone());
        call.line = self.line();
        call.charges = self.charges();
        call.scopes = self.scopes().map(|(_, scope)| scope).collect();
        call.queued = !self.route.never_queued;
        call.safe_to_repeat = self.route.safe;
        call.timed = !self.route.streams;
        call.caution = self.cautious_charges().map(|charges| {
            let narrowest = call.scopes.first().map_or(self.bot, |scope| scope.key);
            Box::new(Caution { key: narrowest.child([self.route_name]), charges })
        });
        call
    }

    /// The route's scopes whose keys the call has, narrowest first.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = (&'p str, Scope)> {
        self.route.scopes.iter().filter_map(|name| {
            let (place, _, spec) = self.profile.spec.scopes.get_full(name)?;
            let mut class = *self.profile.classes.get(place)?;
            if let Some(key) = &spec.split_by {
                class = class.split(self.value(key)?);
            }
            Some((name.as_str(), Scope { class, key: self.key(&spec.per)? }))
        })
    }

    /// Calls are ordered by the first key, and within it by whichever others they have.
    fn line(&self) -> Option<Key> {
        self.value(self.route.order.first()?)?;
        Some(self.key_with_gaps(&self.route.order))
    }

    fn cautious_charges(&self) -> Option<Charges> {
        let route = self.route;
        (route.cautious_limits.is_some() || route.cautious_cost.is_some()).then(|| {
            let limits = route.cautious_limits.as_ref().unwrap_or(&route.limits);
            self.charge(limits, route.cautious_cost.as_ref().or(route.cost.as_ref()))
        })
    }

    fn charge(&self, limits: &[String], cost: Option<&Cost>) -> Charges {
        let cost = match cost {
            None => 1,
            Some(Cost::Fixed(0)) => return Charges::new(),
            Some(Cost::Fixed(cost)) => *cost,
            Some(Cost::Key(key)) => {
                let number = self.value(key).and_then(|value| value.parse::<u64>().ok());
                u16::try_from(number.unwrap_or(1).max(1)).unwrap_or(u16::MAX)
            }
        };
        let charges = limits.iter().filter_map(|name| {
            let (place, _, spec) = self.profile.spec.limits.get_full(name)?;
            let (id, rule) = *self.profile.rules.get(place)?;
            let key = self.values.meet(&spec.when).then(|| self.key(&spec.per))??;
            let mut charge = Charge::new(id, key, rule, cost.into());
            charge.edition = self.profile.edition;
            Some(charge)
        });
        charges.collect()
    }

    /// The key that these keys' values make, if the call has them all.
    fn key(&self, names: &[String]) -> Option<Key> {
        names.iter().all(|name| self.value(name).is_some()).then(|| self.key_with_gaps(names))
    }

    fn key_with_gaps(&self, names: &[String]) -> Key {
        if names.is_empty() {
            return self.bot;
        }
        self.bot.child(names.iter().flat_map(|name| [name, self.value(name).unwrap_or_default()]))
    }
}
