//! What a gateway has learned from refusals.

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use botpace_core::{Finding, Lesson};
use botpace_tower::Pacer;
use serde_json::{Value, json};

use super::requests::NoQuery;
use super::responses::seconds_until;

pub(crate) fn router(pacer: Pacer) -> Router {
    Router::new().route("/v1/learned", get(list)).with_state(pacer)
}

async fn list(State(pacer): State<Pacer>, _: NoQuery) -> Json<Value> {
    Json(json!({ "learned": rows(&pacer).collect::<Vec<_>>() }))
}

pub(super) fn rows(pacer: &Pacer) -> impl Iterator<Item = Value> {
    pacer.lessons().into_iter().map(|Lesson { finding, label, until, .. }| {
        let value = match finding {
            Finding::Count(count) => json!(count),
            Finding::Pace(pace) => json!(pace.as_secs_f64()),
            _ => json!(true),
        };
        json!({
            "platform": label.platform, "bot": label.bot, "name": label.scope, "key": label.key,
            "kind": kind_of(finding), "value": value, "seconds_left": seconds_until(until, pacer.now()),
        })
    })
}

pub(super) fn kind_of(finding: Finding) -> &'static str {
    match finding {
        Finding::Count(_) => "count",
        Finding::Pace(_) => "seconds_between_calls",
        Finding::Cautious => "cautious_cost",
        Finding::NoBurst => "no_reply_burst",
        _ => "binds_replies",
    }
}
