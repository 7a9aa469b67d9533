//! A profile as it runs: checked, with its names linked and all that no call changes worked out.

mod check;
mod one_sided;

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use botpace_core::{ClassId, Key, LimitId, RetryPolicy, Rule, Tolerance};
use indexmap::IndexSet;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use self::check::{check, check_in_use, check_version};
pub use self::one_sided::Role;
use crate::document::{Flaw, Stack, deserialize, merge};
use crate::format::{KeySpec, LimitSpec, Named, RetrySpec, RouteSpec, Spec};
use crate::request::values::fingerprint;
use crate::{Document, Layer, Mistake};

static LOADED: AtomicU32 = AtomicU32::new(1);

/// All that botpace knows about one platform.
#[derive(Debug)]
pub struct Profile {
    pub(crate) spec: Spec,
    /// In the order of `spec.routes`.
    keys_by_route: Vec<RouteKeys>,
    /// What a guard makes of a request that fits no route.
    pub(crate) unrouted: (RouteSpec, RouteKeys),
    /// In the order of `spec.limits`.
    limit_ids: Vec<LimitId>,
    /// The indexes of the limits that apply to every call.
    pub(crate) everywhere: Vec<usize>,
    /// The indexes of the keys for which a bot's fingerprint stands in when they are missing.
    pub(crate) stand_ins: Vec<usize>,
    /// In the order of `spec.scopes`.
    pub(crate) classes: Vec<ClassId>,
    /// The parent of the keys that all bots share.
    pub(crate) everyone: Key,
    /// See [`Charge::edition`](botpace_core::Charge::edition).
    pub(crate) edition: u32,
    pub(crate) retry: Arc<RetryPolicy>,
    pub(crate) tolerance: Option<Arc<Tolerance>>,
    /// Whether any limit is learned from headers.
    pub(crate) learns: bool,
    /// The names of the body's fields that keys are read from.
    fields: Vec<String>,
    /// The keys of its TOML that only one role reads, each with that role.
    pub(crate) one_sided_keys: Vec<(Role, &'static str)>,
}

/// The keys that decide whether a route takes a call, and what the call pays.
#[derive(Debug)]
pub(crate) struct RouteKeys {
    /// Their indexes in `spec.keys`.
    pub(crate) keys: Vec<usize>,
    /// Those that no earlier route without `on` has.
    pub(crate) new_keys: Vec<usize>,
    pub(crate) needs_body: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Limit<'p> {
    pub(crate) name: &'p str,
    pub(crate) id: LimitId,
    pub(crate) spec: &'p LimitSpec,
}

impl Profile {
    /// Reads a profile from the first layer, with each further layer's changes on top.
    ///
    /// # Errors
    /// The first thing that is wrong, in the layer that said it.
    pub fn load(layers: &[Layer]) -> Result<Self, Mistake> {
        Self::compile(layers).map_err(|flaw| Stack(layers).blame(flaw))
    }

    /// The platform's name.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// The day on which the profile's numbers were last checked.
    pub fn as_of(&self) -> &str {
        &self.spec.as_of
    }

    /// The names and URLs of the platform's servers. A route's default is the first.
    pub fn origins(&self) -> impl Iterator<Item = (&str, &str)> {
        self.spec.origins.iter().map(|(name, url)| (name.as_str(), url.as_str()))
    }

    /// The name and the ordinary rule of each limit.
    pub fn limits(&self) -> impl Iterator<Item = (&str, Rule)> {
        self.spec.limits.iter().map(|(name, limit)| (name.as_str(), limit.rule(None)))
    }

    /// Whether the limit with this name only counts, and refuses nothing.
    pub fn is_shadow(&self, limit: &str) -> bool {
        self.spec.limits.get(limit).is_some_and(|limit| limit.shadow)
    }

    /// Whether a sender takes the numbers of the limit with this name from response headers.
    pub fn is_learned(&self, limit: &str) -> bool {
        self.spec.limits.get(limit).is_some_and(|limit| limit.learned.is_some())
    }

