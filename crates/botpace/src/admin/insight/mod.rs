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
use super::Watched;
use crate::stats::SeriesView;

pub(super) fn router() -> Router<Watched> {
    Router::new()
        .route("/metrics", get(metrics::scrape))
        .route("/v1/overview", get(async |State(it): State<Watched>| Json(Overview::of(&it).await)))
        .route("/v1/series", get(series))
        .route("/v1/log", get(log))
}

#[derive(Deserialize)]
struct Whose {
    fingerprint: Option<String>,
}

async fn series(
    State(watched): State<Watched>,
    Query(Whose { fingerprint }): Query<Whose>,
) -> Json<SeriesView> {
    let bot = fingerprint.map(|text| key_of(&text).unwrap_or(Key::from_bits(0)));
    Json(watched.watch.series(bot, watched.engine.now()))
}

async fn log(State(watched): State<Watched>) -> Json<Value> {
    Json(json!({ "calls": watched.watch.log() }))
}

fn key_of(fingerprint: &str) -> Option<Key> {
    u64::from_str_radix(fingerprint, 16)
        .ok()
        .filter(|_| fingerprint.len() == 16)
        .map(Key::from_bits)
}
