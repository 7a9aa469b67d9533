use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use botpace_core::{ClassId, LimitId, RetryPolicy, Rule};
use matchit::Router;

use crate::check::{check, check_in_use, check_version};
use crate::document::{Flaw, Stack, deserialize, merge};
use crate::format::{LimitSpec, RetrySpec, Source, Spec};
use crate::{Layer, Mistake};

static LOADED: AtomicU32 = AtomicU32::new(1);

/// All that botpace knows about one platform.
#[derive(Debug)]
pub struct Profile {
    pub(crate) spec: Spec,
    /// One for each path, so that paths may overlap and the first that fits wins.
    pub(crate) routers: Vec<Router<()>>,
    /// In the order of `spec.limits`.
    pub(crate) rules: Vec<(LimitId, Rule)>,
    /// In the order of `spec.scopes`.
    pub(crate) classes: Vec<ClassId>,
    /// See [`Charge::edition`](botpace_core::Charge::edition).
    pub(crate) edition: u32,
    pub(crate) retry: Arc<RetryPolicy>,
    /// The names of the body's fields that keys are read from.
    pub(crate) fields: Vec<String>,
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

    /// The name and the rule of each limit.
    pub fn limits(&self) -> impl Iterator<Item = (&str, Rule)> {
        self.spec.limits.keys().zip(&self.rules).map(|(name, (_, rule))| (name.as_str(), *rule))
    }

    /// The names of the keys that are read from each call.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.spec.keys.keys().map(String::as_str)
    }

    /// The name of one of this profile's limits.
    pub fn limit_name(&self, limit: LimitId) -> Option<&str> {
        let place = self.rules.iter().position(|(id, _)| *id == limit)?;
        self.spec.limits.get_index(place).map(|(name, _)| name.as_str())
    }

    /// The names of the body's fields that [`Profile::classify`] looks at.
    pub fn body_fields(&self) -> &[String] {
        &self.fields
    }

    fn compile(layers: &[Layer]) -> Result<Self, Flaw> {
        let table = merge(layers);
        check_version(&table)?;
        let spec: Spec = deserialize(table)?;
        check(&spec)?;
        let base = layers.first();
        let is_added = |name: &&String| base.is_some_and(|base| !base.has("limits", name));
        spec.limits.keys().filter(is_added).try_for_each(|name| check_in_use(&spec, name))?;

        let sources = spec.keys.values().flat_map(|key| &key.from);
        let fields = sources.filter_map(|source| match source {
            Source::Body(name) => Some(name.clone()),
            _ => None,
        });
        Ok(Self {
            routers: spec.paths.iter().map(|path| router(path)).collect::<Result<_, _>>()?,
            rules: spec.limits.iter().map(|(name, it)| (LimitId::named(name), rule(it))).collect(),
            classes: spec.scopes.keys().map(|name| ClassId::named(name)).collect(),
            edition: LOADED.fetch_add(1, Ordering::Relaxed),
            retry: Arc::new(retry_policy(&spec.retry)),
            fields: fields.collect(),
            spec,
        })
    }
}

fn router(path: &str) -> Result<Router<()>, Flaw> {
    let mut router = Router::new();
    match router.insert(path, ()) {
        Ok(()) if path.starts_with('/') => Ok(router),
        Ok(()) => Err(Flaw::new(&["paths"], format!("`{path}` must begin with `/`"))),
        Err(error) => Err(Flaw::new(&["paths"], format!("`{path}`: {error}"))),
    }
}

fn rule(limit: &LimitSpec) -> Rule {
    let rule = match limit.burst {
        Some(burst) => Rule::bucket(limit.count.get(), limit.window, burst.get()),
        None => Rule::window(limit.count.get(), limit.window),
    };
    if limit.per.is_empty() { rule.bot_wide() } else { rule }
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
