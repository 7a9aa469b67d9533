//! What a test uses to steer the sandbox and to read back what arrived.

use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use botpace_profile::Span;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::Value;

use super::Sandbox;
use crate::config::{Fault, Speed};

type Shared = State<Arc<Sandbox>>;
type Done = Result<StatusCode, (StatusCode, String)>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ClockChange {
    advance: Span,
    speed: Option<Speed>,
}

pub(super) fn router() -> Router<Arc<Sandbox>> {
    Router::new()
        .route("/arrivals", get(arrivals).delete(clear_arrivals))
        .route("/messages", get(messages))
        .route("/updates", post(inject))
        .route("/clock", post(steer_clock))
        .route("/faults", post(add_fault).delete(clear_faults))
}

async fn arrivals(State(sandbox): Shared) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], sandbox.state.lock().arrivals.report())
}

async fn clear_arrivals(State(sandbox): Shared) -> StatusCode {
    sandbox.state.lock().arrivals.clear();
    StatusCode::NO_CONTENT
}

async fn messages(State(sandbox): Shared) -> Json<Vec<Value>> {
    Json(sandbox.state.lock().imitation.messages())
}

async fn inject(State(sandbox): Shared, Json(event): Json<Value>) -> Done {
    let state = &mut *sandbox.state.lock();
    let injected = state.imitation.inject(event, state.clock.now());
    sandbox.new_event.notify_waiters();
    done(injected)
}

async fn steer_clock(State(sandbox): Shared, Json(change): Json<ClockChange>) -> StatusCode {
    sandbox.state.lock().clock.steer(change.advance.0, change.speed);
    StatusCode::NO_CONTENT
}

async fn add_fault(State(sandbox): Shared, Json(fault): Json<Fault>) -> Done {
    done(sandbox.add_fault(fault))
}

async fn clear_faults(State(sandbox): Shared) -> StatusCode {
    sandbox.state.lock().faults = Default::default();
    StatusCode::NO_CONTENT
}

fn done(result: Result<(), String>) -> Done {
    result.map(|()| StatusCode::NO_CONTENT).map_err(|cause| (StatusCode::BAD_REQUEST, cause))
}
