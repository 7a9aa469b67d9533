//! The admin API.

mod access;
mod client;
mod dashboard;
mod engine;
mod freezes;
pub(crate) mod guard;
pub(crate) mod insight;
pub(crate) mod jobs;
mod learned;
mod requests;
mod responses;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use botpace_core::Time;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::access::Access;
pub(crate) use self::client::{Client, Unavailable, with_query};
pub(crate) use self::engine::Engine;
pub(crate) use self::freezes::{Listing, Selection};
use self::guard::GuardAdmin;
use self::requests::{JsonBody, NoQuery};
use self::responses::failure;
use crate::config::StartupSettings;
use crate::doctor::{self, Report};
use crate::gateway::Gateway;
use crate::history::History;
use crate::net::listener::Listener;
use crate::reload::Reloads;
use crate::stats::{Stats, timestamp};

const MOST_CONNECTIONS: usize = 256;

/// What the admin API looks at.
#[derive(Clone)]
pub(crate) struct AdminState {
    pub(crate) engine: Engine,
    /// What a running guard has besides its engine.
    pub(crate) guard: Option<GuardAdmin>,
    pub(crate) stats: Arc<Stats>,
    pub(crate) history: History,
    pub(crate) connections_turned_away: Arc<AtomicU64>,
    pub(crate) stopping: CancellationToken,
    pub(crate) serves_without_redis: bool,
    pub(crate) started: Time,
    pub(crate) reloads: Reloads,
}

impl AdminState {
    pub(crate) fn new(
        engine: Engine,
        stats: Arc<Stats>,
        history: History,
        serves_without_redis: bool,
    ) -> Self {
        let (started, (connections_turned_away, stopping)) = (engine.now(), Default::default());
        Self {
            engine,
            guard: None,
            stats,
            history,
            connections_turned_away,
            stopping,
            serves_without_redis,
            started,
            // A daemon replaces this with one whose requests it reads.
            reloads: Reloads::new(started).0,
        }
    }

    pub(crate) fn of_gateway(gateway: &Gateway, serves_without_redis: bool) -> Self {
        Self::new(
            Engine::Gateway(gateway.clone()),
            gateway.stats.clone(),
            gateway.history.clone(),
            serves_without_redis,
        )
    }

    fn caps_reached(&self) -> Vec<(&'static str, u64)> {
        let connections = ("connections", self.connections_turned_away.load(Ordering::Relaxed));
        self.engine
            .caps_reached()
            .into_iter()
            .chain([connections])
            .chain(self.stats.caps_reached())
            .chain(self.guard.iter().flat_map(GuardAdmin::caps_reached))
            .collect()
    }

    /// The name of each store, and whether it is working.
    fn stores(&self) -> Vec<(&'static str, bool)> {
        self.engine.stores().into_iter().chain([("history", self.history.is_working())]).collect()
    }
}

/// Serves the routes that every daemon has, and `more`, for as long as the process runs.
pub(crate) fn spawn(
    listener: Listener,
    state: AdminState,
    more: Router,
    startup: &StartupSettings,
) {
    let access = Access::new(listener.address, startup.admin_token.as_deref());
    listener.spawn(router(state, more, access), MOST_CONNECTIONS, startup.timeouts);
}

/// The routes that only a gateway has.
pub(crate) fn gateway_router(gateway: &Gateway) -> Router {
    learned::router(gateway.pacer.clone())
        .merge(jobs::router(gateway.clone()))
        .merge(insight::explain_router(gateway.clone()))
}

fn router(state: AdminState, more: Router, access: Access) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/v1/status", get(status))
        .route("/v1/reload", post(reload))
        .route("/v1/doctor", post(examine))
        .route("/v1/freezes", get(list_freezes))
        .route("/v1/freezes/lift", post(lift_freezes))
        .merge(insight::router())
        .with_state(state)
        .merge(dashboard::router())
        .merge(more)
        .fallback(async || {
            failure(StatusCode::NOT_FOUND, "this is botpace's admin API, and it has no such path")
        })
        .layer(middleware::map_response(in_json))
        .layer(middleware::from_fn_with_state(access, access::check))
}

/// axum objects to a path, a query or a body in plain text.
async fn in_json(response: Response) -> Response {
    let (status, kind) = (response.status(), response.headers().get(CONTENT_TYPE));
    if !status.is_client_error() || !kind.is_some_and(|it| it.as_bytes().starts_with(b"text/plain"))
    {
        return response;
    }
    let text = axum::body::to_bytes(response.into_body(), 1 << 20).await.unwrap_or_default();
    failure(status, &String::from_utf8_lossy(&text))
}

async fn ready(State(state): State<AdminState>) -> (StatusCode, &'static str) {
    if state.stopping.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if matches!(&state.engine, Engine::Gateway(it) if it.is_cut_off()) {
        (StatusCode::SERVICE_UNAVAILABLE, "PostgreSQL cannot be reached\n")
    } else if state.engine.redis().is_some_and(|redis| !redis.is_up()) {
        if state.serves_without_redis {
            (StatusCode::OK, "degraded: Redis does not answer\n")
        } else if state.engine.can_count() {
            (StatusCode::OK, "degraded: a part of the Redis Cluster does not answer\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "Redis does not answer\n")
        }
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn status(State(state): State<AdminState>, _: NoQuery) -> Json<Value> {
    let mut status = state.engine.status();
    if let Some(guard) = &state.guard {
        status["upstreams"] = serde_json::json!(guard.config().upstream_states());
    }
    status["version"] = env!("CARGO_PKG_VERSION").into();
    status["caps_reached"] = state.caps_reached().into_iter().collect();
    status["rejected_config"] = serde_json::json!(state.reloads.rejection());
    Json(status)
}

async fn reload(State(state): State<AdminState>, _: NoQuery) -> Response {
    match state.reloads.request().await {
        Some(Ok(reloaded)) => Json(reloaded).into_response(),
        Some(Err(rejection)) => {
            let cause = format!("the old config stays in force: {}", rejection.error);
            failure(StatusCode::UNPROCESSABLE_ENTITY, &cause)
        }
        None if state.stopping.is_cancelled() => {
            failure(StatusCode::SERVICE_UNAVAILABLE, "botpace is stopping")
        }
        None => failure(StatusCode::CONFLICT, "this is `botpace send`, which cannot reload"),
    }
}

async fn examine(
    State(state): State<AdminState>,
    _: NoQuery,
    JsonBody(plan): JsonBody<doctor::TestPlan>,
) -> Response {
    let results = match (&state.engine, &state.guard) {
        (Engine::Gateway(gateway), _) => doctor::examine_gateway(gateway, None, &plan).await,
        (Engine::Guard(guard), Some(admin)) => {
            doctor::examine_guard(&admin.config().connections, guard, &plan).await
        }
        _ => Ok(Vec::new()),
    };
    match results {
        Ok(results) => {
            Json(Report::of_running(&state.reloads, &state.history, results)).into_response()
        }
        Err(error) => failure(StatusCode::BAD_REQUEST, &error.to_string()),
    }
}

async fn list_freezes(State(state): State<AdminState>, _: NoQuery) -> Json<Listing> {
    Json(Listing::of(&state.engine))
}

async fn lift_freezes(
    State(state): State<AdminState>,
    _: NoQuery,
    Json(selection): Json<Selection>,
) -> Response {
    match selection.lift(&state.engine).await {
        Ok(lifted) => Json(lifted).into_response(),
        Err((status, cause)) => failure(status, &cause),
    }
}
