//! Slack's rules for a client.

use http::Request;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::rig::{Heard, Rig, accept, all, answer, busiest, first, seconds, told_to_wait};

fn call(rig: &Rig, method: &str, body: Value) -> JoinHandle<Heard> {
    rig.at(&format!("POST /api/{method}"), body, |options| options.hold = Some(seconds(600.0)))
}

#[tokio::test(start_paused = true)]
async fn twenty_posts_to_a_webhook_arrive_once_in_order_a_second_apart() {
    let rig = Rig::on("slack", |_, _| accept());
    let post = |number| rig.at("POST /services/T1/B1/a", json!({ "text": number }), |_| {});
    assert!(all((0..20).map(post)).await.iter().all(|heard| heard.status == 200));
    assert_eq!((rig.texts(), busiest(&rig.times(), 1.0)), ((0..20).map(Value::from).collect(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_channel_takes_three_posts_and_then_one_a_second_as_json_or_as_a_form() {
    let rig = Rig::on("slack", |_, _| accept());
    let form = || {
        let post = Request::post("/api/chat.postMessage");
        let post = post.header("content-type", "application/x-www-form-urlencoded");
        rig.send(post.body("token=a&channel=C1".into()).unwrap())
    };
    all((0..6).flat_map(|_| [form(), call(&rig, "chat.postMessage", json!({ "channel": "C1" }))]))
        .await;
    let times = rig.times();
    assert_eq!([1.0, 2.0, 5.0].map(|span| busiest(&times, span)), [3, 4, 7]);
    assert!(times.len() == 12 && times[11] < 9.5, "{times:?}");
}

#[tokio::test(start_paused = true)]
async fn a_channels_name_and_its_id_share_a_budget_once_a_reply_has_shown_the_id() {
    let rig = Rig::on("slack", |_, _| answer(200, json!({ "ok": true, "channel": "C1" })));
    for channel in ["#general", "C1", "general", "C1"] {
        call(&rig, "chat.postMessage", json!({ "channel": channel })).await.unwrap();
    }
    assert_eq!(busiest(&rig.times(), 1.0), 3);
}

#[tokio::test(start_paused = true)]
async fn each_method_has_its_own_tier() {
    let rig = Rig::on("slack", |_, _| accept());
    let tiers = [
        ("apps.manifest.create", 1),
        ("conversations.list", 20),
        ("users.list", 20),
        ("conversations.externalInvitePermissions.set", 20),
        ("slackLists.download.start", 20),
        ("users.discoverableContacts.lookup", 20),
        ("apps.user.connection.update", 20),
        ("chat.update", 50),
        ("some.newMethod", 50),
        ("users.info", 100),
    ];
    all(tiers.iter().flat_map(|(it, count)| (0..=*count).map(|_| call(&rig, it, json!({}))))).await;
    for (method, count) in tiers {
        let own = rig.arrivals().into_iter().filter(|it| it.method == method).map(|it| it.at);
        assert_eq!(busiest(&own.collect::<Vec<_>>(), 60.0), count, "{method}");
    }
    assert!(rig.now() < 61.0);
}

#[tokio::test(start_paused = true)]
async fn a_429_pauses_its_method_alone() {
    let rig = Rig::on("slack", first(|| told_to_wait(Some(30), json!({ "ok": false }))));
    let listing = call(&rig, "users.list", json!({}));
    tokio::time::sleep(seconds(1.0)).await;
    assert!(call(&rig, "users.info", json!({})).await.unwrap().at < 1.1);
    assert!((30.0..30.5).contains(&listing.await.unwrap().at));
}

#[tokio::test(start_paused = true)]
async fn errors_inside_a_200_are_sat_out_repeated_or_passed_on_as_each_deserves() {
    for (method, error, attempts) in [
        ("chat.postMessage", "ratelimited", 2),
        ("chat.postMessage", "channel_not_found", 1),
        ("chat.postMessage", "internal_error", 1),
        ("users.list", "internal_error", 2),
    ] {
        let rig =
            Rig::on("slack", first(move || answer(200, json!({ "ok": false, "error": error }))));
        let heard = call(&rig, method, json!({ "channel": "C1" })).await.unwrap();
        assert_eq!((rig.times().len(), heard.body["ok"] == true), (attempts, attempts == 2));
    }
    let quoting = json!({ "ok": true, "message": { "ok": false, "error": "ratelimited" } });
    let rig = Rig::on("slack", move |_, _| answer(200, quoting.clone()));
    call(&rig, "chat.postMessage", json!({ "channel": "C1" })).await.unwrap();
    assert_eq!(rig.times().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_takes_ten_posts_a_minute() {
    let rig = Rig::on("slack", |_, _| accept());
    let patient = |options: &mut botpace_tower::Options| options.hold = Some(seconds(600.0));
    all((0..25).map(|number| rig.at("POST /triggers/T1/1/a", json!({ "n": number }), patient)))
        .await;
    assert_eq!((rig.times().len(), busiest(&rig.times(), 60.0)), (25, 10));
}

#[tokio::test(start_paused = true)]
async fn a_success_that_cannot_be_unpacked_is_not_taken_for_one() {
    let rig = Rig::on("slack", |_, _| {
        let mut response = answer(200, json!("not really Brotli"))?;
        response.headers_mut().insert("content-encoding", "br".parse().unwrap());
        Ok(response)
    });
    // Only an unknown outcome makes a read go again.
    call(&rig, "users.list", json!({})).await.unwrap();
    assert_eq!(rig.times().len(), 4);
}
