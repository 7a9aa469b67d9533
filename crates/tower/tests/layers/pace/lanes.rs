//! Replies go first, and the rest still moves.

use std::ops::Range;

use botpace_core::Lane;
use botpace_tower::Pacer;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::rig::{
    Arrival, Heard, Rig, Scripted, accept, all, answer, busiest, first, flood, seconds,
};

fn text_in(rig: &Rig, lane: Lane, chat: i64) -> JoinHandle<Heard> {
    let body = json!({ "chat_id": chat, "text": format!("{lane:?}") });
    rig.call_with("sendMessage", body, |it| (it.lane, it.hold) = (lane, Some(seconds(3600.0))))
}

fn broadcast(rig: &Rig, lane: Lane, chats: Range<i64>) -> Vec<JoinHandle<Heard>> {
    chats.map(|chat| text_in(rig, lane, chat)).collect()
}

fn times_of(rig: &Rig, lane: Lane) -> Vec<f64> {
    let arrivals = rig.arrivals().into_iter();
    arrivals.filter(|it| it.body["text"] == format!("{lane:?}")).map(|it| it.at).collect()
}

/// A poll gets a message from the chat that it names as `from`.
fn with_users(arrival: &Arrival, _: &[Arrival]) -> Scripted {
    let Some(chat) = arrival.body.get("from") else { return accept() };
    answer(200, json!({ "ok": true, "result": [{ "message": { "chat": { "id": chat } } }] }))
}

async fn user_writes(rig: &Rig, chat: i64) {
    rig.call("getUpdates", json!({ "from": chat })).await.unwrap();
}

async fn took(rig: &Rig, call: impl FnOnce() -> JoinHandle<Heard>) -> f64 {
    let started = rig.now();
    call().await.unwrap().at - started
}

#[tokio::test(start_paused = true)]
async fn while_users_write_five_times_a_second_replies_are_fast_and_a_job_of_10000_advances() {
    let rig = Rig::scripted(with_users);
    let job = async {
        for batch in 0..4 {
            all(broadcast(&rig, Lane::Bulk, 1 + batch * 2_500..1 + (batch + 1) * 2_500)).await;
        }
    };
    let users = async {
        for user in 100_000..101_500 {
            let next = sleep(seconds(0.2));
            user_writes(&rig, user).await;
            assert!(took(&rig, || rig.text(user, "reply")).await < 0.25);
            next.await;
        }
    };
    tokio::join!(job, users);
    let sends = rig.arrivals().into_iter().filter(|it| it.method == "sendMessage");
    let times: Vec<_> = sends.map(|it| it.at).collect();
    assert!(times.windows(31).all(|run| run[30] - run[0] >= 1.0));
    assert!(times[11_499] < 11_500.0 / 30.0 / 0.95, "{}", times[11_499]);
}

#[tokio::test(start_paused = true)]
async fn a_chat_that_writes_has_its_waiting_queue_raised_in_order_for_a_minute_but_not_its_bulk() {
    let rig = Rig::scripted(with_users);
    let _crowd = broadcast(&rig, Lane::Normal, 1_000..4_000);
    sleep(seconds(1.0)).await;
    let (bulk, waiting) = (text_in(&rig, Lane::Bulk, 8), [rig.text(7, 1), rig.text(7, 2)]);
    let _more_bulk = broadcast(&rig, Lane::Bulk, 5_000..5_100);
    let late_bulk = text_in(&rig, Lane::Bulk, 9);
    sleep(seconds(0.01)).await;
    user_writes(&rig, 7).await;
    user_writes(&rig, 9).await;
    let heard = all(waiting.into_iter().chain([rig.text(7, 3)])).await;
    assert!(heard.is_sorted_by(|a, b| a.at < b.at) && heard[2].at < 1.6, "{heard:?}");
    assert!(bulk.await.unwrap().at < 2.0 && late_bulk.await.unwrap().at > 30.0);

    sleep(seconds(30.0)).await;
    assert!(took(&rig, || rig.text(7, 4)).await > 10.0);
}

#[tokio::test(start_paused = true)]
async fn each_lower_lane_keeps_a_tenth_between_chats_and_within_one() {
    let rig = Rig::build(Pacer::new(), "limits.overall.advisory = false", |_, _| accept());
    let lanes = [(Lane::Reply, 1..1_000), (Lane::Normal, 1_000..2_000), (Lane::Bulk, 2_000..3_000)];
    let _calls = lanes.map(|(lane, chats)| broadcast(&rig, lane, chats));
    sleep(seconds(10.0)).await;
    let [replies, normal, bulk] =
        [Lane::Reply, Lane::Normal, Lane::Bulk].map(|it| times_of(&rig, it).len());
    assert!(replies > 220 && normal >= 25 && bulk >= 25, "{replies} {normal} {bulk}");

    let rig = Rig::new();
    let _busy: Vec<_> = (0..50).map(|_| text_in(&rig, Lane::Normal, 7)).collect();
    assert!(text_in(&rig, Lane::Bulk, 7).await.unwrap().at < 12.0);
}

