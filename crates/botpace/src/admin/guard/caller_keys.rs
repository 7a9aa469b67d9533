//! Completes the keys by which an operator names a caller. They follow from the token table, the
//! recent callers and the look-up, where all of those that fit agree.

use std::collections::{BTreeMap, BTreeSet};

use botpace_profile::Identity;

use crate::guard::GuardConfig;
use crate::stats::Stats;

pub(super) type Keys = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Completion {
    /// The keys that follow from those given. An empty tier says that the caller has none.
    pub(super) added: Keys,
    /// The keys that a proxy or the look-up would give, for a caller that the guard has not met.
    pub(super) unknown: Vec<String>,
}

pub(super) fn complete(given: &Keys, config: &GuardConfig, stats: &Stats) -> Completion {
    let (profile, fingerprint) = (&config.profile, config.profile.fingerprint_in(given));
    let (named, missing): (Vec<_>, Vec<_>) =
        profile.identity_keys().partition(|(_, key)| given.contains_key(*key));
    let names = |parts: &[&str]| named.iter().any(|(part, _)| parts.contains(part));
    let is_one_caller = fingerprint.is_some() || names(&["bot", "user"]);
    if !is_one_caller && !names(&["workspace"]) {
        return Completion::default();
    }

    let listed = config.identity.by_fingerprint.clone().into_iter().chain(stats.identities());
    let callers = listed.map(|(fingerprint, it)| (Some(fingerprint), it));
    let callers = callers.chain(config.looked_up().map(|it| (None, it)));
    let fitting = callers.filter(|(own, identity)| {
        (fingerprint.is_none() || *own == fingerprint)
            && named.iter().all(|(part, key)| part_of(identity, part) == given.get(*key))
    });
    let fitting: Vec<_> = fitting.collect();

    let mut completion = Completion::default();
    // A workspace says nothing of its users, even if only one of them is known.
    for (part, key) in missing.into_iter().filter(|(part, _)| is_one_caller || *part == "tier") {
        let values = distinct(fitting.iter().filter_map(|(_, it)| part_of(it, part)));
        match &values[..] {
            [] if fitting.is_empty() && config.identity.comes_with_calls(part) => {
                completion.unknown.push(key.to_owned());
            }
            [] if part == "tier" => _ = completion.added.insert(key.to_owned(), String::new()),
            [] => {}
            [value] => _ = completion.added.insert(key.to_owned(), value.clone()),
            _ => completion.unknown.push(key.to_owned()),
        }
    }
    if let [only] = &distinct(fitting.iter().filter_map(|(it, _)| it.as_ref()))[..]
        && is_one_caller
        && fingerprint.is_none()
    {
        completion.added.insert("fingerprint".to_owned(), only.clone());
    }
    completion
}

fn part_of<'a>(identity: &'a Identity, wanted: &str) -> Option<&'a String> {
    identity.parts().into_iter().find(|(part, _)| *part == wanted)?.1
}

fn distinct<'a>(values: impl Iterator<Item = &'a String>) -> Vec<String> {
    values.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}
