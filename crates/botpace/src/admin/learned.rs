//! What a gateway has learned from refusals.

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use botpace_core::{Finding, Lesson};
use botpace_tower::Pacer;
use serde_json::{Value, json};

use super::seconds_until;

pub(crate) fn router(pacer: Pacer) -> Router {
    Router::new().route("/v1/learned", get(list)).with_state(pacer)
}

async fn list(State(pacer): State<Pacer>) -> Json<Value> {
    let rows = pacer.lessons().into_iter().map(|Lesson { finding, label, until, .. }| {
        let (kind, value) = match finding {
            Finding::Count(count) => ("count", json!(count)),
            Finding::Pace(pace) => ("seconds_between_calls", json!(pace.as_secs_f64())),
            Finding::Cautious => ("cautious_cost", json!(true)),
            Finding::NoBurst => ("no_reply_burst", json!(true)),
            _ => ("binds_replies", json!(true)),
        };
        json!({
            "platform": label.platform, "bot": label.bot, "name": label.scope, "key": label.key,
            "kind": kind, "value": value, "seconds_left": seconds_until(until, pacer.now()),
        })
    });
    Json(json!({ "learned": rows.collect::<Vec<_>>() }))
}
