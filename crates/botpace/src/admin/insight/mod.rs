//! What is happening, for the dashboard, `botpace status` and Prometheus.

mod explain;
mod metrics;
mod overview;

use axum::extract::{Query, State};
use axum::routing::get;
use axum::{Json, Router};
use botpace_core::Key;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::explain::Explained;
pub(super) use self::explain::router as explain_router;
pub(crate) use self::overview::Overview;
use super::AdminState;
use crate::stats::SeriesView;

pub(super) fn router() -> Router<AdminState> {
    Router::new()
        .route("/metrics", get(metrics::scrape))
        .route(
            "/v1/overview",
            get(async |State(it): State<AdminState>| Json(Overview::of(&it).await)),
        )
        .route("/v1/series", get(series))
        .route("/v1/log", get(log))
}

#[derive(Deserialize)]
struct BotQuery {
    fingerprint: Option<String>,
}

async fn series(
    State(state): State<AdminState>,
    Query(BotQuery { fingerprint }): Query<BotQuery>,
) -> Json<SeriesView> {
    let bot = fingerprint.map(|text| key_of(&text).unwrap_or(Key::from_bits(0)));
    Json(state.stats.series(bot, state.engine.now()))
}

async fn log(State(state): State<AdminState>) -> Json<Value> {
    Json(json!({ "calls": state.stats.log() }))
}

fn key_of(fingerprint: &str) -> Option<Key> {
    u64::from_str_radix(fingerprint, 16)
        .ok()
        .filter(|_| fingerprint.len() == 16)
        .map(Key::from_bits)
}