    /// Whether an acknowledged edit whose markup is rejected goes again as plain text.
    pub fn resends_plain(&self) -> bool {
        self.spec.resend_plain
    }

    /// The names of the keys that are read from each call.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.spec.keys.keys().map(String::as_str)
    }

    /// Whether a key is read from this part of an [`Identity`](crate::Identity).
    pub fn reads_identity(&self, part: &str) -> bool {
        self.spec.keys.values().any(|key| key.reads_identity(part))
    }

    /// The name of one of this profile's limits.
    pub fn limit_name(&self, limit: LimitId) -> Option<&str> {
        Some(self.limit_by_id(limit)?.name)
    }

    /// The names of the body's fields that keys are read from.
    pub fn body_fields(&self) -> &[String] {
        &self.fields
    }

    /// The [fingerprint](crate::Classified::fingerprint) of the calls that carry this token.
    pub fn fingerprint(&self, token: &str) -> String {
        let key = self.spec.bot.first().and_then(|name| self.spec.keys.get(name));
        let token = key.and_then(|key| key.normalise(token)).unwrap_or_else(|| token.into());
        let others = self.spec.bot.iter().skip(1).map(|_| "");
        fingerprint(self.bot_key([token.as_str()].into_iter().chain(others)))
    }

    pub(crate) fn bot_key<'a>(&'a self, values: impl Iterator<Item = &'a str>) -> Key {
        Key::of_bot([self.name()].into_iter().chain(values))
    }

    pub(crate) fn routes(&self) -> impl Iterator<Item = (&str, &RouteSpec, &RouteKeys)> {
        let routes = self.spec.routes.iter().zip(&self.keys_by_route);
        routes.map(|((name, route), route_keys)| (name.as_str(), route, route_keys))
    }

    pub(crate) fn unrouted(&self) -> (&str, &RouteSpec) {
        ("none", &self.unrouted.0)
    }

    pub(crate) fn limit(&self, index: usize) -> Option<Limit<'_>> {
        let (name, spec) = self.spec.limits.get_index(index)?;
        Some(Limit { name, id: *self.limit_ids.get(index)?, spec })
    }

    pub(crate) fn limit_by_id(&self, id: LimitId) -> Option<Limit<'_>> {
        self.limit(self.limit_ids.iter().position(|other| *other == id)?)
    }

    fn compile(layers: &[Layer]) -> Result<Self, Flaw> {
        let table = merge(layers);
        check_version(&table)?;
        let one_sided_keys = one_sided::keys_in(&table);
        let mut spec: Spec = deserialize(table)?;
        // Without any route a gateway would answer 404 to all calls, `everywhere` limits or not.
        let takes_all = spec.routes.values().any(|it| it.on.is_empty() && it.when.is_empty());
        if !takes_all && layers.first().is_some_and(|base| !base.changes("routes")) {
            spec.routes.entry("any".to_owned()).or_default();
        }
        check(&spec)?;
        apply_holds_to_every_client(&mut spec, layers);
        // A change may take a limit off its routes, and has no way to delete it.
        let base = layers.first().filter(|_| layers.iter().skip(1).any(|it| it.changes("routes")));
        let is_own = |name: &&String| base.is_none_or(|base| !base.has("limits", name));
        spec.limits.keys().filter(is_own).try_for_each(|name| check_in_use(&spec, name))?;

        let everywhere = indexes_where(&spec.limits, |limit| limit.everywhere);
        let route_keys = |route: &RouteSpec| RouteKeys::of(route, &spec);
        let mut keys_by_route: Vec<_> = spec.routes.values().map(route_keys).collect();
        let mut met = IndexSet::new();
        for (route_keys, _) in
            keys_by_route.iter_mut().zip(spec.routes.values()).filter(|it| it.1.on.is_empty())
        {
            route_keys.new_keys.retain(|key| met.insert(*key));
        }
        let fields: IndexSet<_> =
            spec.keys.values().flat_map(KeySpec::body_fields).cloned().collect();
        let everyone = Key::of_bot([&spec.name]);
        Ok(Self {
            keys_by_route,
            unrouted: (RouteSpec::default(), route_keys(&RouteSpec::default())),
            limit_ids: spec.limits.keys().map(|name| LimitId::named(name)).collect(),
            classes: spec.scopes.keys().map(|name| ClassId::named(name)).collect(),
            everyone,
            tolerance: spec.strikes.as_ref().map(|it| {
                Tolerance { platform: everyone, rule: Rule::window(it.count.get(), it.window.0) }
                    .into()
            }),
            learns: spec.limits.values().any(|limit| limit.learned.is_some()),
            edition: LOADED.fetch_add(1, Ordering::Relaxed),
            retry: Arc::new(retry_policy(&spec.retry)),
            fields: fields.into_iter().collect(),
            one_sided_keys,
            everywhere,
            stand_ins: indexes_where(&spec.keys, KeySpec::takes_stand_in),
            spec,
        })
    }
}

