//! Pachca's rules for a client.

use botpace_tower::Options;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::rig::{
    Heard, Rig, Scripted, accept, all, answer, busiest, first, seconds, told_to_wait,
};

fn api(rig: &Rig, line: &str, body: Value) -> JoinHandle<Heard> {
    rig.at(&line.replacen(' ', " /api/shared/v1", 1), body, |_| {})
}

fn message(kind: &str, id: u32) -> Value {
    json!({ "message": { "entity_type": kind, "entity_id": id } })
}

fn send(rig: &Rig, chat: u32) -> JoinHandle<Heard> {
    api(rig, "POST /messages", message("discussion", chat))
}

fn patiently(options: &mut Options) {
    options.hold = Some(seconds(600.0));
}

fn rate_limit(wait: Option<u64>) -> Scripted {
    told_to_wait(wait, json!({ "errors": [{ "key": "system", "code": "rate_limit" }] }))
}

#[tokio::test(start_paused = true)]
async fn sends_keep_to_both_limits_and_their_order() {
    let rig = Rig::on("pachca", |_, _| accept());
    let bodies = (0..100).map(|n| json!({ "message": { "entity_id": n / 20 }, "text": n }));
    let heard = all(bodies.map(|it| rig.at("POST /api/shared/v1/messages", it, patiently))).await;
    assert!(heard.iter().all(|heard| heard.status == 200));
    assert_eq!(busiest(&rig.times(), 5.0), 30);
    for chat in 0..5 {
        let own = rig.arrivals().into_iter().filter(|it| it.body["message"]["entity_id"] == chat);
        let (times, texts): (Vec<_>, Vec<_>) =
            own.map(|it| (it.at, it.body["text"].clone())).unzip();
        assert!(busiest(&times, 1.0) <= 4);
        assert_eq!(texts, (chat * 20..chat * 20 + 20).collect::<Vec<_>>());
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_is_held_for_less_than_the_sdks_timeout_and_refused_in_pachcas_shape() {
    let rig = Rig::on("pachca", |_, _| accept());
    let heard = all((0..40).map(|chat| send(&rig, chat))).await;
    assert!(heard.iter().all(|heard| heard.at < 4.1));
    let refused: Vec<_> = heard.iter().filter(|heard| heard.status == 429).collect();
    assert_eq!((refused.len(), rig.times().len()), (10, 30));
    assert_eq!(refused[0].body["errors"][0]["code"], "rate_limit");
    assert!(
        refused.iter().all(|it| it.at + it.header("retry-after").parse::<f64>().unwrap() >= 5.0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_webhook_is_paced_by_its_id_and_refused_in_plain_text() {
    let rig = Rig::on("pachca", |_, _| accept());
    let heard = all((0..60).map(|_| rig.at("POST /webhooks/01ABC", json!({}), |_| {}))).await;
    assert_eq!(busiest(&rig.times(), 1.0), 10);
    assert_eq!((heard[59].status, heard[59].header("content-type")), (429, "text/plain"));
    assert_eq!(rig.at("POST /webhooks/01XYZ", json!({}), |_| {}).await.unwrap().status, 200);
}

#[tokio::test(start_paused = true)]
async fn it_never_waits_less_than_it_is_told_and_repeats_three_times() {
    for (wait, gaps) in [(Some(60), [60.0; 3]), (Some(2), [2.0; 3]), (None, [1.0, 2.0, 4.0])] {
        let rig = Rig::on("pachca", move |_, _| rate_limit(wait));
        let heard = rig.at("GET /api/shared/v1/users", json!({}), patiently).await.unwrap();
        assert_eq!((heard.status, heard.header("botpace-outcome")), (429, ""));
        rig.assert_gaps(&gaps, 0.25);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_pause_goes_to_the_caller_and_a_hammering_bot_cannot_double_it() {
    let rig = Rig::on("pachca", first(|| rate_limit(Some(3600))));
    let patient = rig.at("POST /api/shared/v1/messages", message("discussion", 7), |options| {
        options.hold = Some(seconds(7200.0));
    });
    let heard = patient.await.unwrap();
    assert_eq!((heard.status, heard.header("retry-after"), heard.at < 1.0), (429, "3600", true));

    for left in (1..360).rev().map(|tens| tens * 10) {
        sleep(seconds(10.0)).await;
        let heard = send(&rig, 7).await.unwrap();
        assert_eq!(heard.header("retry-after"), left.to_string());
        assert_eq!(heard.body["errors"][0]["code"], "rate_limit");
    }
    assert_eq!(rig.times().len(), 1);
    assert_eq!(send(&rig, 8).await.unwrap().status, 200);
    sleep(seconds(10.0)).await;
    assert_eq!(send(&rig, 7).await.unwrap().status, 200);
}

#[tokio::test(start_paused = true)]
async fn when_other_chats_are_refused_too_sends_stop_and_other_methods_go_on() {
    let rig = Rig::on("pachca", |arrival, _| {
        let blocked = arrival.body.get("message").is_some() && arrival.at < 3600.0;
        if blocked { rate_limit(Some((3600.0 - arrival.at).ceil() as u64)) } else { accept() }
    });
    for chat in 0..200 {
        assert_eq!(send(&rig, chat).await.unwrap().status, 429);
        sleep(seconds(0.5)).await;
    }
    let told = send(&rig, 999).await.unwrap();
    assert_eq!(rig.times().len(), 5);
    assert!(told.at + told.header("retry-after").parse::<f64>().unwrap() >= 3600.0);
    for line in ["GET /messages/1", "PUT /messages/1", "GET /users"] {
        let heard = api(&rig, line, json!({})).await.unwrap();
        assert_eq!((heard.status, heard.header("botpace-held-by")), (200, ""));
    }
    sleep(seconds(3600.0)).await;
    assert_eq!(send(&rig, 1).await.unwrap().status, 200);
}

#[tokio::test(start_paused = true)]
async fn daily_pauses_in_a_few_chats_do_not_stop_the_rest() {
    let rig = Rig::on("pachca", |arrival, _| {
        if arrival.body["message"]["entity_id"].as_u64() < Some(4) {
            rate_limit(Some(3600))
        } else {
            accept()
        }
    });
    all((0..4).map(|chat| send(&rig, chat))).await;
    assert!(all((4..20).map(|chat| send(&rig, chat))).await.iter().all(|it| it.status == 200));
}

#[tokio::test(start_paused = true)]
async fn a_server_error_that_names_a_wait_is_not_repeated_before_it() {
    let rig = Rig::on(
        "pachca",
        first(|| {
            let mut response = rate_limit(Some(9))?;
            *response.status_mut() = http::StatusCode::SERVICE_UNAVAILABLE;
            Ok(response)
        }),
    );
    rig.at("GET /api/shared/v1/users", json!({}), patiently).await.unwrap();
    rig.assert_gaps(&[9.0], 0.25);
}

#[tokio::test(start_paused = true)]
async fn a_thread_and_its_root_chat_share_a_pause_once_a_reply_has_shown_the_link() {
    for [refused, silenced] in
        [[("discussion", 7), ("thread", 9)], [("thread", 9), ("discussion", 900)]]
    {
        let rig = Rig::on("pachca", |_, earlier| match earlier.len() {
            0 => answer(201, json!({ "data": { "id": 1, "chat_id": 900, "root_chat_id": 7 } })),
            1 => rate_limit(Some(3600)),
            _ => accept(),
        });
        let mut statuses = Vec::new();
        for (kind, id) in [("thread", 9), refused, silenced, ("discussion", 9), ("user", 7)] {
            statuses.push(api(&rig, "POST /messages", message(kind, id)).await.unwrap().status);
        }
        assert_eq!((statuses, rig.times().len()), (vec![201, 429, 429, 200, 200], 4));
    }
}

#[tokio::test(start_paused = true)]
async fn it_stops_at_the_daily_limit_itself_and_counts_only_what_may_have_been_created() {
    let script =
        |_: &_, earlier: &[_]| if earlier.len() < 3 { answer(422, json!({})) } else { accept() };
    let rig = Rig::build_on("pachca", Default::default(), "limits.daily.count = 2", script);
    for status in [422, 422, 422, 200, 200] {
        assert_eq!(send(&rig, 7).await.unwrap().status, status);
    }
    let refused = send(&rig, 7).await.unwrap();
    assert_eq!((refused.header("botpace-held-by"), rig.times().len()), ("daily", 5));
}

#[tokio::test(start_paused = true)]
async fn a_server_error_is_repeated_on_safe_methods_and_on_sends_only_by_choice() {
    for (line, status, at_least_once, gaps) in [
        ("GET /users", 500, false, &[1.0, 2.0, 4.0][..]),
        ("PUT /messages/1", 502, false, &[1.0, 2.0, 4.0]),
        ("DELETE /messages/1", 504, false, &[1.0, 2.0, 4.0]),
        ("POST /messages", 503, false, &[]),
        ("POST /messages", 503, true, &[1.0, 2.0, 4.0]),
    ] {
        let rig = Rig::on("pachca", move |_, _| answer(status, json!({})));
        let heard = rig.at(&line.replace(' ', " /api/shared/v1"), message("user", 1), |options| {
            patiently(options);
            options.at_least_once = at_least_once;
        });
        assert_eq!(heard.await.unwrap().status, status);
        rig.assert_gaps(gaps, 0.25);
    }
}

#[tokio::test(start_paused = true)]
async fn other_errors_pass_straight_back_and_freeze_nothing() {
    let errors = [400, 401, 403, 404].map(|status| (status, "invalid")).into_iter();
    for (status, code) in
        errors.chain([(422, "daily_invites_limit"), (422, "rate_limit"), (504, "timeout")])
    {
        let body = json!({ "errors": [{ "code": code }] });
        let scripted = body.clone();
        let rig = Rig::on("pachca", move |_, _| answer(status, scripted.clone()));
        let change = json!({ "user": { "email": "a@example.com" } });
        for heard in all((0..30).map(|_| api(&rig, "PUT /users/1", change.clone()))).await {
            assert_eq!((heard.status, &heard.body), (status, &body));
        }
        assert_eq!((rig.times().len(), rig.pacer.freezes().len()), (30, 0));
    }
}
