//! What a guard does for any profile.

use std::time::Duration;

use botpace_tower::GuardState;
use serde_json::json;
use tokio::time::timeout;

use super::reasonspace::send;
use super::rig::{Api, call, wait};

const PER_ADDRESS: &str = r#"
    keys.address.from = ["address"]
    limits.address = { per = ["address"], everywhere = true, count = 8, window = "1m" }
"#;
const SHARED_CHANNEL: &str = "limits.channel = { per = ['channel'], shared = true, window = '1m' }";

#[tokio::test(start_paused = true)]
async fn a_forged_token_leaves_no_charge_on_a_shared_key_even_if_it_hangs_up() {
    let api = Api::changed("reasonspace", SHARED_CHANNEL);
    let forged = |n: u32| send(1, 1).token(&n.to_string()).with("x-status", "401");
    assert_eq!(api.passing((0..50).map(forged)).await, 50);

    let slow = forged(0).with("x-takes", "0.5");
    assert!(timeout(Duration::from_millis(10), api.hear(&slow)).await.is_err());
    wait(1.0).await;
    let real = |n: u32| send(1, 1).token(&n.to_string()).identity(json!({}));
    assert_eq!(api.passing((0..9).map(real)).await, 5);
}

#[tokio::test(start_paused = true)]
async fn forged_tokens_leave_no_penalty_on_a_shared_key() {
    let api = Api::changed("reasonspace", &SHARED_CHANNEL.replace(" }", ", block = '1h' }"));
    let forged = send(1, 1).with("x-status", "401").with("x-takes", "0.3");
    let heard = futures_util::future::join_all((0..6).map(|_| api.hear(&forged))).await;
    assert_eq!(heard[5].verdict(), (429, Some(3600)));
    assert_eq!(api.passing_of(9, &send(1, 1)).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_limit_on_addresses_covers_forged_tokens_on_any_path() {
    let api = Api::changed("reasonspace", PER_ADDRESS);
    let forged = |n: u32, address: &str| {
        let line = if n.is_multiple_of(2) { "GET /login" } else { "GET /api/bot/commands" };
        call(line).token(&n.to_string()).with("x-status", "401").from(address)
    };
    assert_eq!(api.passing((0..20).map(|n| forged(n, "192.0.2.1"))).await, 8);
    assert_eq!(api.passing([forged(0, "::ffff:192.0.2.1"), forged(0, "192.0.2.2")]).await, 1);
    assert_eq!(api.passing((0..20).map(|n| forged(n, &format!("2001:db8::{n}")))).await, 8);
}

#[tokio::test(start_paused = true)]
async fn one_key_can_have_its_own_numbers() {
    let case =
        "limits.channel.cases.partner = { when = { bot_id = 'b1', channel = 'c2' }, count = 7 }";
    let api = Api::changed("reasonspace", case);
    assert_eq!(api.passing_of(9, &send(1, 1)).await, 5);
    assert_eq!(api.passing_of(9, &send(1, 2)).await, 7);
}

#[tokio::test(start_paused = true)]
async fn a_shadow_limit_is_tallied_and_neither_refuses_nor_punishes() {
    let api = Api::changed("reasonspace", "limits.channel = { shadow = true, block = '1h' }");
    assert_eq!(api.passing_of(70, &send(1, 1)).await, 60);
    let tally = api.guard_state.tally();
    assert_eq!((tally.passed, tally.refused["space"], tally.shadowed["channel"]), (60, 10, 65));
    assert!(api.guard_state.penalties().is_empty() && tally.refused.len() == 1);
}

#[tokio::test(start_paused = true)]
async fn ratelimit_headers_come_only_when_asked_for() {
    let quiet = Api::new("reasonspace").hear(&send(1, 1)).await;
    assert!(quiet.headers.is_empty());

    let shadow = "limits.api.shadow = true";
    let api = Api::build(GuardState::new(), "reasonspace", shadow, |it| it.ratelimit_headers(true));
    let first = api.hear(&send(1, 1)).await;
    assert_eq!(first.header("ratelimit-policy"), Some(r#""space";q=60;w=60, "channel";q=5;w=1"#));
    assert_eq!(first.header("ratelimit"), Some(r#""space";r=59;t=60, "channel";r=4;t=1"#));
    wait(20.0).await;
    api.passing_of(5, &send(1, 1)).await;
    let refused = api.hear(&send(1, 1)).await;
    assert_eq!(refused.header("ratelimit"), Some(r#""space";r=54;t=40, "channel";r=0;t=1"#));
}

#[tokio::test(start_paused = true)]
async fn a_failed_store_is_closed_in_the_routes_words_unless_it_is_set_to_open() {
    let closed = Api::without_room("pachca", |layer| layer);
    let heard = closed.hear(&call("GET /api/shared/v1/users")).await;
    assert_eq!(
        (heard.verdict(), &heard.json()["errors"][0]["code"]),
        ((429, Some(5)), &json!("rate_limit"))
    );
    assert_eq!(
        closed.hear(&call("POST /webhooks/1")).await.header("content-type"),
        Some("text/plain")
    );

    let open = Api::without_room("reasonspace", |layer| layer.fail_open(true));
    assert_eq!(open.passing_of(9, &send(1, 1)).await, 9);
    assert!(open.guard_state.caps_reached().any(|cap| cap == ("keys", 9)));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_can_never_fit_is_not_told_to_wait() {
    let heard =
        Api::changed("reasonspace", "routes.send.costs.channel = 6").hear(&send(1, 1)).await;
    assert_eq!(heard.verdict(), (400, None));
    assert!(heard.text.contains("costs 6, and the limit `channel` never allows over 5"));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_a_refusal_quotes_stays_text() {
    let api = Api::new("reasonspace");
    let send = call("POST /api/bot/spaces/s/channels/%22,%22x%22:%22$%7Bwait%7D%0Az/messages");
    let send = send.identity(json!({ "bot": "b1" }));
    api.passing_of(5, &send).await;
    let detail = "msg:ch:b1:\",\"x\":\"${wait}\nz > 5/1s";
    assert_eq!(api.hear(&send).await.json(), json!({ "detail": detail }));
}

#[tokio::test(start_paused = true)]
async fn an_error_inside_a_200_is_no_success() {
    let api = Api::changed("slack", "limits.method = { count = 2, counts = 'successes' }");
    let list = call("GET /api/bots.info");
    assert_eq!(api.passing_of(5, &list.clone().with("x-reply", r#"{"ok":false}"#)).await, 5);
    assert_eq!(api.passing_of(5, &list).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_senders_learn_is_told_in_each_response() {
    let (api, post) = (Api::new("discord"), call("POST /api/v10/channels/1/messages"));
    for (status, remaining) in [200, 200, 200, 200, 200, 429].into_iter().zip([4, 3, 2, 1, 0, 0]) {
        let heard = api.hear(&post).await;
        let told = ["limit", "remaining", "reset-after"]
            .map(|it| heard.header(&format!("x-ratelimit-{it}")));
        assert_eq!(
            (heard.status, told),
            (status, ["5", &remaining.to_string(), "5.000"].map(Some))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_condition_on_the_address_takes_ranges() {
    let limit = "keys.ip.from = ['address']
        [limits.address]
        per = ['ip']\neverywhere = true\ncount = 1\nwindow = '1m'
        cases.inside = { when.ip = ['127.0.0.0/8', '2001:db8::/32', '::1'], count = 2 }";
    let api = Api::changed("reasonspace", limit);
    for (address, count) in [
        ("127.9.0.1", 2),
        ("::ffff:127.0.0.2", 2),
        ("2001:db8:1::5", 2),
        ("::1", 2),
        ("128.0.0.1", 1),
        ("2001:db9::5", 1),
    ] {
        assert_eq!(api.passing_of(9, &call("GET /").from(address)).await, count, "{address}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_cost_is_charged_in_full_however_it_is_written() {
    let costly = "keys.size.from = ['query:size']
        limits.api.count = 1000000
        routes.fixed = { on = ['GET /fixed'], limits = ['api'], cost = 190000 }
        routes.api.cost = 'size'";
    for line in
        ["/fixed", "/api/bot/a?size=190000", "/api/bot/a?size=1.9e5", "/api/bot/a?size=189999.5"]
    {
        let api = Api::changed("reasonspace", costly);
        assert_eq!(api.passing_of(20, &call(format!("GET {line}"))).await, 5, "{line}");
    }
    let huge = Api::changed("reasonspace", costly).hear(&call("GET /api/bot/a?size=1e30")).await;
    assert_eq!(huge.status, 400);
}

#[tokio::test(start_paused = true)]
async fn the_x_ratelimit_headers_tell_of_the_tightest_limit() {
    let api = Api::build(GuardState::new(), "reasonspace", "limits.space.count = 7", |layer| {
        layer.x_ratelimit_headers(true)
    });
    let told = async |channel| {
        let (now, heard) = (api.guard_state.now().as_nanos(), api.hear(&send(1, channel)).await);
        let number =
            |name| heard.header(&format!("x-ratelimit-{name}")).unwrap().parse::<u64>().unwrap();
        (
            heard.status,
            number("limit"),
            number("remaining"),
            number("reset") - now.div_ceil(1_000_000_000),
        )
    };
    assert_eq!(told(1).await, (200, 5, 4, 1));
    api.passing((2..7).map(|channel| send(1, channel))).await;
    assert_eq!([told(7).await, told(8).await], [(200, 7, 0, 60), (429, 7, 0, 60)]);
}

#[tokio::test(start_paused = true)]
async fn a_keys_header_is_the_same_header_with_underscores() {
    let api = Api::changed("reasonspace", "keys.token.from = ['header:x-api-key']");
    let read = call("GET /api/bot/commands").with("x-api-key", "forged");
    assert_eq!(api.hear(&read.with("x_api_key", "real")).await.status, 400);
    let sends = ["x-api-key", "x_api_key"]
        .repeat(5)
        .into_iter()
        .map(|name| send(1, 1).identity(json!({})).with(name, "a"));
    assert_eq!(api.passing(sends).await, 5);
}
