//! Jobs on a platform that is slow to answer, or does not answer at all.

use serde_json::json;

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_job_nears_the_limit_however_long_answers_take() {
    for (median, least_share) in [(1.0, 0.88), (4.0, 0.8), (8.0, 0.7)] {
        let rig = Rig::new().await;
        rig.slow_down(median);
        assert_eq!(ended(&rig.run(json!({}), &chats(3_000)).await), [3_000, 0, 0, 0, 0]);
        let arrivals = rig.arrivals();
        let share = 100.0 / (arrivals[2_999].at - arrivals[0].at);
        assert!(share >= least_share && busiest(&arrivals, 1.0) == 30, "{median} s: {share}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wide_window_closes_within_about_one_answer_time_of_silence() {
    let rig = Rig::scripted(|it, _| silence().filter(|_| it.at > 60.0)).await;
    rig.slow_down(4.0);
    rig.submit(json!({}), &chats(3_000)).await;
    wait(80.0).await;
    // The mean answer takes 4.5 s. The first probe comes four times as late.
    let last = rig.arrivals().pop().unwrap().at;
    assert!((60.0..60.0 + 1.35 * 4.5).contains(&last), "{last}");
}

#[tokio::test(start_paused = true)]
async fn a_job_goes_on_soon_after_a_silence_without_waiting_for_the_calls_that_it_swallowed() {
    for (ends, most_probes) in [(8.0, 0), (45.0, 3)] {
        let rig =
            Rig::scripted(move |it, _| silence().filter(|_| (5.0..ends).contains(&it.at))).await;
        let [sent, _, unknown, ..] = ended(&rig.run(json!({}), &chats(600)).await);
        let resumed = rig.accepted().iter().find(|it| it.at > ends).unwrap().at;
        let finished = rig.accepted().pop().unwrap().at;
        assert!(resumed < 2.0 * ends && finished < resumed + 16.0, "{resumed}, {finished}");
        assert!(sent + unknown == 600 && unknown <= 46 + most_probes, "{unknown}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_running_jobs_estimate_follows_its_real_rate() {
    let rig = Rig::scripted(|it, earlier| {
        let recent = earlier.iter().rev().take_while(|other| other.at > it.at - 1.0);
        flood(1.0).filter(|_| recent.filter(|other| other.accepted).count() >= 10)
    });
    let rig = rig.await;
    let id = rig.submit(json!({}), &chats(2_000)).await;
    wait(60.0).await;
    let midway = rig.outbox.show(id).await.unwrap();
    assert_eq!(rig.until_still(id).await.seconds_left, None);

    let took = rig.arrivals().pop().unwrap().at;
    let is_near = |estimate: f64, truth: f64| (0.8..1.2).contains(&(estimate / truth));
    assert!(took > 200.0 && is_near(midway.estimated_seconds, took), "{midway:?}, {took}");
    assert!(is_near(midway.seconds_left.unwrap(), took - 60.0), "{midway:?}, {took}");
}

#[tokio::test(start_paused = true)]
async fn a_discord_send_is_repeated_with_its_nonce_only_while_discord_remembers_that() {
    let order = || json!({ "platform": "discord", "token": "a" });
    let rig = Rig::scripted(|it, _| error(502, "").filter(|_| it.at < 5.0)).await;
    assert_eq!(ended(&rig.run(order(), &chats(2)).await), [2, 0, 0, 0, 0]);
    let nonces = |chat: &str| {
        let own = rig.arrivals().into_iter().filter(|it| it.chat == chat);
        let nonces = own.map(|it| [it.get("nonce"), it.get("enforce_nonce")].map(str::to_owned));
        nonces.collect::<Vec<_>>()
    };
    let (first, second) = (nonces("1"), nonces("2"));
    assert!(first.len() > 1 && first.iter().all(|it| *it == first[0] && it[1] == "true"));
    assert_ne!(first[0], second[0]);

    let rig = Rig::scripted(|_, earlier| silence().filter(|_| earlier.len() < 2)).await;
    assert_eq!(ended(&rig.run(order(), &chats(1)).await), [1, 0, 0, 0, 0]);

    let rig = Rig::scripted(|_, _| error(502, "")).await;
    assert_eq!(ended(&rig.run(order(), &chats(1)).await), [0, 0, 1, 0, 0]);
    assert!((100.0..120.0).contains(&rig.arrivals().pop().unwrap().at));
}
