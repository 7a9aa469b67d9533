//! Adding, listing and removing grants.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::{Path, State};
use botpace_core::{Grant, Time};
use botpace_profile::{Span, no_such};
use botpace_tower::GrantError;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{GivenKeys, GuardAdmin, Problem, as_text, invalid};
use crate::admin::requests::{JsonBody, NoQuery};
use crate::admin::responses::seconds_until;
use crate::guard::GuardConfig;
use crate::stats::{key_of, timestamp};

const TIMES: std::ops::RangeInclusive<f64> = 0.01..=10_000.0;
const LONGEST_REASON: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewGrant {
    keys: GivenKeys,
    times: f64,
    #[serde(rename = "for")]
    lasts: Span,
    limit: Option<String>,
    reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GrantView {
    pub(crate) id: String,
    pub(crate) keys: BTreeMap<String, String>,
    pub(crate) times: f64,
    limit: Option<String>,
    /// The limits that it changes.
    pub(crate) limits: Vec<String>,
    pub(crate) reason: String,
    until: String,
    pub(crate) seconds_left: u64,
    /// Why it may do nothing.
    pub(crate) warning: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GrantList {
    pub(crate) grants: Vec<GrantView>,
    /// The names that a new grant can have in `keys`, and as its `limit`.
    keys: Vec<String>,
    limits: Vec<String>,
}

pub(super) async fn list(State(admin): State<GuardAdmin>, _: NoQuery) -> Json<GrantList> {
    let (config, now) = (admin.server.config(), admin.state.now());
    let profile = &config.profile;
    Json(GrantList {
        grants: in_force(&admin, &config).map(|it| GrantView::of(&it, &config, now)).collect(),
        keys: profile.keys().chain(["fingerprint"]).map(str::to_owned).collect(),
        limits: profile.limits().map(|(name, _)| name.to_owned()).collect(),
    })
}

pub(super) async fn add(
    State(admin): State<GuardAdmin>,
    _: NoQuery,
    JsonBody(new): JsonBody<NewGrant>,
) -> Result<(StatusCode, Json<GrantView>), Problem> {
    let (config, now) = (admin.server.config(), admin.state.now());
    let grant = new.check(&config, now).map_err(invalid)?;
    let view = GrantView::of(&grant, &config, now);
    store(&admin, grant).await?;
    tracing::info!(id = view.id, keys = ?view.keys, view.times, view.until, "an operator made a grant");
    Ok((StatusCode::CREATED, Json(view)))
}

/// Answers with the grant as it was.
pub(super) async fn remove(
    State(admin): State<GuardAdmin>,
    Path(id): Path<String>,
    _: NoQuery,
) -> Result<Json<GrantView>, Problem> {
    let (config, now, key) = (admin.server.config(), admin.state.now(), key_of(id.trim()));
    let unknown = || Problem(StatusCode::NOT_FOUND, "no grant with this id is in force".to_owned());
    let grant = in_force(&admin, &config).find(|it| Some(it.id()) == key).ok_or_else(unknown)?;
    let view = GrantView::of(&grant, &config, now);
    // With no end left at all, it is over on a node whose clock is behind too.
    store(&admin, Grant { until: Time::EPOCH, ..grant }).await?;
    tracing::info!(id = view.id, keys = ?view.keys, "an operator removed a grant");
    Ok(Json(view))
}

/// Guards of other profiles may share the same Redis.
fn in_force(admin: &GuardAdmin, config: &GuardConfig) -> impl Iterator<Item = Grant> {
    admin.state.grants().into_iter().filter(|it| it.profile == config.profile.name())
}

async fn store(admin: &GuardAdmin, grant: Grant) -> Result<(), Problem> {
    admin.state.set_grant(grant).await.map_err(|why| {
        let is_full = why == GrantError::Full;
        admin.grants_refused.fetch_add(is_full.into(), Ordering::Relaxed);
        let status =
            if is_full { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::SERVICE_UNAVAILABLE };
        Problem(status, why.to_string())
    })
}

impl NewGrant {
    fn check(self, GuardConfig { profile, .. }: &GuardConfig, now: Time) -> Result<Grant, String> {
        let Self { keys, times, lasts: Span(lasts), limit, reason } = self;
        let (reason, names) = (reason.unwrap_or_default(), || profile.limits().map(|it| it.0));
        if !TIMES.contains(&times) {
            return Err(format!("`times` is a number from {} to {}", TIMES.start(), TIMES.end()));
        } else if lasts.is_zero() {
            return Err("a grant must last for some time, such as 24h".to_owned());
        } else if reason.chars().count() > LONGEST_REASON {
            return Err(format!("a reason has at most {LONGEST_REASON} characters"));
        } else if let Some(name) = limit.as_ref().filter(|it| names().all(|name| name != *it)) {
            return Err(no_such("limit", name, names()));
        }
        let grant = Grant {
            profile: profile.name().to_owned(),
            keys: profile.grant_keys(&as_text(keys))?,
            limit,
            percent: (times * 100.0).round() as u32,
            reason,
            until: now + lasts,
            kept_until: now,
            revision: 0,
        };
        if profile.limits_of_grant(&grant).is_empty() {
            return Err("no limit is counted for just these keys: name the limit to change".into());
        }
        Ok(grant)
    }
}

impl GrantView {
    fn of(grant: &Grant, config: &GuardConfig, now: Time) -> Self {
        let limits = config.profile.limits_of_grant(grant);
        let outdated = || "the profile no longer has a limit that it applies to".to_owned();
        Self {
            id: format!("{:016x}", grant.id().to_bits()),
            keys: grant.keys.clone(),
            times: f64::from(grant.percent) / 100.0,
            limit: grant.limit.clone(),
            warning: limits.is_empty().then(outdated).or_else(|| unknown_identity(grant, config)),
            limits: limits.into_iter().map(str::to_owned).collect(),
            reason: grant.reason.clone(),
            until: timestamp(grant.until),
            seconds_left: seconds_until(grant.until, now),
        }
    }
}

/// Where an identity has no source, a fingerprint stands in for it, and no other value matches.
fn unknown_identity(grant: &Grant, config: &GuardConfig) -> Option<String> {
    let (_, key) = config.profile.identity_keys().find(|(part, key)| {
        grant.keys.get(*key).is_some_and(|value| key_of(value).is_none())
            && config.identity.sources().any(|(it, sources)| it == *part && sources.is_empty())
    })?;
    Some(format!(
        "the config gives `{key}` no source, so only calls that are described to /v1/decisions can \
         have it. Add a source under guard.identity, or name the caller by its token"
    ))
}
