//! How much of each limit one caller has used, and the resetting of a counter.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::extract::{Query, State};
use botpace_profile::{Identity, no_such};
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{GivenKeys, GuardAdmin, Problem, as_text, invalid};
use crate::admin::requests::{JsonBody, NoQuery};
use crate::admin::responses::seconds_until;
use crate::guard::GuardConfig;

type Keys = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Usage {
    pub(crate) limits: BTreeMap<String, Used>,
    /// The keys that the guard has added to those given, from what it knows of that caller.
    pub(crate) known: Keys,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Used {
    pub(crate) count: u32,
    pub(crate) window_seconds: f64,
    pub(crate) used: u32,
    pub(crate) remaining: u32,
    pub(crate) next_in_seconds: u64,
    penalty_seconds_left: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reset {
    keys: GivenKeys,
    limit: String,
}

pub(super) async fn by_query(
    State(admin): State<GuardAdmin>,
    Query(keys): Query<Keys>,
) -> Result<Json<Usage>, Problem> {
    usage(&admin, keys).await
}

pub(super) async fn by_body(
    State(admin): State<GuardAdmin>,
    _: NoQuery,
    JsonBody(keys): JsonBody<GivenKeys>,
) -> Result<Json<Usage>, Problem> {
    usage(&admin, as_text(keys)).await
}

/// Answers with the usage as it was before.
pub(super) async fn reset(
    State(admin): State<GuardAdmin>,
    _: NoQuery,
    JsonBody(Reset { keys, limit }): JsonBody<Reset>,
) -> Result<Json<Usage>, Problem> {
    let (config, mut keys) = (admin.server.config(), as_text(keys));
    let names = || config.profile.limits().map(|(name, _)| name);
    if names().all(|name| name != limit) {
        return Err(invalid(no_such("limit", &limit, names())));
    }
    let mut before = usage(&admin, keys.clone()).await?;
    before.limits.retain(|name, _| *name == limit);
    keys.extend(known_of(&admin, &config, &keys));
    let checks = admin.state.checks_of(&config.profile, &keys).map_err(invalid)?;
    let Some((_, check)) = checks.iter().find(|(name, _)| *name == limit) else {
        let wanted = config.profile.keys_of_limit(&limit).join(" and ");
        return Err(invalid(format!("these keys pick out no counter of `{limit}`: give {wanted}")));
    };
    admin.state.reset(check).await.map_err(|_| redis_is_down())?;
    tracing::info!(limit, "an operator reset a counter");
    Ok(before)
}

async fn usage(admin: &GuardAdmin, mut keys: Keys) -> Result<Json<Usage>, Problem> {
    let (config, guard) = (admin.server.config(), &admin.state);
    let mut known = known_of(admin, &config, &keys);
    keys.extend(known.clone());
    known.retain(|_, value| !value.is_empty());
    let checks = guard.checks_of(&config.profile, &keys).map_err(invalid)?;
    if keys.is_empty() && checks.is_empty() {
        let names = config.profile.keys().collect::<Vec<_>>().join(", ");
        return Err(invalid(format!(
            "say whose usage: give a fingerprint, or values for any of {names}"
        )));
    }
    let mut limits = BTreeMap::new();
    for (name, check) in &checks {
        let standing = guard.total_usage(check).await.ok_or_else(redis_is_down)?;
        let now = guard.now();
        let used = Used {
            count: standing.rule.count(),
            window_seconds: standing.rule.period().as_secs_f64(),
            used: standing.used,
            remaining: standing.remaining,
            next_in_seconds: seconds_until(standing.fits_at, now),
            penalty_seconds_left: standing.paused_until.map(|until| seconds_until(until, now)),
        };
        limits.insert((*name).to_owned(), used);
    }
    Ok(Json(Usage { limits, known }))
}

/// The keys that follow from those given, such as a bot's tier. They come from the token table, the
/// recent callers and the look-up, where all of those that fit agree. An empty tier says that the
/// caller is known to have none.
fn known_of(admin: &GuardAdmin, config: &GuardConfig, given: &Keys) -> Keys {
    let (profile, fingerprint) = (&config.profile, config.profile.fingerprint_in(given));
    let parts: Vec<_> = profile.identity_keys().collect();
    let is_given = |wanted: &[&str]| {
        parts.iter().any(|(part, key)| wanted.contains(part) && given.contains_key(*key))
    };
    // A workspace says nothing of its users, even if only one of them is known.
    let is_one_caller = fingerprint.is_some() || is_given(&["bot", "user"]);
    if !is_one_caller && !is_given(&["workspace"]) {
        return Keys::new();
    }

    let listed = config.identity.by_fingerprint.clone().into_iter().chain(admin.stats.identities());
    let callers = listed.map(|(fingerprint, it)| (Some(fingerprint), it));
    let callers = callers.chain(config.looked_up().map(|it| (None, it)));
    let fitting = callers.filter(|(own, identity)| {
        (fingerprint.is_none() || *own == fingerprint)
            && parts.iter().all(|(part, key)| {
                given.get(*key).is_none_or(|value| part_of(identity, part) == Some(value))
            })
    });
    let fitting: Vec<_> = fitting.collect();

    let follows = parts.iter().filter(|(part, _)| is_one_caller || *part == "tier");
    let of_identity = follows
        .map(|(part, key)| (*key, only(fitting.iter().filter_map(|it| part_of(&it.1, part)))));
    let token = only(fitting.iter().filter_map(|it| it.0.as_ref()));
    let token = ("fingerprint", token.filter(|_| is_one_caller && fingerprint.is_none()));
    let new = of_identity.chain([token]).filter(|(key, _)| !given.contains_key(*key));
    let new = new.filter_map(|(key, value)| Some((key.to_owned(), value?.clone())));

    let has_no_source =
        config.identity.sources().any(|(part, all)| part == "tier" && all.is_empty());
    let has_no_tier =
        fitting.iter().all(|it| it.1.tier.is_none()) && (has_no_source || !fitting.is_empty());
    let tiers = parts.iter().filter(|(part, key)| *part == "tier" && !given.contains_key(*key));
    new.chain(tiers.filter(|_| has_no_tier).map(|(_, key)| ((*key).to_owned(), String::new())))
        .collect()
}

fn part_of<'a>(identity: &'a Identity, wanted: &str) -> Option<&'a String> {
    identity.parts().into_iter().find(|(part, _)| *part == wanted)?.1
}

/// The value, if there is one and all are the same.
fn only<'a>(values: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut distinct: BTreeSet<_> = values.collect();
    distinct.pop_first().filter(|_| distinct.is_empty())
}

fn redis_is_down() -> Problem {
    Problem(StatusCode::SERVICE_UNAVAILABLE, "Redis does not answer".to_owned())
}
