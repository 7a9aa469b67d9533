//! How much of each limit one caller has used.

use std::collections::BTreeMap;

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use botpace_tower::GuardState;
use http::StatusCode;
use serde_json::json;

use super::responses::{failure, seconds_until};
use crate::config::Id;
use crate::guard::GuardServer;

type Shared = State<(GuardState, GuardServer)>;

/// A token belongs in a body, so there is a POST too.
pub(crate) fn router(guard: GuardState, server: GuardServer) -> Router {
    let by_query = async |state: Shared, Query(keys)| usage(state, &keys).await;
    let by_body = async |state: Shared, Json(keys): Json<BTreeMap<String, Id>>| {
        usage(state, &keys.into_iter().map(|(name, value)| (name, value.text())).collect()).await
    };
    Router::new().route("/v1/usage", get(by_query).post(by_body)).with_state((guard, server))
}

async fn usage(State((guard, server)): Shared, keys: &BTreeMap<String, String>) -> Response {
    let profile = server.profile();
    let checks = match profile.checks_of(keys) {
        Ok(checks) if keys.is_empty() && checks.is_empty() => {
            let names = profile.keys().collect::<Vec<_>>().join(", ");
            let cause =
                format!("say whose usage: give a fingerprint, or values for any of {names}");
            return failure(StatusCode::BAD_REQUEST, &cause);
        }
        Ok(checks) => checks,
        Err(cause) => return failure(StatusCode::BAD_REQUEST, &cause),
    };
    let mut limits = BTreeMap::new();
    for (name, check) in &checks {
        let Some(standing) = guard.total_usage(check).await else {
            return failure(StatusCode::SERVICE_UNAVAILABLE, "Redis does not answer");
        };
        let now = guard.now();
        let row = json!({
            "count": standing.rule.count(),
            "window_seconds": standing.rule.period().as_secs_f64(),
            "used": standing.used,
            "remaining": standing.remaining,
            "next_in_seconds": seconds_until(standing.fits_at, now),
            "penalty_seconds_left": standing.paused_until.map(|until| seconds_until(until, now)),
        });
        limits.insert(*name, row);
    }
    Json(json!({ "limits": limits })).into_response()
}
