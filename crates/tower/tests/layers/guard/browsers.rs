//! Preflights, and what a page may read.

use botpace_tower::{Cors, GuardState};

use super::rig::{Api, Call, call};

const ORIGIN: &str = "https://app.example";
const ONE_EACH: &str = r#"
    keys.address.from = ["address"]
    limits.api.count = 1
    limits.address = { per = ["address"], everywhere = true, count = 3, window = "1m" }
"#;

fn preflight() -> Call {
    let call = call("OPTIONS /api/bot/commands").without("authorization").from("192.0.2.1");
    call.with("origin", ORIGIN).with("access-control-request-method", "PUT")
}

#[tokio::test(start_paused = true)]
async fn a_real_preflight_pays_nothing_and_any_other_options_pays() {
    assert_eq!(Api::changed("reasonspace", ONE_EACH).passing_of(9, &preflight()).await, 9);
    for pretender in [
        preflight().token("a"),
        preflight().with("cookie", "session=a"),
        preflight().with("content-length", "5"),
        preflight().with("x-http-method-override", "PUT"),
        preflight().without("origin"),
        preflight().without("access-control-request-method"),
    ] {
        assert_eq!(Api::changed("reasonspace", ONE_EACH).passing_of(9, &pretender).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_route_that_names_options_limits_preflights() {
    let route = r#"
        limits.preflights = { per = ["address"], count = 5, window = "1m" }
        routes.preflight = { on = ["OPTIONS /{*any}"], limits = ["preflights"] }"#;
    let api = Api::changed("reasonspace", &format!("{ONE_EACH}{route}"));
    assert_eq!(api.passing_of(9, &preflight()).await, 5);
}

#[tokio::test(start_paused = true)]
async fn only_the_guards_own_responses_are_opened_and_only_to_the_allowed_origins() {
    let api = Api::build(GuardState::new(), "reasonspace", ONE_EACH, |layer| {
        layer.cors(Cors::only([ORIGIN.to_owned()]))
    });
    let read = |origin| call("GET /api/bot/dm/1/messages").with("origin", origin);
    assert_eq!(api.hear(&read(ORIGIN)).await.header("access-control-allow-origin"), None);
    let refusal = api.hear(&read(ORIGIN)).await;
    assert_eq!(refusal.header("access-control-allow-origin"), Some(ORIGIN));
    assert_eq!(refusal.header("access-control-expose-headers"), Some("retry-after"));
    let other = api.hear(&read("https://other.example")).await;
    assert_eq!((other.status, other.header("access-control-allow-origin")), (429, None));
    let ambiguous = api.hear(&read(ORIGIN).also("authorization", "Bot b")).await;
    assert_eq!(
        (ambiguous.status, ambiguous.header("access-control-allow-origin")),
        (400, Some(ORIGIN))
    );
}