/// The schema of its TOML.
impl JsonSchema for Profile {
    fn schema_name() -> Cow<'static, str> {
        "Profile".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Spec::json_schema(generator)
    }
}

impl FromStr for Profile {
    type Err = Mistake;

    /// Reads a whole profile from its TOML.
    fn from_str(toml: &str) -> Result<Self, Mistake> {
        Self::load(&[Document::new("the profile", toml).layer()?])
    }
}

impl RouteKeys {
    fn of(route: &RouteSpec, spec: &Spec) -> Self {
        let listed = route.listed_limits().filter_map(|it| spec.limits.get(it));
        let limits = listed.chain(spec.limits.values().filter(|limit| limit.everywhere));
        let keys = route.when.keys().chain(route.bot.as_ref().unwrap_or(&spec.bot).iter());
        let keys = keys.chain(route.cost_keys()).chain(limits.flat_map(LimitSpec::keys));
        let kinds = |key| spec.keys.get(key).and_then(|key: &KeySpec| key.within.as_ref());
        let keys: IndexSet<_> = keys.flat_map(|key| kinds(key).into_iter().chain([key])).collect();
        let mut specs = keys.iter().filter_map(|key| spec.keys.get(*key));
        let needs_body = specs.any(KeySpec::reads_body);
        let keys: Vec<_> = keys.into_iter().filter_map(|key| spec.keys.get_index_of(key)).collect();
        Self { new_keys: keys.clone(), keys, needs_body }
    }
}

fn indexes_where<T>(all: &Named<T>, holds: impl Fn(&T) -> bool) -> Vec<usize> {
    all.values().enumerate().filter(|(_, it)| holds(it)).map(|(index, _)| index).collect()
}

/// A hold that a user has set is meant for the clients that are kept waiting too.
fn apply_holds_to_every_client(spec: &mut Spec, layers: &[Layer]) {
    let last_to_set = |key| layers.iter().rposition(|layer| layer.changes(key));
    if last_to_set("hold") > last_to_set("interim_hold") {
        spec.interim_hold = None;
    }
    for (name, client) in &mut spec.clients {
        client.is_overridden = layers.iter().skip(1).any(|layer| layer.has("clients", name));
    }
}

fn retry_policy(spec: &RetrySpec) -> RetryPolicy {
    let mut policy = RetryPolicy::default();
    policy.repeats = spec.repeats.unwrap_or(policy.repeats);
    policy.backoff = spec.backoff.map_or(policy.backoff, |span| span.0);
    policy.longest_pause = spec.longest_pause.map_or(policy.longest_pause, |span| span.0);
    if let Some([least, most]) = spec.jitter {
        policy.jitter = least.0..=most.0;
    }
    policy
}
