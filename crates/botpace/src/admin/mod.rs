//! The admin API.

mod access;
mod client;
mod freezes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use botpace_tower::Pacer;
use http::StatusCode;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub(crate) use self::access::Access;
pub(crate) use self::client::Client;
pub(crate) use self::freezes::{Listing, Selection};

/// What the admin API looks at.
#[derive(Clone)]
pub(crate) struct Watched {
    pub(crate) pacer: Pacer,
    pub(crate) connections_turned_away: Arc<AtomicU64>,
    pub(crate) stopping: CancellationToken,
}

pub(crate) fn router(watched: Watched, access: Access) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/v1/status", get(status))
        .route("/v1/freezes", get(list_freezes))
        .route("/v1/freezes/lift", post(lift_freezes))
        .fallback(async || {
            failure(StatusCode::NOT_FOUND, "this is botpace's admin API, and it has no such path")
        })
        .layer(middleware::from_fn_with_state(access, access::check))
        .with_state(watched)
}

async fn ready(State(watched): State<Watched>) -> (StatusCode, &'static str) {
    if watched.stopping.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn status(State(watched): State<Watched>) -> Json<Value> {
    let connections = ("connections", watched.connections_turned_away.load(Ordering::Relaxed));
    let caps_reached: BTreeMap<_, _> = watched.pacer.caps_reached().chain([connections]).collect();
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "calls": watched.pacer.calls(),
        "caps_reached": caps_reached,
    }))
}

async fn list_freezes(State(watched): State<Watched>) -> Json<Listing> {
    Json(Listing::of(&watched.pacer))
}

async fn lift_freezes(
    State(watched): State<Watched>,
    Json(selection): Json<Selection>,
) -> Response {
    match selection.lift(&watched.pacer).await {
        Ok(lifted) => Json(lifted).into_response(),
        Err(cause) => failure(StatusCode::BAD_REQUEST, cause),
    }
}

fn failure(status: StatusCode, cause: &str) -> Response {
    (status, Json(json!({ "error": cause }))).into_response()
}
