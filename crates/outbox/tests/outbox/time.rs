use botpace_outbox::{JobState, State};
use serde_json::json;

use super::rig::*;

fn posts(channels: &[&str], each: u32) -> String {
    let rows =
        (0..each).flat_map(|post| channels.iter().map(move |chat| format!("{chat},{post}\n")));
    format!("chat_id,text\n{}", rows.collect::<String>())
}

fn minutes(arrivals: &[Arrival]) -> Vec<u32> {
    arrivals.iter().map(|it| (it.at / 60.0) as u32).collect()
}

#[tokio::test(start_paused = true)]
async fn a_post_goes_at_its_time_in_its_zone() {
    let rig = Rig::new().await;
    for at in ["12:00", "9:00", "2027-03-28 09:00", "2027-03-27T10:00:00Z"] {
        rig.submit(json!({ "at": at, "zone": "Europe/Berlin", "text": at }), "1\n").await;
    }
    assert_eq!(rig.outbox.show(1).await.unwrap().state, JobState::Scheduled);
    wait(24.0 * HOUR).await;
    // It is 09:00 in Berlin, and the next 09:00 there is only 23 hours off.
    assert_eq!(minutes(&rig.arrivals()), [120, 180, 23 * 60, 23 * 60]);
}

#[tokio::test(start_paused = true)]
async fn a_post_is_sent_once_if_the_gateway_is_a_little_late_and_expires_if_it_is_very_late() {
    for (late_by, state, counts) in
        [(120.0, JobState::Done, [2, 0, 0, 0, 0]), (5.0 * HOUR, JobState::Expired, [0, 0, 0, 2, 0])]
    {
        let mut rig = Rig::new().await;
        let id = rig.submit(json!({ "at": "09:00" }), "1\n2\n").await;
        rig.crash(HOUR + late_by).await;
        let job = rig.until_still(id).await;
        rig.crash(1.0).await;
        wait(60.0).await;
        assert_eq!(
            (job.state, ended(&job), rig.arrivals().len() as u64),
            (state, counts, counts[0])
        );

        rig.outbox.retry(id, &[State::Expired]).await.unwrap();
        assert_eq!(ended(&rig.until_still(id).await), [2, 0, 0, 0, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_that_has_begun_is_not_late_however_long_it_takes() {
    let mut rig = Rig::new().await;
    let id = rig.submit(json!({ "at": "08:01", "lateness": "2s" }), &chats(300)).await;
    wait(63.0).await;
    rig.outbox.close().await;
    rig.crash(5.0 * HOUR).await;
    assert_eq!(ended(&rig.until_still(id).await), [300, 0, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_schedule_keeps_its_local_time_across_daylight_saving() {
    let rig = Rig::new().await;
    let runs = async |cron: &str, zone: &str| {
        let survey = rig.outbox.survey(submission(json!({ "cron": cron, "zone": zone }), "1\n"));
        survey.await.unwrap().runs
    };
    let twice_in_october = runs("30 2 31 10 *", "Europe/Berlin").await;
    assert_eq!(twice_in_october[..2], ["2027-10-31T00:30:00Z", "2028-10-31T01:30:00Z"]);

    // 02:30 does not come on the first night, so that run goes as the clocks jump, at 01:00 UTC.
    let id = rig.submit(json!({ "cron": "30 2 * * *", "zone": "Europe/Berlin" }), "1\n").await;
    wait(72.0 * HOUR).await;
    assert_eq!(minutes(&rig.arrivals()), [17 * 60, 40 * 60 + 30, 64 * 60 + 30]);
    rig.outbox.cancel(id).await.unwrap();
    wait(48.0 * HOUR).await;
    assert_eq!(rig.arrivals().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn of_the_runs_that_were_missed_only_one_that_is_still_in_time_goes() {
    let mut rig = Rig::new().await;
    let id = rig.submit(json!({ "cron": "0 9 * * *" }), "1\n").await;
    rig.crash(49.0 * HOUR + 120.0).await;
    wait(10.0).await;
    rig.crash(29.0 * HOUR).await;
    wait(10.0).await;
    assert_eq!(minutes(&rig.arrivals()), [49 * 60 + 2]);
    let jobs = rig.outbox.list(i64::MAX, false, 9).await.unwrap();
    let states: Vec<_> = jobs.iter().rev().map(|job| job.state).collect();
    assert_eq!(states, [JobState::Scheduled, JobState::Expired, JobState::Done, JobState::Expired]);
    assert_eq!(rig.outbox.show(id).await.unwrap().starts_at, "2027-03-31T09:00:00Z");
}

#[tokio::test(start_paused = true)]
async fn digests_on_reasonspace_start_within_five_minutes_and_not_together() {
    let rig = Rig::new().await;
    for bot in 0..30 {
        let order = json!({ "platform": "reasonspace", "token": format!("bot_{bot}"), "cron": "0 9 * * *" });
        rig.submit(order, "id\ns/c\n").await;
    }
    wait(2.0 * HOUR).await;
    let times: Vec<_> = rig.arrivals().iter().map(|it| it.at - HOUR).collect();
    assert!(
        times.len() == 30 && times[0] > 0.0 && times[29] < 301.0 && times[29] - times[0] > 120.0,
        "{times:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn posts_due_together_go_a_step_apart_in_each_channel_as_their_slots_say() {
    let rig = Rig::new().await;
    let order = json!({ "text": "{{ text }}", "at": "09:00", "step": "2m" });
    let submitted = rig.try_submit(submission(order, &posts(&["@a", "@b"], 50))).await.unwrap();
    let slots = rig.outbox.slots(submitted.job.id, 100).await.unwrap();
    assert_eq!(
        (&slots, &*slots[99].at),
        (&submitted.survey.unwrap().slots, "2027-03-27T10:38:00Z")
    );

    assert_eq!(ended(&rig.until_still(submitted.job.id).await), [100, 0, 0, 0, 0]);
    let in_a: Vec<_> = rig.arrivals().into_iter().filter(|it| it.chat == "@a").collect();
    assert_eq!(minutes(&in_a), Vec::from_iter((60..160).step_by(2)));
    assert!(in_a.iter().enumerate().all(|(place, it)| it.get("text") == place.to_string()));
}

#[tokio::test(start_paused = true)]
async fn after_downtime_late_posts_expire_and_the_rest_do_not_burst() {
    let mut rig = Rig::new().await;
    let id = rig
        .submit(
            json!({ "text": "{{ text }}", "step": "2m", "lateness": "10m" }),
            &posts(&["@a"], 30),
        )
        .await;
    wait(30.0).await;
    rig.crash(0.5 * HOUR).await;
    assert_eq!(ended(&rig.until_still(id).await), [20, 0, 0, 10, 0]);
    assert!(rig.arrivals().windows(2).all(|pair| pair[1].at - pair[0].at >= 120.0));
}

#[tokio::test(start_paused = true)]
async fn a_spread_is_even_and_needs_an_override_to_crowd_a_channel() {
    let rig = Rig::new().await;
    rig.run(json!({ "spread": "1h" }), &chats(60)).await;
    assert_eq!(minutes(&rig.arrivals()), Vec::from_iter(0..60));

    let mut order = json!({ "text": "{{ text }}", "spread": "1h", "posts": true });
    let crowded = rig.try_submit(submission(order.clone(), &posts(&["@a"], 100))).await;
    assert!(crowded.unwrap_err().to_string().contains("36 s apart"));
    order["allow_short_step"] = true.into();
    assert_eq!(ended(&rig.run(order, &posts(&["@a"], 100)).await), [100, 0, 0, 0, 0]);
    assert!(
        rig.arrivals()[60..]
            .windows(2)
            .all(|pair| (35.9..36.2).contains(&(pair[1].at - pair[0].at)))
    );
}

#[tokio::test(start_paused = true)]
async fn what_is_done_to_a_schedule_is_done_to_its_current_run() {
    let rig = Rig::new().await;
    let id = rig.submit(json!({ "cron": "1 8 * * *", "text": "old" }), &chats(600)).await;
    wait(62.0).await;
    rig.outbox
        .correct(id, serde_json::from_value(json!({ "text": "new" })).unwrap())
        .await
        .unwrap();
    wait(2.0).await;
    rig.outbox.cancel(id).await.unwrap();
    wait(60.0).await;
    assert_eq!(rig.outbox.show(id + 1).await.unwrap().state, JobState::Cancelled);
    assert!(
        rig.arrivals().iter().all(|it| it.at < if it.get("text") == "old" { 62.03 } else { 64.03 })
    );
}

#[tokio::test(start_paused = true)]
async fn a_time_that_has_passed_is_named_in_the_jobs_zone() {
    let rig = Rig::new().await;
    let at = |time: &str| {
        let date = rig.outbox.survey(submission(json!({ "zone": "Asia/Tokyo" }), &chats(1)));
        let (rig, time) = (&rig, time.to_owned());
        async move {
            let at = format!("{} {time}", &date.await.unwrap().starts_at[..10]);
            rig.outbox
                .survey(submission(json!({ "at": at, "zone": "Asia/Tokyo" }), &chats(1)))
                .await
        }
    };
    // It is 17:00 there.
    assert!(at("17:00").await.unwrap().warnings.is_empty());
    assert!(
        at("16:30").await.unwrap().warnings[0]
            .ends_with("16:30 JST has passed, so it starts at once")
    );
    assert!(at("15:30").await.unwrap_err().to_string().contains("15:30 JST is past"));
}

#[tokio::test(start_paused = true)]
async fn upcoming_posts_are_those_that_then_arrive() {
    let rig = Rig::new().await;
    let zones = "id,zone\n1,Europe/London\n2,Europe/London\n3,America/New_York\n";
    for (order, list) in [
        (json!({ "text": "once", "at": "09:00" }), chats(300)),
        (json!({ "text": "daily", "cron": "30 10 * * *", "hours": "11:00-20:00" }), chats(2)),
        (json!({ "text": "spread", "at": "13:00", "spread": "10m" }), chats(20)),
        (json!({ "text": "zoned", "at": "15:00", "zone": "{{ zone }}" }), zones.to_owned()),
        (
            json!({ "text": "{{ text }}", "at": "16:00", "step": "1h" }),
            "id,text\n7,a\n7,b\n".to_owned(),
        ),
    ] {
        rig.submit(order, &list).await;
    }
    rig.outbox
        .move_post(1, 7, serde_json::from_value(json!({ "at": "12:00" })).unwrap())
        .await
        .unwrap();
    let paused = rig.submit(json!({ "text": "paused", "at": "09:00" }), &chats(5)).await;
    let now: jiff::Timestamp = rig.outbox.pause(paused).await.unwrap().created_at.parse().unwrap();
    let until = now + jiff::SignedDuration::from_hours(60);
    let posts = rig.outbox.upcoming(until, false, 100).await.unwrap();
    assert_eq!(rig.outbox.upcoming(until, true, 100).await.unwrap().len(), posts.len() + 1);

    wait(60.0 * 3_600.0).await;
    let arrivals = rig.arrivals();
    assert_eq!(posts.iter().map(|it| it.recipients).sum::<u64>(), arrivals.len() as u64);
    for post in &posts {
        let (due, text) =
            (rig.seconds_to(&post.slot.at), post.slot.text.as_ref().unwrap_or(&post.name));
        let span = due - 1.0..due + if post.staggered { 600.0 } else { 15.0 };
        let arrived = arrivals.iter().filter(|it| it.get("text") == text && span.contains(&it.at));
        assert_eq!(arrived.count() as u64, post.recipients, "{post:?}");
    }
}
