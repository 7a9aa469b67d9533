//! Which calls and limits a [`Grant`] applies to.

use std::collections::BTreeMap;

use botpace_core::{Grant, LimitCheck, Rule, Time};
use foldhash::HashMap;

use crate::compile::Limit;
use crate::format::{KeySpec, LARGEST_COUNT, Network};
use crate::request::keys::{FINGERPRINT, as_counted};
use crate::request::values::fingerprint;
use crate::{Classified, Profile, no_such};

const LONGEST_VALUE: usize = 256;

/// A guard's grants, also those that have ended and are still kept.
#[derive(Debug, Default)]
pub struct Grants {
    /// By the name of each grant's first key, and then by its value.
    by_key: BTreeMap<String, HashMap<String, Vec<Grant>>>,
}

impl Grants {
    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    /// All of them, in no set order.
    pub fn iter(&self) -> impl Iterator<Item = &Grant> {
        self.by_key.values().flat_map(HashMap::values).flatten()
    }

    /// The one that has the same id as this.
    pub fn revision_of(&self, grant: &Grant) -> Option<&Grant> {
        let ((name, value), id) = (grant.keys.first_key_value()?, grant.id());
        self.by_key.get(name)?.get(value)?.iter().find(|known| known.id() == id)
    }

    /// Adds a grant, in the place of any that has its id.
    pub fn insert(&mut self, grant: Grant) {
        let (Some((name, value)), id) = (grant.keys.first_key_value(), grant.id()) else { return };
        let alike = self.by_key.entry(name.clone()).or_default().entry(value.clone()).or_default();
        alike.retain(|known| known.id() != id);
        alike.push(grant);
    }

    /// Drops those that need no longer be kept.
    pub fn forget_old(&mut self, now: Time) {
        self.by_key.retain(|_, by_value| {
            by_value.retain(|_, alike| {
                alike.retain(|grant| grant.kept_until > now);
                !alike.is_empty()
            });
            !by_value.is_empty()
        });
    }

    /// Where several grants cover one limit, the largest counts.
    pub(crate) fn apply(&self, call: &Classified<'_>, checks: &mut [LimitCheck], now: Time) {
        let (profile, fingerprint) = (call.profile, call.fingerprint());
        let value_of = |key| if key == FINGERPRINT { Some(&*fingerprint) } else { call.value(key) };
        let candidates = self.by_key.iter().filter_map(|(key, it)| it.get(value_of(key)?));
        let in_force: Vec<_> = candidates
            .flatten()
            .filter(|it| it.until > now && it.profile == profile.name())
            .filter(|it| it.keys.iter().all(|(key, value)| value_of(key) == Some(value)))
            .collect();
        for LimitCheck { charge, .. } in checks {
            let limit = profile.limit_by_id(charge.counter.limit);
            let covering =
                in_force.iter().filter(|it| limit.is_some_and(|l| profile.covers(it, l)));
            if let Some(percent) = covering.map(|grant| grant.percent).max() {
                charge.rule = scaled(charge.rule, percent);
            }
        }
    }
}

impl Profile {
    /// The keys of a grant for the caller with these values. A token becomes its fingerprint.
    ///
    /// # Errors
    /// If no call could have them, or one would have to be stored although it is a secret.
    pub fn grant_keys(
        &self,
        given: &BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>, String> {
        let bot = self.check_given(given)?;
        if given.is_empty() {
            let names = self.keys().collect::<Vec<_>>().join(", ");
            return Err(format!(
                "say whose limits: give a fingerprint, or values for any of {names}"
            ));
        }
        let each = given.iter().map(|(name, text)| match (self.spec.keys.get(name), bot) {
            (None, Some(bot)) => Ok((name.clone(), fingerprint(bot))),
            (Some(key), _) => self.grant_key(name, key, text.trim()),
            (None, None) => Err(no_such("key", name, self.keys())),
        });
        each.collect()
    }

    /// The names of the limits that a grant changes.
    pub fn limits_of_grant(&self, grant: &Grant) -> Vec<&str> {
        let limits = (0..).map_while(|index| self.limit(index));
        limits.filter(|limit| self.covers(grant, *limit)).map(|limit| limit.name).collect()
    }

    fn grant_key(&self, name: &str, key: &KeySpec, text: &str) -> Result<(String, String), String> {
        if text.is_empty() {
            return Err(format!("`{name}` has no value"));
        }
        let value = as_counted(key, text);
        if key.secret {
            let mut bots = self.spec.routes.values().filter_map(|it| it.bot.as_ref());
            let is_token = self.spec.bot[..] == [name] || bots.any(|bot| bot[..] == [name]);
            let hash = fingerprint(self.bot_key([&*value].into_iter()));
            let cannot = || format!("`{name}` is a secret, so a grant cannot store it");
            return is_token.then(|| (FINGERPRINT.to_owned(), hash)).ok_or_else(cannot);
        }
        let is_one_address = |Network(it): Network| it.prefix_len() == 64 || !value.contains('/');
        if key.is_address() && !Network::parse(&value).is_some_and(is_one_address) {
            return Err(format!("`{name}` takes one IP address"));
        }
        if value.len() > LONGEST_VALUE {
            return Err(format!("`{name}` is longer than {LONGEST_VALUE} bytes"));
        }
        Ok((name.to_owned(), value.into()))
    }

    /// A grant that names no limit leaves alone those that its caller shares with others. Otherwise
    /// that caller could fill their counter, and lock the others out.
    fn covers(&self, grant: &Grant, limit: Limit<'_>) -> bool {
        if let Some(name) = &grant.limit {
            return name == limit.name;
        }
        let key = |name: &String| self.spec.keys.get(name);
        let is_of_workspace = |it: &KeySpec| it.reads_identity("workspace");
        let is_of_group = |it: &KeySpec| is_of_workspace(it) || it.reads_identity("tier");
        let is_for_group = grant.keys.keys().filter_map(key).any(is_of_group);
        let mut per = limit.spec.per.iter().filter_map(key);
        let is_own = !limit.spec.shared
            && !per.any(|it| it.is_address() || is_of_group(it) && !is_for_group);
        grant.keys.keys().all(|name| {
            let says_who = key(name).is_none_or(|it| it.is_of_caller() && !it.is_address());
            limit.spec.per.contains(name) || says_who && is_own
        })
    }
}

fn scaled(rule: Rule, percent: u32) -> Rule {
    let scale = |number: u32| {
        let scaled = u64::from(number) * u64::from(percent) / 100;
        u32::try_from(scaled).unwrap_or(u32::MAX).min(LARGEST_COUNT)
    };
    let scaled = match rule.burst() {
        Some(burst) => Rule::bucket(scale(rule.count()), rule.period(), scale(burst)),
        None => Rule::window(scale(rule.count()), rule.period()),
    };
    if rule.is_bot_wide() { scaled.bot_wide() } else { scaled }
}
