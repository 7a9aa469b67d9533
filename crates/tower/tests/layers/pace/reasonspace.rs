//! ReasonSpace's rules for a client.

use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::rig::{
    Heard, Rig, Scripted, accept, all, answer, busiest, first, seconds, told_to_wait,
};

const UNAVAILABLE: &str = "rate limiter temporarily unavailable — retry shortly";
const JOIN: &str = "POST /api/bot/spaces/s1/voice/c1/join";

fn send(rig: &Rig, space: u32, channel: u32) -> JoinHandle<Heard> {
    let line = format!("POST /api/bot/spaces/s{space}/channels/c{channel}/messages");
    rig.at(&line, json!({ "content": "x" }), |_| {})
}

fn refusal(wait: Option<u64>, detail: &str) -> Scripted {
    told_to_wait(wait, json!({ "detail": detail }))
}

#[tokio::test(start_paused = true)]
async fn sends_keep_to_both_limits_and_are_held_for_less_than_the_sdks_timeout() {
    let rig = Rig::on("reasonspace", |_, _| accept());
    let heard = all((0..40).map(|_| send(&rig, 1, 1))).await;
    assert!(heard.iter().all(|heard| heard.status == 200));
    assert_eq!(busiest(&rig.times(), 1.0), 5);

    let started = heard[39].at;
    let heard = all((2..30).map(|channel| send(&rig, 1, channel))).await;
    assert!(heard.iter().all(|heard| heard.at < started + 12.1));
    assert_eq!(rig.times().len(), 60);
    let refused = &heard[27];
    let detail = refused.body["detail"].as_str().unwrap();
    assert!(detail.starts_with("msg:sp:") && detail.ends_with(":s1 > 60/60s"), "{detail}");
    assert!(refused.at + refused.header("retry-after").parse::<f64>().unwrap() >= 60.0);
}

#[tokio::test(start_paused = true)]
async fn without_a_header_it_waits_a_second_or_five_for_the_limiter_three_times() {
    for (wait, detail, gap) in [(None, "", 1.0), (None, UNAVAILABLE, 5.0), (Some(7), "", 7.0)] {
        let rig = Rig::on("reasonspace", move |_, _| refusal(wait, detail));
        let heard = rig.at(JOIN, json!({}), |options| options.hold = Some(seconds(60.0)));
        assert_eq!(heard.await.unwrap().body["detail"], detail);
        rig.assert_gaps(&[gap; 3], 0.25);
    }
}

#[tokio::test(start_paused = true)]
async fn the_detail_tells_what_to_freeze() {
    for (detail, expected) in [
        ("msg:ch:b1:c1 > 5/1s", [429, 200, 200, 200]),
        ("msg:sp:b1:s1 > 60/60s", [429, 429, 200, 200]),
        ("any:b1 > 1000/60s", [429, 429, 429, 429]),
        (UNAVAILABLE, [429, 429, 429, 429]),
        ("something new", [429, 200, 200, 200]),
    ] {
        let rig = Rig::on("reasonspace", first(move || refusal(Some(60), detail)));
        assert_eq!(send(&rig, 1, 1).await.unwrap().header("retry-after"), "60");
        let later =
            [send(&rig, 1, 1), send(&rig, 1, 2), send(&rig, 2, 3), rig.at(JOIN, json!({}), |_| {})];
        let heard = all(later).await;
        assert_eq!(
            heard.iter().map(|heard| heard.status).collect::<Vec<_>>(),
            expected,
            "{detail}"
        );
        // The gateway knows the wait, so it says it on any route.
        assert!(heard.iter().all(|it| it.status == 200 || it.header("retry-after") == "60"));
        assert_eq!(rig.times().len(), 1 + heard.iter().filter(|it| it.status == 200).count());
    }
}

#[tokio::test(start_paused = true)]
async fn refusals_that_name_their_channels_do_not_stop_the_others() {
    let rig = Rig::on("reasonspace", |_, earlier| {
        if earlier.len() < 4 { refusal(Some(1), "msg:ch:b1:c > 5/1s") } else { accept() }
    });
    let refused: Vec<_> = (0..4).map(|channel| send(&rig, 1, channel)).collect();
    sleep(seconds(0.1)).await;
    assert_eq!(send(&rig, 1, 9).await.unwrap().header("botpace-held-by"), "");
    assert!(all(refused).await.iter().all(|heard| heard.status == 200));
}

#[tokio::test(start_paused = true)]
async fn a_send_is_not_repeated_after_a_server_error_and_a_read_is() {
    let rig = Rig::on("reasonspace", |_, _| answer(503, json!({})));
    assert_eq!((send(&rig, 1, 1).await.unwrap().status, rig.times().len()), (503, 1));

    let rig = Rig::on("reasonspace", |_, _| answer(503, json!({})));
    rig.at("GET /api/bot/spaces/s1/members", json!({}), |_| {}).await.unwrap();
    rig.assert_gaps(&[0.5, 1.0, 2.0], 0.25);
}

#[tokio::test(start_paused = true)]
async fn a_long_poll_outlasts_the_hold_and_delays_no_send() {
    let rig = Rig::on("reasonspace", |_, _| accept());
    let poll = rig.at("GET /api/bot/events?wait=25", json!({ "takes": 25 }), |_| {});
    assert!(send(&rig, 1, 1).await.unwrap().at < 0.1);
    assert_eq!(poll.await.unwrap().status, 200);
}
