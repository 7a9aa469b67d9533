//! The routes that only a guard has.

mod caller_keys;
mod decisions;
mod grants;
mod pending;
mod usage;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use botpace_tower::GuardState;
use http::StatusCode;
use parking_lot::Mutex;

pub(crate) use self::grants::{GrantList, GrantView};
use self::pending::Pending;
pub(crate) use self::usage::Usage;
use super::responses::failure;
use crate::config::Id;
use crate::guard::{GuardConfig, GuardServer};
use crate::stats::Stats;

#[derive(Clone)]
pub(crate) struct GuardAdmin {
    state: GuardState,
    server: GuardServer,
    stats: Arc<Stats>,
    pending: Arc<Mutex<Pending>>,
    /// How often a grant was refused for lack of room.
    grants_refused: Arc<AtomicU64>,
}

/// Why a request was not carried out.
struct Problem(StatusCode, String);

/// Values of the profile's keys, which JSON may give as numbers.
type GivenKeys = BTreeMap<String, Id>;

impl GuardAdmin {
    pub(crate) fn new(state: GuardState, server: GuardServer, stats: Arc<Stats>) -> Self {
        let pending = Arc::new(Mutex::new(Pending::new()));
        Self { state, server, stats, pending, grants_refused: Arc::default() }
    }

    pub(crate) fn router(self) -> Router {
        Router::new()
            // A token belongs in a body, so there is a POST too.
            .route("/v1/usage", get(usage::by_query).post(usage::by_body))
            .route("/v1/usage/reset", post(usage::reset))
            .route("/v1/grants", get(grants::list).post(grants::add))
            .route("/v1/grants/{id}", delete(grants::remove))
            .route("/v1/decisions", post(decisions::decide))
            .route("/v1/decisions/{id}/result", post(decisions::settle))
            .with_state(self)
    }

    pub(super) fn config(&self) -> Arc<GuardConfig> {
        self.server.config()
    }

    pub(super) fn caps_reached(&self) -> [(&'static str, u64); 2] {
        let grants = self.grants_refused.load(Ordering::Relaxed);
        [("grants", grants), ("pending_results", self.pending.lock().dropped())]
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        failure(self.0, &self.1)
    }
}

fn invalid(cause: impl ToString) -> Problem {
    Problem(StatusCode::BAD_REQUEST, cause.to_string())
}

fn as_text(keys: GivenKeys) -> BTreeMap<String, String> {
    keys.into_iter().map(|(name, value)| (name, value.text())).collect()
}
