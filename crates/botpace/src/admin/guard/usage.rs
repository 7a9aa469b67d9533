//! How much of each limit one caller has used, and the resetting of a counter.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Query, State};
use botpace_core::LimitCheck;
use botpace_profile::no_such;
use botpace_tower::GuardState;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::caller_keys::{Completion, Keys, complete};
use super::{GivenKeys, GuardAdmin, Problem, as_text, invalid};
use crate::admin::requests::{JsonBody, NoQuery};
use crate::admin::responses::seconds_until;
use crate::guard::GuardConfig;

/// Each after its limit's name.
type Checks<'p> = Vec<(&'p str, LimitCheck)>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Usage {
    pub(crate) limits: BTreeMap<String, Used>,
    /// The keys that the guard has added to those given, from what it knows of that caller.
    pub(crate) known: Keys,
    /// The keys of an identity that were not given, and that the guard does not know.
    pub(crate) unknown: Vec<String>,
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
    let config = admin.server.config();
    let names = || config.profile.limits().map(|(name, _)| name);
    if names().all(|name| name != limit) {
        return Err(invalid(no_such("limit", &limit, names())));
    }
    let (mut checks, completion) = checks_of(&admin, &config, as_text(keys))?;
    checks.retain(|(name, _)| *name == limit);
    let [(_, check)] = &checks[..] else {
        let wanted = config.profile.keys_of_limit(&limit).join(" and ");
        return Err(invalid(format!(
            "the limit `{limit}` needs more keys to find its counter: give {wanted}"
        )));
    };
    let before = read(&admin.state, &checks, completion).await?;
    admin.state.reset(check).await.map_err(|_| redis_is_down())?;
    tracing::info!(limit, "an operator reset a counter");
    Ok(before)
}

async fn usage(admin: &GuardAdmin, keys: Keys) -> Result<Json<Usage>, Problem> {
    let (config, has_keys) = (admin.server.config(), !keys.is_empty());
    let (checks, completion) = checks_of(admin, &config, keys)?;
    if !has_keys && checks.is_empty() {
        let names = config.profile.keys().collect::<Vec<_>>().join(", ");
        return Err(invalid(format!(
            "say whose usage: give a fingerprint, or values for any of {names}"
        )));
    }
    read(&admin.state, &checks, completion).await
}

/// A limit that is counted by an unknown key is left out. The token's fingerprint would stand in for
/// that key, and pick a counter that is not the caller's.
fn checks_of<'p>(
    admin: &GuardAdmin,
    config: &'p GuardConfig,
    mut keys: Keys,
) -> Result<(Checks<'p>, Completion), Problem> {
    let (profile, completion) = (&config.profile, complete(&keys, config, &admin.stats));
    keys.extend(completion.added.clone());
    let mut checks = admin.state.checks_of(profile, &keys).map_err(invalid)?;
    let is_unknown = |key: &&str| completion.unknown.iter().any(|it| it == key);
    checks.retain(|(name, _)| !profile.keys_of_limit(name).iter().any(is_unknown));
    Ok((checks, completion))
}

async fn read(
    guard: &GuardState,
    checks: &Checks<'_>,
    Completion { added: mut known, unknown }: Completion,
) -> Result<Json<Usage>, Problem> {
    let mut limits = BTreeMap::new();
    for (name, check) in checks {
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
    known.retain(|_, value| !value.is_empty());
    Ok(Json(Usage { limits, known, unknown }))
}

fn redis_is_down() -> Problem {
    Problem(StatusCode::SERVICE_UNAVAILABLE, "Redis does not answer".to_owned())
}
