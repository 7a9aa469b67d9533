//! Discord's rules for a client, against a platform whose windows are fixed.

use botpace_tower::Pacer;
use http::Request;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::rig::{Arrival, Heard, Rig, Scripted, accept, all, answer, busiest, first, seconds};

type TokenAt = fn(u32) -> String;

fn call(rig: &Rig, line: &str) -> JoinHandle<Heard> {
    call_as(rig, "a", line)
}

fn call_as(rig: &Rig, token: &str, line: &str) -> JoinHandle<Heard> {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(format!("/api/v10/{path}"));
    rig.send(request.header("authorization", format!("Bot {token}")).body(String::new()).unwrap())
}

fn with(response: Scripted, headers: &[(&'static str, &str)]) -> Scripted {
    let mut response = response?;
    for (name, value) in headers {
        response.headers_mut().insert(*name, value.parse().unwrap());
    }
    Ok(response)
}

fn limited(scope: &str, wait: f64) -> Scripted {
    let body = json!({ "message": "", "retry_after": wait, "global": scope == "global" });
    let whole = wait.ceil().to_string();
    with(
        answer(429, body),
        &[("x-ratelimit-scope", scope), ("retry-after", &whole), ("via", "1.1 a")],
    )
}

/// All of a channel's routes share `count` calls, in a window that starts with the first.
fn buckets(count: usize, window: f64) -> impl Fn(&Arrival, &[Arrival]) -> Scripted {
    move |arrival, earlier| {
        let major = |it: &Arrival| it.path.split('/').nth(4).map(str::to_owned);
        let own = earlier.iter().filter(|it| it.accepted && major(it) == major(arrival));
        let (ends, used) = own.chain([arrival]).fold((0.0, 0), |(ends, used), it| {
            if it.at < ends { (ends, used + 1) } else { (it.at + window, 1) }
        });
        let left = ends - arrival.at;
        with(
            if used > count { limited("user", left) } else { accept() },
            &[
                ("x-ratelimit-bucket", "abc"),
                ("x-ratelimit-limit", &count.to_string()),
                ("x-ratelimit-remaining", &count.saturating_sub(used).to_string()),
                ("x-ratelimit-reset-after", &format!("{left:.3}")),
            ],
        )
    }
}

fn refused(rig: &Rig) -> usize {
    rig.arrivals().iter().filter(|it| !it.accepted).count()
}

#[tokio::test(start_paused = true)]
async fn an_unknown_route_has_one_call_in_flight_and_then_all_that_are_left() {
    let rig = Rig::on("discord", buckets(5, 2.5));
    let heard = all((0..15).map(|id| call(&rig, &format!("GET channels/1/never-seen/{id}")))).await;
    let times: Vec<_> = rig.times().iter().map(|at| (at * 100.0).round() as u32).collect();
    assert!(times[0] == 2 && times[1] >= 6 && times[4] < 14, "{times:?}");
    assert!(
        (252..270).contains(&times[5]) && times[9] < times[5] + 10 && times[14] < 540,
        "{times:?}"
    );
    assert_eq!((refused(&rig), heard[5].header("botpace-held-by")), (0, "route"));
}

#[tokio::test(start_paused = true)]
async fn routes_with_one_name_share_a_bucket_for_each_major_parameter() {
    let rig = Rig::on("discord", buckets(2, 3.0));
    all(["GET channels/9/pins", "GET channels/9/invites"].map(|it| call(&rig, it))).await;
    let lines =
        (1..=2).flat_map(|id| ["pins", "invites"].repeat(3).into_iter().map(move |it| (id, it)));
    all(lines.map(|(id, route)| call(&rig, &format!("GET channels/{id}/{route}")))).await;
    assert!(refused(&rig) == 0 && (6.0..6.6).contains(&rig.now()), "{}", rig.now());
}

#[tokio::test(start_paused = true)]
async fn seeded_traffic_over_shared_buckets_draws_no_429() {
    for seed in 0..40 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let rig = Rig::on("discord", buckets(dice.usize(1..8), 0.25 + dice.f64() * 2.0));
        let routes = ["GET channels/_/pins", "POST channels/_/messages", "PUT channels/_/pins/7"];
        for (place, route) in routes.iter().enumerate() {
            call(&rig, &route.replace('_', &format!("9{place}"))).await.unwrap();
        }
        let mut calls = Vec::new();
        for _ in 0..60 {
            let line = routes[dice.usize(..3)].replace('_', &dice.u8(1..4).to_string());
            let body = json!({ "takes": dice.f64() * 0.3 });
            let patient = |it: &mut botpace_tower::Options| it.hold = Some(seconds(600.0));
            calls.push(rig.at(&line.replace(' ', " /api/v10/"), body, patient));
            sleep(seconds(dice.f64() * 0.1)).await;
        }
        assert!(all(calls).await.iter().all(|heard| heard.status == 200), "seed {seed}");
        assert_eq!(refused(&rig), 0, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_route_that_shows_no_limit_is_not_kept_to_one_call() {
    let rig = Rig::on("discord", |_, _| accept());
    all((0..10).map(|_| rig.at("GET /api/gateway", json!({ "takes": 1.0 }), |_| {}))).await;
    assert!((2.0..2.3).contains(&rig.now()), "{}", rig.now());
}

#[tokio::test(start_paused = true)]
async fn five_hundred_calls_keep_to_the_global_limit_and_sit_out_a_global_429() {
    let inner = buckets(5, 5.0);
    let rig = Rig::on("discord", move |arrival, earlier| {
        if earlier.len() == 100 { limited("global", 1.25) } else { inner(arrival, earlier) }
    });
    let calls = (0..500).map(|it| call(&rig, &format!("POST channels/{}/messages", it % 100)));
    let calls: Vec<_> = calls.collect();
    while rig.times().len() <= 100 {
        sleep(seconds(0.05)).await;
    }
    sleep(seconds(0.05)).await;
    let hasty = rig.at("GET /api/v10/users/@me", json!({}), |it| it.hold = Some(seconds(0.0)));
    let hasty = hasty.await.unwrap();
    let wait = hasty.body["retry_after"].as_f64().unwrap();
    assert!(hasty.status == 429 && hasty.body["global"] == true && (1.1..1.25).contains(&wait));
    let headers = ["retry-after", "x-ratelimit-global", "x-ratelimit-scope", "content-type", "via"];
    let expected = ["2", "true", "global", "application/json", "1.1 botpace"];
    assert_eq!(headers.map(|name| hasty.header(name)), expected);

    let heard = all(calls).await;
    assert!(heard.iter().all(|it| it.status == 200 && it.header("x-ratelimit-bucket") == "abc"));
    let times = rig.times();
    assert!(times.len() == 501 && busiest(&times, 1.0) == 50);
    let pause = times[100] + 0.05..times[100] + 1.25;
    assert!(times.iter().all(|at| !pause.contains(at)));
    assert!(times.iter().any(|at| (pause.end..pause.end + 0.15).contains(at)));
}

#[tokio::test(start_paused = true)]
async fn a_user_or_shared_429_pauses_one_route_in_one_channel_for_its_exact_wait() {
    for scope in ["user", "shared"] {
        let rig = Rig::on("discord", first(move || limited(scope, 2.25)));
        let paused = call(&rig, "POST channels/1/messages");
        sleep(seconds(0.1)).await;
        let others =
            all(["POST channels/2/messages", "GET channels/1"].map(|it| call(&rig, it))).await;
        assert!(others.iter().all(|heard| heard.at < 0.2));
        assert!((2.3..2.4).contains(&paused.await.unwrap().at));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_its_bucket_cannot_let_go_in_time_is_refused_at_once() {
    let rig = Rig::on("discord", buckets(5, 10.0));
    call(&rig, "POST channels/1/messages").await.unwrap();
    let heard = all((0..12).map(|_| call(&rig, "POST channels/1/messages"))).await;
    let (passed, late) = heard.split_at(9);
    assert!(passed.iter().all(|it| it.status == 200) && late.len() == 3);
    for heard in &late[1..] {
        assert!(heard.status == 429 && heard.at < 0.1 && heard.body["global"] == false);
        assert!((19.9..20.1).contains(&heard.body["retry_after"].as_f64().unwrap()));
        assert_eq!(heard.header("x-ratelimit-remaining"), "0");
    }
}

#[tokio::test(start_paused = true)]
async fn interactions_are_never_queued_and_a_missing_follow_up_stops_nothing() {
    let missing = || answer(404, json!({ "code": 10015 }));
    let rig = Rig::on("discord", move |arrival, earlier| match earlier.len() {
        0 => limited("global", 10.0),
        _ if arrival.path.contains("webhooks") && earlier.len() == 201 => missing(),
        _ => accept(),
    });
    let _frozen = call(&rig, "GET users/@me");
    sleep(seconds(0.1)).await;
    let heard =
        all((0..200).map(|id| call(&rig, &format!("POST interactions/{id}/t/callback")))).await;
    assert!(heard.iter().all(|heard| heard.status == 200 && heard.at < 0.15));
    for status in [404, 200] {
        let heard = call(&rig, "POST webhooks/1/aW50ZXJhY3Rpb246MQ").await.unwrap();
        assert!(heard.status == status && heard.at < 0.3);
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_for_a_rejected_token_or_to_a_missing_webhook_for_ten_minutes() {
    for (status, code, line, other) in [
        (401, 0, "POST channels/1/messages", ("b", "POST channels/1/messages")),
        (404, 10015, "POST webhooks/1/gone", ("a", "POST webhooks/2/there")),
    ] {
        let rig = Rig::on("discord", first(move || answer(status, json!({ "code": code }))));
        let heard = all((0..20).map(|_| call(&rig, line))).await;
        assert!(
            heard.iter().all(|it| it.status == status && it.body["code"] == code && it.at < 0.1)
        );
        assert_eq!((rig.times().len(), heard[1].header("botpace-outcome")), (1, "refused"));
        assert!(!format!("{:?}", rig.pacer.freezes()).contains("gone"));
        assert_eq!(call_as(&rig, other.0, other.1).await.unwrap().status, 200);
        sleep(seconds(600.0)).await;
        assert_eq!(call(&rig, line).await.unwrap().status, 200);
    }
    let rig = Rig::on("discord", first(|| answer(404, json!({ "code": 10008 }))));
    for status in [404, 200] {
        assert_eq!(call(&rig, "PATCH webhooks/1/a/messages/2").await.unwrap().status, status);
    }
}

/// For four minutes, ten calls a second draw `error` while a healthy bot makes one. Tells the most
/// errors in two minutes, and the healthy bot's answers.
async fn under_errors(error: fn() -> Scripted, token: TokenAt) -> (usize, Vec<Heard>) {
    let script =
        move |it: &Arrival, _: &[Arrival]| if it.method == "bad" { error() } else { accept() };
    let rig = Rig::build_on(
        "discord",
        Pacer::new(),
        "strikes = { count = 200, window = '2m' }\nretry.repeats = 0",
        script,
    );
    let mut healthy = Vec::new();
    for tick in 0..2_400 {
        drop(call_as(&rig, &token(tick), &format!("GET channels/{tick}/bad")));
        healthy.extend((tick % 10 == 0).then(|| call_as(&rig, "healthy", "GET users/@me")));
        sleep(seconds(0.1)).await;
    }
    let errors: Vec<_> = rig.arrivals().iter().filter(|it| !it.accepted).map(|it| it.at).collect();
    let within = |start: &f64| errors.partition_point(|at| *at < start + 120.0);
    let most = errors.iter().enumerate().map(|(place, at)| within(at) - place).max().unwrap();
    (most, all(healthy).await)
}

#[tokio::test(start_paused = true)]
async fn errors_are_slowed_short_of_the_ban_and_a_healthy_bot_is_not() {
    let cases: [(fn() -> Scripted, TokenAt); 3] = [
        (|| answer(403, Value::Null), |_| "broken".into()),
        (|| answer(401, Value::Null), |tick| format!("forged{tick}")),
        (|| limited("user", 0.1), |_| "hasty".into()),
    ];
    for (error, token) in cases {
        let (most, healthy) = under_errors(error, token).await;
        assert!((100..160).contains(&most), "{most}");
        assert!(healthy.iter().all(|it| it.status == 200 && it.header("botpace-waited-ms") == "0"));
    }
    assert!(under_errors(|| limited("shared", 0.1), |_| "a".into()).await.0 >= 1_200);
}

#[tokio::test(start_paused = true)]
async fn any_profile_can_learn_a_limit_also_from_a_reset_in_unix_time() {
    let learned =
        "limits.api.learned = { count = 'x-most', remaining = 'x-left', reset_at = 'x-at' }";
    let spent = [
        ("x-most", "9"),
        ("x-left", "0"),
        ("x-at", "7"),
        ("date", "Thu, 01 Jan 1970 00:00:03 GMT"),
    ];
    let rig =
        Rig::build_on("reasonspace", Pacer::new(), learned, first(move || with(accept(), &spent)));
    all((0..2).map(|_| rig.at("GET /api/bot/commands", json!({}), |_| {}))).await;
    rig.assert_gaps(&[4.0], 0.0);
}

#[tokio::test(start_paused = true)]
async fn a_401_stops_a_credential_only_where_any_good_one_would_do_and_only_that_credential() {
    let unauthorized =
        || first(|| answer(401, json!({ "message": "401: Unauthorized", "code": 0 })));
    let send = "POST /api/v10/channels/1/messages";
    let as_bearer = |rig: &Rig| rig.at(send, Value::Null, |_| {});

    let rig = Rig::on("discord", unauthorized());
    assert_eq!(call(&rig, "GET oauth2/@me").await.unwrap().status, 401);
    assert_eq!(call(&rig, "POST channels/1/messages").await.unwrap().status, 200);

    let rig = Rig::on("discord", unauthorized());
    assert_eq!(as_bearer(&rig).await.unwrap().status, 401);
    assert_eq!(call(&rig, "POST channels/1/messages").await.unwrap().status, 200);

    let rig = Rig::on("discord", unauthorized());
    assert_eq!(call(&rig, "GET users/@me").await.unwrap().status, 401);
    assert_eq!(call(&rig, "POST channels/1/messages").await.unwrap().status, 401);
    assert_eq!((as_bearer(&rig).await.unwrap().status, rig.times().len()), (200, 2));
}

#[tokio::test(start_paused = true)]
async fn a_refused_rename_holds_up_only_renames_of_that_channel() {
    for scope in ["user", "shared"] {
        let calls_left = [
            ("x-ratelimit-bucket", "abc"),
            ("x-ratelimit-limit", "10"),
            ("x-ratelimit-remaining", "7"),
            ("x-ratelimit-reset-after", "15"),
        ];
        let rig = Rig::on("discord", first(move || with(limited(scope, 590.0), &calls_left)));
        let change =
            |channel: u8, body| rig.at(&format!("PATCH /api/v10/channels/{channel}"), body, |_| {});
        assert_eq!(change(1, json!({ "name": "third" })).await.unwrap().status, 429);

        for (channel, field) in [(1, "rate_limit_per_user"), (2, "name")] {
            assert_eq!(
                change(channel, json!({ field: "5" })).await.unwrap().status,
                200,
                "{field}"
            );
        }
        let fourth = change(1, json!({ "topic": "fourth" })).await.unwrap();
        assert_eq!((fourth.status, fourth.header("botpace-outcome")), (429, "refused"));
        // discord.js would take "0" to mean that the whole route must wait.
        assert!(fourth.header("x-ratelimit-remaining").is_empty() && fourth.at < 1.0);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_send_with_an_enforced_nonce_is_repeated_after_a_502() {
    for (body, expected) in [
        (json!({ "nonce": "7", "enforce_nonce": true }), (200, 2)),
        (json!({ "payload_json": r#"{"nonce": 7, "enforce_nonce": true}"# }), (200, 2)),
        (json!({ "nonce": "7" }), (502, 1)),
        (json!({ "nonce": null, "enforce_nonce": true }), (502, 1)),
        (
            json!({ "payload_json": r#"{"content": "\"nonce\":1,\"enforce_nonce\":true"}"# }),
            (502, 1),
        ),
    ] {
        let rig = Rig::on("discord", first(|| answer(502, Value::Null)));
        let heard =
            rig.at("POST /api/v10/channels/1/messages", body.clone(), |_| {}).await.unwrap();
        assert_eq!((heard.status, rig.times().len()), expected, "{body}");
    }
}
