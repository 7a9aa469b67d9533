//! Pauses, outages, crashes and a disk that fails.

use std::sync::atomic::Ordering;

use botpace_outbox::{Error, JobState, State};
use serde_json::json;

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_long_pause_parks_its_chats_with_no_probe_and_no_delay_to_the_rest() {
    let is_paused = |it: &Arrival| it.chat.ends_with("00");
    let rig = Rig::scripted(move |it, earlier| {
        let is_first = earlier.iter().all(|other| other.chat != it.chat);
        flood(7_200.0).filter(|_| is_paused(it) && is_first)
    });
    let rig = rig.await;
    let job = rig.run(json!({}), &chats(600)).await;
    assert_eq!(ended(&job), [600, 0, 0, 0, 0]);
    let (paused, rest): (Vec<_>, Vec<_>) = rig.arrivals().into_iter().partition(is_paused);
    assert!(rest[593].at < 21.0);
    let (refused, sent) = paused.split_at(6);
    assert!(
        sent.len() == 6
            && refused.iter().zip(sent).all(|(a, b)| (7_200.0..7_202.0).contains(&(b.at - a.at)))
    );
}

#[tokio::test(start_paused = true)]
async fn a_blocked_bot_is_left_alone_until_its_block_ends_or_is_lifted() {
    let rig =
        Rig::scripted(|it, _| flood(3_600.0 - it.at).filter(|_| (2.0..1_800.0).contains(&it.at)))
            .await;
    let id = rig.submit(json!({}), &chats(1_000)).await;
    wait(1_800.0).await;
    let refused = rig.arrivals().len() - rig.accepted().len();
    assert!(refused <= 8, "{refused}");

    rig.pacer.lift(rig.pacer.freezes().into_iter().map(|it| it.scope).collect::<Vec<_>>()).await;
    rig.outbox.resume(id).await.unwrap();
    assert_eq!(ended(&rig.until_still(id).await), [1_000, 0, 0, 0, 0]);
    assert!(rig.now() < 1_850.0);
}

#[tokio::test(start_paused = true)]
async fn what_was_not_sent_is_tried_until_its_lifetime_ends() {
    let rig = Rig::scripted(|it, _| unreachable().filter(|_| it.at < 600.0)).await;
    let brief = rig.submit(json!({ "lifetime": "5m", "text": "stale" }), &chats(100)).await;
    let patient = rig.submit(json!({}), &chats(100)).await;
    wait(100.0).await;
    assert!(rig.outbox.show(patient).await.unwrap().trouble.unwrap().contains("no route to host"));

    assert_eq!(ended(&rig.until_still(brief).await), [0, 0, 0, 100, 0]);
    let job = rig.until_still(patient).await;
    assert_eq!((ended(&job), job.trouble, rig.most_copies()), ([100, 0, 0, 0, 0], None, 1));
    assert!(rig.arrivals()[99].at < 610.0);
}

#[tokio::test(start_paused = true)]
async fn a_silent_uplink_leaves_few_in_doubt_and_only_at_least_once_repeats_them() {
    for at_least_once in [false, true] {
        let rig = Rig::scripted(|it, _| silence().filter(|_| (5.0..900.0).contains(&it.at))).await;
        let job = rig.run(json!({ "at_least_once": at_least_once }), &chats(1_000)).await;
        let swallowed = (rig.arrivals().len() - rig.accepted().len()) as u64;
        assert!(swallowed <= 60, "{swallowed}");
        let unknown = if at_least_once { 0 } else { swallowed };
        assert_eq!(ended(&job), [1_000 - unknown, 0, unknown, 0, 0]);
        assert_eq!(rig.most_copies() > 1, at_least_once);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_always_brings_a_500_does_not_hold_up_its_chat_for_good() {
    let rig = Rig::scripted(|it, _| {
        error(500, "Internal Server Error").filter(|_| it.get("text") == "a")
    })
    .await;
    let order = json!({ "text": "{{ text }}", "posts": true, "at_least_once": true });
    assert_eq!(ended(&rig.run(order, "id,text\n1,a\n1,b\n").await), [1, 0, 1, 0, 0]);
    assert_eq!(rig.arrivals().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_only_calls_in_flight_are_unknown() {
    for at_least_once in [false, true] {
        let mut rig = Rig::new().await;
        let id = rig.submit(json!({ "at_least_once": at_least_once }), &chats(600)).await;
        let (mut random, mut in_flight) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..20 {
            wait(random.f64()).await;
            let crashed = rig.now();
            rig.crash(2.0).await;
            in_flight +=
                rig.arrivals().iter().filter(|it| (it.at - crashed).abs() <= 0.022).count() as u64;
        }
        let [sent, _, unknown, ..] = ended(&rig.until_still(id).await);
        let repeats = rig.arrivals().len() as u64 - 600;
        assert_eq!(sent + unknown, 600);
        let (some, none) = if at_least_once { (repeats, unknown) } else { (unknown, repeats) };
        assert!((10..=in_flight).contains(&some) && none == 0, "{some} {none} {in_flight}");
    }
}

#[tokio::test(start_paused = true)]
async fn while_the_disk_fails_nothing_is_accepted_or_sent_and_nothing_is_lost() {
    let rig = Rig::new().await;
    let id = rig.submit(json!({}), &chats(300)).await;
    wait(3.0).await;
    rig.is_broken.store(true, Ordering::SeqCst);
    let refusal = rig.try_submit(submission(json!({ "text": "no" }), "7\n")).await.unwrap_err();
    assert_eq!(refusal, Error::Storage("the disk is full".to_owned()));
    wait(60.0).await;
    assert!(rig.outbox.is_failing() && rig.arrivals().last().unwrap().at < 3.1);

    rig.is_broken.store(false, Ordering::SeqCst);
    assert_eq!((ended(&rig.until_still(id).await), rig.most_copies()), ([300, 0, 0, 0, 0], 1));
    assert_eq!(rig.outbox.list(i64::MAX, false, 9).await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_clean_stop_leaves_nothing_in_doubt() {
    let mut rig = Rig::new().await;
    let id = rig.submit(json!({}), &chats(200)).await;
    wait(2.0).await;
    rig.outbox.close().await;
    assert_eq!(rig.outbox.show(id).await.unwrap().state, JobState::Running);
    assert_eq!(rig.reopen("another key").await.err(), Some(Error::WrongKey));
    rig.crash(1.0).await;
    rig.until_still(id).await;
    assert_eq!((rig.recipients(id, &[State::Sent]).await.len(), rig.most_copies()), (200, 1));
}
