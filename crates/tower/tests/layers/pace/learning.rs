//! Limits that are lower than published.

use botpace_core::Finding;
use serde_json::json;
use tokio::time::sleep;

use super::rig::{Arrival, Rig, accept, all, busiest, flood, seconds};

fn findings(rig: &Rig, name: &str) -> Vec<Finding> {
    let lessons = rig.pacer.lessons().into_iter();
    lessons.filter(|it| it.label.scope == name).map(|it| it.finding).collect()
}

/// Sends one message to each of this many chats, and tells how many refusals that drew.
async fn broadcast(rig: &Rig, chats: usize) -> usize {
    let (before, hold) = (rig.times().len(), Some(seconds(3600.0)));
    let send = |chat| rig.call_with("sendMessage", json!({ "chat_id": chat }), |it| it.hold = hold);
    assert!(all((1..=chats).map(send)).await.iter().all(|heard| heard.status == 200));
    rig.times().len() - before - chats
}

#[tokio::test(start_paused = true)]
async fn a_lower_limit_is_learned_with_few_refusals_and_little_loss() {
    for limit in [8, 15, 20, 25, 29] {
        let rig = Rig::enforcing(limit);
        let refused = broadcast(&rig, limit * 30).await;
        assert!(refused <= 15 && rig.now() < 30.0 / 0.88, "{limit}: {refused}, {}", rig.now());
        let [Finding::Count(count), ..] = findings(&rig, "overall")
            .into_iter()
            .filter(|it| matches!(it, Finding::Count(_)))
            .collect::<Vec<_>>()[..]
        else {
            panic!()
        };
        assert!(count.abs_diff(limit as u32) <= 1, "{limit}: {count}");
    }
}

#[tokio::test(start_paused = true)]
async fn probing_a_limit_that_stays_low_gets_rarer() {
    let rig = Rig::enforcing(20);
    let refused = broadcast(&rig, 4_800).await;
    assert!(refused <= 15 && rig.now() < 240.0 / 0.95, "{refused}, {}", rig.now());
}

#[tokio::test(start_paused = true)]
async fn when_another_sender_leaves_the_limit_climbs_back_slowly_and_never_past_the_profile() {
    let rig = Rig::with_limit(|at| if at < 5.0 { 15 } else { 1_000 });
    broadcast(&rig, 3_000).await;
    let between = |from, to| -> Vec<_> {
        rig.times().into_iter().filter(|at| (from..to).contains(at)).collect()
    };
    assert!(busiest(&between(3.0, 18.0), 1.0) <= 16);
    assert_eq!((busiest(&between(70.0, 90.0), 1.0), busiest(&rig.times(), 1.0)), (30, 30));
    assert!(!findings(&rig, "overall").iter().any(|it| matches!(it, Finding::Count(_))));
}

#[tokio::test(start_paused = true)]
async fn what_was_learned_expires_by_itself() {
    let rig = Rig::enforcing(20);
    broadcast(&rig, 100).await;
    assert!(findings(&rig, "overall").contains(&Finding::Count(20)));
    sleep(seconds(3_601.0)).await;
    assert_eq!(findings(&rig, "overall"), []);
    sleep(seconds(86_400.0)).await;
    assert_eq!(rig.pacer.lessons(), []);
}

#[tokio::test(start_paused = true)]
async fn one_refusal_or_a_block_of_a_quiet_bot_lowers_nothing() {
    let rig = Rig::scripted(|arrival, _| match arrival.at {
        ..20.0 => flood((20.0 - arrival.at).ceil() as u64),
        30.0..30.03 => flood(1),
        _ => accept(),
    });
    for chat in 1..=4 {
        drop(rig.text(chat, "hi"));
        sleep(seconds(0.6)).await;
    }
    sleep(seconds(25.0)).await;
    assert_eq!(broadcast(&rig, 300).await, 1);
    assert!(!findings(&rig, "overall").iter().any(|it| matches!(it, Finding::Count(_))));
}

#[tokio::test(start_paused = true)]
async fn a_slow_mode_group_gets_its_own_pace() {
    let rig = Rig::scripted(|arrival, earlier| {
        let in_slow_group = |it: &Arrival| it.body["chat_id"] == -7;
        let last = earlier.iter().rfind(|it| it.accepted && in_slow_group(it));
        match last.filter(|_| in_slow_group(arrival)).map(|last| last.at + 30.0 - arrival.at) {
            Some(left) if left > 0.0 => flood(left.ceil() as u64),
            _ => accept(),
        }
    });
    let hold = Some(seconds(3600.0));
    let send = |_| rig.call_with("sendMessage", json!({ "chat_id": -7 }), |it| it.hold = hold);
    assert!(all((0..40).map(send)).await.iter().all(|heard| heard.status == 200));
    assert!(rig.times().len() <= 40 + 5 && rig.now() < 39.0 * 30.0 / 0.93, "{:?}", rig.times());
    let [Finding::Pace(pace)] = findings(&rig, "group")[..] else { panic!() };
    assert!((27.0..32.0).contains(&pace.as_secs_f64()), "{pace:?}");

    // A call that cannot make it at that pace hears so at once, and other groups are not slowed.
    let refused =
        rig.call_with("sendMessage", json!({ "chat_id": -7 }), |it| it.hold = Some(seconds(4.0)));
    assert_eq!(refused.await.unwrap().header("botpace-held-by"), "group");
    let started = rig.now();
    assert!(all((0..3).map(|n| rig.text(-8, n))).await[2].at < started + 2.5);
}

#[tokio::test(start_paused = true)]
async fn slow_mode_in_several_groups_does_not_slow_the_bot() {
    let rig = Rig::scripted(|it, _| {
        if it.body["chat_id"].as_i64() < Some(0) && it.at < 8.0 { flood(8) } else { accept() }
    });
    all([1, 2, 3, 4, -1, -2, -3].map(|chat| rig.text(chat, "hi"))).await;
    let started = rig.now();
    broadcast(&rig, 150).await;
    assert!(rig.now() < started + 5.5);
}

#[tokio::test(start_paused = true)]
async fn a_groups_idle_time_is_not_taken_for_its_pace() {
    let rig = Rig::scripted(
        |_, earlier| if [0, 2].contains(&earlier.len()) { flood(2) } else { accept() },
    );
    rig.text(-7, "a").await.unwrap();
    sleep(seconds(30.0)).await;
    rig.text(-7, "b").await.unwrap();
    assert_eq!(findings(&rig, "group"), []);
}
