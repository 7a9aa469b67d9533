//! A job is delayed by known causes, and its explanation must find them.

use std::collections::BTreeMap;

use botpace_core::Lane;
use botpace_tower::Options;
use serde_json::json;
use tower::ServiceExt;

use super::rig::*;

/// No other cause may have taken a second.
async fn assert_explained(rig: &Rig, id: i64, expected: &[(&str, f64)]) {
    let explanation = rig.outbox.explain(id).await.unwrap();
    let causes = explanation
        .causes
        .iter()
        .map(|it| (it.limit.as_ref().unwrap_or(&it.cause).as_str(), it.seconds));
    let mut causes: BTreeMap<_, _> = causes.collect();
    for (cause, seconds) in expected {
        assert!(
            (causes.remove(cause).unwrap_or(0.0) - seconds).abs() < 1.0 + seconds / 50.0,
            "{cause}: {explanation:#?}"
        );
    }
    assert!(causes.values().all(|seconds| *seconds < 1.0), "{explanation:#?}");
}

#[tokio::test(start_paused = true)]
async fn the_nine_o_clock_wave_that_landed_late() {
    const NINE: f64 = 3_600.0;
    let block = NINE + 120.0..NINE + 210.0;
    let mut rig =
        Rig::scripted(move |it, _| flood(block.end - it.at).filter(|_| block.contains(&it.at)))
            .await;
    let id = rig.submit(json!({ "at": "09:00" }), &chats(3_000)).await;
    assert_eq!(rig.outbox.explain(id).await.unwrap().summary, "Its time has not come.");
    // Down from long before nine until 40 s past, then 600 replies at 15 a second, then the block.
    rig.crash(NINE + 40.0).await;
    let mut options = Options::default();
    options.lane = Lane::Reply;
    for user in 0..600 {
        let request = http::Request::get(format!(
            "/bot{TOKEN}/sendMessage?chat_id={}&text=hi",
            1_000_000 + user
        ));
        tokio::spawn(
            rig.paces.0["telegram"]
                .clone()
                .oneshot(request.extension(options).body(String::new()).unwrap()),
        );
        wait(1.0 / 15.0).await;
    }
    wait(NINE + 180.0 - rig.now()).await;
    assert!(
        rig.outbox
            .show(id)
            .await
            .unwrap()
            .trouble
            .unwrap()
            .contains("a pause that the platform asked for")
    );
    rig.until_still(id).await;

    let expected =
        [("downtime", 40.0), ("higher_lane", 20.0), ("platform_pause", 91.0), ("overall", 100.0)];
    assert_explained(&rig, id, &expected).await;
    let explanation = rig.outbox.explain(id).await.unwrap();
    assert!((NINE + explanation.seconds - rig.arrivals().last().unwrap().at).abs() < 0.1);
    assert!(
        explanation.summary.starts_with("It took 4m 1")
            && explanation.summary.contains("for the limit `overall`")
    );
}

#[tokio::test(start_paused = true)]
async fn a_channels_limit_and_smoothing_are_told_apart() {
    let rig = Rig::new().await;
    let rows = |posts: u32| {
        format!("id,text\n{}", (0..posts).map(|post| format!("@a,{post}\n")).collect::<String>())
    };
    let crowded = rig.run(json!({ "text": "{{ text }}", "posts": true }), &rows(21)).await;
    assert_explained(&rig, crowded.id, &[("chat", 19.0), ("group", 40.5)]).await;
    wait(100.0).await;
    let smoothed = rig.run(json!({ "text": "{{ text }}", "step": "2m" }), &rows(4)).await;
    assert_explained(&rig, smoothed.id, &[("smoothing", 360.0)]).await;
}

#[tokio::test(start_paused = true)]
async fn an_outage_an_operators_pause_and_one_chats_pause_are_found() {
    let rig = Rig::scripted(|it, earlier| {
        let is_first_to_seven = it.chat == "7" && earlier.iter().all(|other| other.chat != "7");
        unreachable().filter(|_| it.at < 100.0).or(flood(500.0).filter(|_| is_first_to_seven))
    });
    let rig = rig.await;
    let id = rig.submit(json!({}), &chats(300)).await;
    wait(50.0).await;
    rig.outbox.pause(id).await.unwrap();
    wait(200.0).await;
    rig.outbox.resume(id).await.unwrap();
    rig.until_still(id).await;
    let paused_for = rig.arrivals()[300].at - rig.arrivals()[299].at;
    assert_explained(
        &rig,
        id,
        &[("outage", 50.0), ("paused", 200.0), ("overall", 10.0), ("platform_pause", paused_for)],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_time_before_a_retry_is_no_downtime() {
    let rig =
        Rig::scripted(|it, _| error(403, "Forbidden: blocked").filter(|_| it.at < 100.0)).await;
    let id = rig.run(json!({}), &chats(3)).await.id;
    wait(300.0).await;
    rig.outbox.retry(id, &[botpace_outbox::State::Failed]).await.unwrap();
    rig.until_still(id).await;
    assert_explained(&rig, id, &[("ended", 300.0)]).await;
    let seconds = rig.outbox.explain(id).await.unwrap().seconds;
    assert!((seconds - rig.arrivals().last().unwrap().at).abs() < 1.0);
}

#[tokio::test(start_paused = true)]
async fn a_pause_counts_from_when_the_job_was_due_also_while_botpace_is_down() {
    for down_for in [None, Some(3_620.0)] {
        let mut rig = Rig::new().await;
        let id = rig.submit(json!({ "at": "09:00" }), &chats(3)).await;
        rig.outbox.pause(id).await.unwrap();
        wait(1.0).await;
        if let Some(seconds) = down_for {
            rig.crash(seconds).await;
        }
        wait(3_632.0 - rig.now()).await;
        rig.outbox.resume(id).await.unwrap();
        rig.until_still(id).await;
        assert_explained(&rig, id, &[("paused", 32.0)]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_schedule_that_has_run_and_a_job_cancelled_early_say_what_happened() {
    let rig = Rig::new().await;
    let schedule = rig.submit(json!({ "cron": "0 9 * * *" }), &chats(3)).await;
    let cancelled = rig.submit(json!({ "at": "10:00" }), &chats(3)).await;
    let summary = async |id| rig.outbox.explain(id).await.unwrap().summary;
    assert_eq!(summary(schedule).await, "Its time has not come.");
    rig.outbox.cancel(cancelled).await.unwrap();
    wait(3_700.0).await;
    assert!(summary(schedule).await.ends_with("The last was job 3."));
    assert_eq!(summary(cancelled).await, "It ended before its time.");
}
