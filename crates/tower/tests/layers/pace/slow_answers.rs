//! A broadcast to a platform that allows 30 calls a second, and is slow to answer.

use std::f64::consts::TAU;

use botpace_tower::Pacer;
use fastrand::Rng;
use serde_json::json;

use super::rig::{Rig, accept, all, busiest, seconds};

/// A log-normal time with this median, and a sigma of 0.5.
fn work(dice: &mut Rng, median: f64) -> f64 {
    let normal = (-2.0 * (1.0 - dice.f64()).ln()).sqrt() * (TAU * dice.f64()).cos();
    median * (0.5 * normal).exp()
}

/// Sends to this many chats at once. Tells the 429s drawn, and the share of the limit reached.
async fn broadcast(rig: &Rig, chats: u32, (field, median): (&str, f64), seed: u64) -> (usize, f64) {
    let (mut dice, earlier) = (Rng::with_seed(seed), rig.arrivals().len());
    let calls = (1..=chats).map(|chat| {
        let mut body = json!({ "chat_id": chat, "counted_after": dice.f64() * 0.015 });
        body[field] = work(&mut dice, median).into();
        rig.call_with("sendMessage", body, |options| options.hold = Some(seconds(3_600.0)))
    });
    assert!(all(calls).await.iter().all(|heard| heard.status == 200));
    let (accepted, refused): (Vec<_>, Vec<_>) =
        rig.arrivals().into_iter().skip(earlier).partition(|it| it.accepted);
    assert_eq!(accepted.len(), chats as usize);
    let took = accepted[accepted.len() - 1].at - accepted[0].at;
    (refused.len(), f64::from(chats - 1) / 30.0 / took)
}

#[tokio::test(start_paused = true)]
async fn a_platform_that_counts_on_arrival_is_kept_near_its_limit_with_no_429() {
    for (median, seed) in [0.3, 1.0, 4.0].into_iter().flat_map(|it| (0..3).map(move |n| (it, n))) {
        let (refused, share) = broadcast(&Rig::enforcing(30), 900, ("takes", median), seed).await;
        assert!(refused == 0 && share >= 0.88, "{median} s, seed {seed}: {refused}, {share}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_platform_that_counts_after_its_work_refuses_only_a_few() {
    for seed in 0..8 {
        let rig = Rig::enforcing(30);
        let (refused, share) = broadcast(&rig, 900, ("counted_after", 1.0), seed).await;
        assert!(refused <= 10 && share >= 0.55, "seed {seed}: {refused}, {share}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_is_not_advisory_keeps_the_whole_margin() {
    let rig = Rig::build(Pacer::new(), "limits.overall.advisory = false", |_, _| accept());
    let (_, share) = broadcast(&rig, 300, ("takes", 4.0), 0).await;
    assert!(share < 0.56, "{share}");
}

#[tokio::test(start_paused = true)]
async fn quick_answers_keep_the_whole_margin_for_a_call_that_is_delayed_on_its_way() {
    let rig = Rig::new();
    let calls = (1..=600).map(|chat| {
        let delay = if chat % 50 == 0 { 0.8 } else { 0.0 };
        rig.call("sendMessage", json!({ "chat_id": chat, "counted_after": delay }))
    });
    all(calls).await;
    assert_eq!(busiest(&rig.times(), 1.0), 30);
}

#[tokio::test(start_paused = true)]
async fn one_very_slow_answer_does_not_shorten_the_margin() {
    let rig = Rig::new();
    rig.call("sendMessage", json!({ "chat_id": 1_000, "takes": 60 })).await.unwrap();
    let delay = |chat| if chat > 30 && chat <= 32 { 0.9 } else { 0.0 };
    let body = |chat| json!({ "chat_id": chat, "counted_after": delay(chat) });
    all((1..=120).map(|chat| rig.call("sendMessage", body(chat)))).await;
    assert_eq!(busiest(&rig.times(), 1.0), 30);
}
