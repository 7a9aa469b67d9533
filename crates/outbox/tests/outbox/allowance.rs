//! Neither a bot's jobs nor their storage can hold up its live calls.

use std::collections::HashMap;

use http::Request;
use http_body_util::Full;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tower::ServiceExt;

use super::rig::*;

/// Sends a live call after some seconds. Gives its status, and how many seconds it took.
fn live_call(rig: &Rig, after: f64, chat: u32) -> JoinHandle<(u16, f64)> {
    let pace = rig.paces.0["telegram"].clone();
    let request = Request::get(format!("/bot{TOKEN}/sendMessage?chat_id={chat}&text=live"));
    tokio::spawn(async move {
        wait(after).await;
        let started = Instant::now();
        let response = pace.oneshot(request.body(Full::<bytes::Bytes>::default()).unwrap()).await;
        (response.unwrap().status().as_u16(), started.elapsed().as_secs_f64())
    })
}

async fn assert_prompt(calls: Vec<JoinHandle<(u16, f64)>>) {
    for call in calls {
        let (status, took) = call.await.unwrap();
        assert!(status == 200 && took < 0.25, "{status} after {took}");
    }
}

#[tokio::test(start_paused = true)]
async fn four_hundred_jobs_take_turns_and_leave_room_for_live_calls() {
    let rig = Rig::new().await;
    for job in 0..400 {
        let list: String = (1..=20).map(|row| format!("{}\n", job * 100 + row)).collect();
        rig.submit(json!({ "text": job.to_string() }), &list).await;
    }
    assert_prompt((1..=30).map(|n| live_call(&rig, n.into(), 900_000 + n)).collect()).await;
    wait(30.0).await;

    let mut sent = HashMap::<_, u32>::new();
    rig.texts().into_iter().for_each(|job| *sent.entry(job).or_default() += 1);
    sent.remove("live");
    let mut shares: Vec<_> = sent.into_values().collect();
    shares.sort_unstable();
    // The first few jobs were alone for a moment.
    assert!(shares.len() == 400 && shares[0] >= 3 && shares[395] <= shares[0] + 2, "{shares:?}");
    assert!(busiest(&rig.arrivals(), 1.0) <= 31);
}

#[tokio::test(start_paused = true)]
async fn live_calls_go_on_while_storage_hangs_even_to_the_chats_of_a_broadcast() {
    let rig = Rig::new().await;
    let id = rig.submit(json!({}), &chats(400)).await;
    wait(3.0).await;
    let next = rig.arrivals().len() as u32;
    let calls = (1..=40).map(|n| live_call(&rig, 1.5 + f64::from(n) * 0.4, next + n)).collect();
    tokio::join!(rig.hang_storage(20.0), async {
        wait(10.0).await;
        assert!(rig.outbox.is_failing());
    });
    assert_prompt(calls).await;

    assert_eq!(ended(&rig.until_still(id).await), [400, 0, 0, 0, 0]);
    assert_eq!(rig.texts().iter().filter(|text| *text == "hello").count(), 400);
}

#[tokio::test(start_paused = true)]
async fn nothing_goes_into_a_pause_that_began_while_storage_hung() {
    let pause = json!({ "global": true, "retry_after": 95 });
    let rig = Rig::scripted(move |it, _| answer(429, pause.clone()).filter(|_| it.chat == "999"));
    let rig = rig.await;
    let id = rig.submit(json!({ "platform": "discord", "token": "a" }), &chats(400)).await;
    wait(3.0).await;
    tokio::join!(rig.hang_storage(20.0), async {
        wait(2.0).await;
        let request =
            Request::post("/api/v10/channels/999/messages").header("authorization", "Bot a");
        let request = request.body(Full::<bytes::Bytes>::default()).unwrap();
        assert_eq!(rig.paces.0["discord"].clone().oneshot(request).await.unwrap().status(), 429);
    });

    assert_eq!(ended(&rig.until_still(id).await), [400, 0, 0, 0, 0]);
    assert_eq!(rig.arrivals().iter().filter(|it| (5.1..100.0).contains(&it.at)).count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_job_under_a_slow_limit_keeps_half_its_rate_when_every_commit_is_slow() {
    for commit in [0.15, 0.6, 2.0] {
        let mut rig = Rig::new().await;
        rig.override_profile("limits.overall.count = 1").await;
        let id = rig.submit(json!({}), &chats(80)).await;
        rig.slow_storage(commit, 60.0).await;
        let sent = rig.arrivals().len();
        assert!(
            (if commit < 1.0 { 25 } else { 10 }..=60).contains(&sent),
            "{sent} with commits of {commit} s"
        );
        assert_eq!((ended(&rig.until_still(id).await), rig.most_copies()), ([80, 0, 0, 0, 0], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_keeps_most_of_telegrams_rate_when_every_commit_is_slow() {
    let rig = Rig::new().await;
    let id = rig.submit(json!({}), &chats(1_000)).await;
    let calls = (1..=20).map(|n| live_call(&rig, n.into(), 900_000 + n)).collect();
    rig.slow_storage(0.15, 30.0).await;
    assert!(rig.arrivals().len() > 750, "{}", rig.arrivals().len());
    assert_prompt(calls).await;
    assert_eq!((ended(&rig.until_still(id).await), rig.most_copies()), ([1_000, 0, 0, 0, 0], 1));
}