async fn reply_at_200_a_second(rig: &Rig, chats: Range<i64>) -> Vec<Heard> {
    let mut calls = Vec::new();
    for chat in chats {
        calls.push(text_in(rig, Lane::Reply, chat));
        sleep(seconds(0.005)).await;
    }
    all(calls).await
}

#[tokio::test(start_paused = true)]
async fn two_hundred_replies_a_second_are_not_cut_to_thirty_and_starve_no_job() {
    let rig = Rig::new();
    let _job = broadcast(&rig, Lane::Bulk, 10_000..11_000);
    let heard = reply_at_200_a_second(&rig, 1..2_001).await;
    assert!(heard.iter().all(|it| it.header("botpace-waited-ms").parse::<u32>().unwrap() < 250));
    let bulk = times_of(&rig, Lane::Bulk).len();
    assert!((25..=45).contains(&bulk), "{bulk}");

    sleep(seconds(11.0)).await;
    assert!(times_of(&rig, Lane::Bulk).len() > bulk + 280);
}

#[tokio::test(start_paused = true)]
async fn once_several_chats_are_refused_the_limit_binds_replies_for_a_while() {
    let rig = Rig::enforcing(30);
    let heard = reply_at_200_a_second(&rig, 1..601).await;
    assert!(heard.iter().all(|heard| heard.status == 200));
    let refused = rig.times().len() - 600;
    assert!((3..=20).contains(&refused), "{refused}");
    assert!(rig.now() < 600.0 / 30.0 / 0.88);

    sleep(seconds(601.0)).await;
    reply_at_200_a_second(&rig, 1_001..1_101).await;
    assert!(rig.times().len() > 700 + refused);
}

#[tokio::test(start_paused = true)]
async fn three_replies_go_back_to_back_only_to_a_private_chat_that_has_not_been_refused() {
    let within_a_second = async |rig: &Rig, lane, chat| {
        let started = rig.now();
        let heard = all((0..5).map(|_| text_in(rig, lane, chat))).await;
        heard.iter().filter(|heard| heard.at - started < 0.9).count()
    };
    let rig = Rig::new();
    assert_eq!(within_a_second(&rig, Lane::Reply, 7).await, 3);
    assert!(busiest(&rig.times(), 1.9) <= 4);
    assert_eq!(within_a_second(&rig, Lane::Normal, 8).await, 1);
    assert_eq!(within_a_second(&rig, Lane::Reply, -9).await, 1);

    let rig = Rig::scripted(first(|| flood(1)));
    rig.text(7, "refused once").await.unwrap();
    sleep(seconds(10.0)).await;
    assert_eq!(within_a_second(&rig, Lane::Reply, 7).await, 1);
    assert_eq!(within_a_second(&rig, Lane::Reply, 8).await, 3);
}

#[tokio::test(start_paused = true)]
async fn retry_only_mode_paces_nothing_and_still_keeps_order_and_pauses() {
    let script = |_: &_, earlier: &[_]| if earlier.len() == 120 { flood(5) } else { accept() };
    let rig = Rig::build(Pacer::new(), "retry_only = true", script);
    assert!(all(broadcast(&rig, Lane::Bulk, 1..101)).await.iter().all(|heard| heard.at < 0.1));
    let heard = all((0..30).map(|n| rig.text(-7, n))).await;
    assert!(heard[19].at < 1.0 && heard[20].at > 5.8 && heard.is_sorted_by(|a, b| a.at < b.at));
}

#[tokio::test(start_paused = true)]
async fn both_lower_lanes_move_during_a_surge_of_replies() {
    let rig = Rig::new();
    let _waiting = [
        broadcast(&rig, Lane::Bulk, 10_000..10_200),
        broadcast(&rig, Lane::Normal, 20_000..20_200),
    ];
    reply_at_200_a_second(&rig, 1..2_001).await;
    for lane in [Lane::Normal, Lane::Bulk] {
        assert!(times_of(&rig, lane).iter().filter(|at| **at > 2.0).count() >= 10, "{lane:?}");
    }
}
