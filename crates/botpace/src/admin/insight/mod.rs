//! What is happening, for the dashboard, `botpace status` and Prometheus.

mod explain;
mod health;
mod history;
mod metrics;
mod overview;

use axum::extract::{Query, State};
use axum::routing::get;
use axum::{Json, Router};
use botpace_core::Key;
use serde::Deserialize;

pub(crate) use self::explain::Explained;
pub(super) use self::explain::router as explain_router;
pub(crate) use self::history::{OUTCOMES, Search};
pub(crate) use self::overview::Overview;
use super::AdminState;
use crate::stats::{SeriesView, key_of};

pub(super) fn router() -> Router<AdminState> {
    Router::new()
        .route("/metrics", get(metrics::scrape))
        .route(
            "/v1/overview",
            get(async |State(it): State<AdminState>, Query(which)| {
                Json(Overview::of(&it, which).await)
            }),
        )
        .route("/v1/series", get(series))
        .merge(history::router())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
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
