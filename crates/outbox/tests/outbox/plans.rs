//! Rows with times of their own, sending hours, and changes to a job's time, media and list.

use botpace_outbox::{
    Attachments, AudienceId, Correction, Error, JobId, JobState, JobView, Move, State,
};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::{Value, json};

use super::rig::*;

const BERLIN: &str = "Europe/Berlin";

impl Rig {
    async fn correct(&self, id: JobId, correction: Value) -> Result<JobView, Error> {
        self.outbox.correct(id, serde_json::from_value(correction).unwrap()).await
    }

    async fn move_post(&self, id: JobId, number: i64, at: &str) -> Result<String, Error> {
        let to: Move = serde_json::from_value(json!({ "at": at })).unwrap();
        Ok(self.outbox.move_post(id, number, to).await?.at)
    }

    /// Each accepted call as its time in `zone` and its text.
    fn timeline(&self, zone: &str) -> Vec<String> {
        let line = |it: &Arrival| {
            format!("{} {}{}", it.wall_time(zone), it.get("text"), it.get("caption"))
        };
        self.accepted().iter().map(line).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_workbook_of_thirty_posts_goes_post_by_post_through_a_move_and_restarts() {
    let mut rig = Rig::new().await;
    let (mut workbook, mut expected) = (Workbook::new(), Vec::new());
    let (sheet, shown) =
        (workbook.add_worksheet(), Format::new().set_num_format("dd/mm/yyyy hh:mm"));
    sheet.write(0, 0, "Content plan").unwrap();
    sheet.write_row(2, 0, ["Channel ID", "When", "Text", "Photo"]).unwrap();
    // The sheet has the last day first, and the clocks go forward after the first.
    for post in 0..30_u8 {
        let (row, channel, day, minute) =
            (u32::from(post) + 3, post % 10, 29 - post / 10, post % 10 * 5);
        let when = ExcelDateTime::from_ymd(2027, 3, day).unwrap().and_hms(18, minute, 0).unwrap();
        let photo = if post % 4 == 0 { format!("{}.jpg", post % 8) } else { String::new() };
        sheet.write(row, 0, format!("@channel{channel}")).unwrap();
        sheet.write_with_format(row, 1, &when, &shown).unwrap();
        sheet.write_row(row, 2, [format!("Post {post}"), photo.clone()]).unwrap();
        let time =
            if post == 23 { "03-30 07:30".to_owned() } else { format!("03-{day} 18:{minute:02}") };
        expected.push((
            time,
            format!("@channel{channel}"),
            format!("Post {post}"),
            !photo.is_empty(),
        ));
    }
    let media = json!([{ "kind": "photo", "source": "img/{{ photo }}" }]);
    let mut plan = submission(
        json!({ "text": "{{ text }}", "at": "{{ when }}", "zone": BERLIN, "media": media }),
        "",
    );
    plan.list = Some(file(&workbook.save_to_buffer().unwrap()));
    plan.files
        .extend(["img/0.jpg", "img/4.jpg"].map(|name| (name.to_owned(), file(name.as_bytes()))));
    let submitted = rig.try_submit(plan).await.unwrap();
    let (id, survey) = (submitted.job.id, submitted.survey.unwrap());
    assert_eq!(
        (submitted.job.state, &*survey.starts_at, &survey.warnings[..]),
        (JobState::Scheduled, "2027-03-27T17:00:00Z", &[][..])
    );

    let slots = rig.outbox.slots(id, 100).await.unwrap();
    assert_eq!(slots, survey.slots);
    let moved = slots.iter().find(|it| it.text.as_deref() == Some("Post 23")).unwrap();
    assert_eq!(
        rig.move_post(id, moved.number, "30.03.2027 7:30").await.unwrap(),
        "2027-03-30T05:30:00Z"
    );
    for _ in 0..4 {
        rig.crash(30.0).await;
        wait(DAY).await;
    }

    let posted = rig.arrivals().into_iter().map(|it| {
        let text = format!("{}{}", it.get("text"), it.get("caption"));
        (it.wall_time(BERLIN), it.chat.clone(), text, it.method() == "sendPhoto")
    });
    expected.sort();
    assert_eq!(Vec::from_iter(posted), expected);
    assert_eq!(ended(&rig.outbox.show(id).await.unwrap()), [30, 0, 0, 0, 0]);
    assert!(
        rig.outbox.explain(id).await.unwrap().seconds < 10.0,
        "waiting for a post's time is no delay"
    );
}

#[tokio::test(start_paused = true)]
async fn a_post_can_be_dropped_or_moved_until_it_goes_and_a_missed_one_expires_alone() {
    let mut rig = Rig::new().await;
    let list = "chat_id,when,text\n@a,2027-03-28 10:00,a\n@a,2027-03-28 12:00,b\n@a,2027-03-28 14:00,c\n@a,2027-03-28 18:00,d\n";
    let id = rig.submit(json!({ "text": "{{ text }}", "at": "{{ when }}" }), list).await;
    assert_eq!(rig.outbox.drop_post(id, 1).await.unwrap().state, State::Cancelled);
    assert_eq!(rig.outbox.show(id).await.unwrap().starts_at, "2027-03-28T12:00:00Z");
    assert_eq!(rig.move_post(id, 4, "11:00").await.unwrap(), "2027-03-28T11:00:00Z");
    rig.correct(id, json!({ "zone": "Etc/UTC" })).await.unwrap();
    let all_at_once = rig.correct(id, json!({ "at": "09:00" })).await.unwrap_err();
    assert!(all_at_once.to_string().contains("move them one by one"), "{all_at_once}");
    wait(DAY + 3.5 * HOUR).await;
    rig.crash(2.0 * HOUR).await;
    assert_eq!(ended(&rig.until_still(id).await), [2, 0, 0, 1, 1]);

    assert!(matches!(rig.move_post(id, 4, "now").await, Err(Error::Conflict(_))));
    assert!(matches!(rig.move_post(id, 5, "now").await, Err(Error::NotFound(_))));
    rig.move_post(id, 2, "2027-03-29 09:00").await.unwrap();
    assert_eq!(ended(&rig.until_still(id).await), [3, 0, 0, 0, 1]);
    assert_eq!(rig.timeline("UTC"), ["03-28 11:00 d", "03-28 14:00 c", "03-29 09:00 b"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_stops_when_its_hours_end_and_its_estimate_and_explanation_say_so() {
    let mut rig = Rig::new().await;
    let order = json!({ "at": "2027-03-27 20:59:55", "hours": "9-21", "zone": BERLIN });
    let submitted = rig.try_submit(submission(order, &chats(300))).await.unwrap();
    let (id, estimate) = (submitted.job.id, submitted.survey.unwrap().estimated_seconds);
    wait(14.0 * HOUR).await;
    let at_night = rig.outbox.show(id).await.unwrap();
    assert_eq!(at_night.trouble.as_deref(), Some("waiting for its hours, 09:00-21:00"));
    assert!((at_night.seconds_left.unwrap() - 9.0 * HOUR).abs() < 10.0, "{at_night:?}");
    rig.outbox.resume(id).await.unwrap();
    rig.crash(HOUR).await;
    assert_eq!(ended(&rig.until_still(id).await), [300, 0, 0, 0, 0]);

    let (calls, mut minutes) = (rig.arrivals(), rig.timeline(BERLIN));
    minutes.dedup();
    // A call that leaves just before the end arrives just after it.
    minutes.retain(|minute| !minute.contains("21:00"));
    assert_eq!(minutes, ["03-27 20:59 hello", "03-28 09:00 hello"]);
    assert!(calls.iter().all(|it| !(12.0 * HOUR + 0.03..23.0 * HOUR).contains(&it.at)));
    // The night is an hour shorter than others.
    let took = calls[299].at - calls[0].at;
    assert!(
        (took - 11.0 * HOUR - 10.0).abs() < 2.0 && (estimate - took).abs() < 6.0,
        "{estimate} {took}"
    );
    let longest = rig.outbox.explain(id).await.unwrap().causes.remove(0);
    assert!(longest.cause == "hours" && (longest.seconds - 11.0 * HOUR).abs() < 2.0, "{longest:?}");
}

#[tokio::test(start_paused = true)]
async fn a_step_counts_only_open_hours_and_a_frozen_call_does_not_leave_after_them() {
    let rig = Rig::new().await;
    let order = json!({ "text": "{{ n }}", "step": "90m", "hours": "09:00-12:00" });
    assert_eq!(rig.run(order, "chat_id,n\n@a,1\n@a,2\n@a,3\n@a,4\n").await.counts.sent, 4);
    assert_eq!(
        rig.timeline("UTC"),
        ["03-27 09:00 1", "03-27 10:30 2", "03-28 09:00 3", "03-28 10:30 4"]
    );

    let rig = Rig::scripted(|_, before| before.is_empty().then(|| flood(120.0))?).await;
    rig.run(json!({ "hours": "22:00-08:01" }), "1\n").await;
    assert_eq!(rig.timeline("UTC"), ["03-27 22:00 hello"]);
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_reaches_each_person_at_nine_their_time() {
    let rig = Rig::new().await;
    let list = "chat_id,zone\n1,america/new york\n2,UTC+5:30\n3,Europe/London\n";
    let submitted = rig
        .try_submit(submission(json!({ "at": "09:00", "zone": "{{ zone }}" }), list))
        .await
        .unwrap();
    assert!((submitted.survey.unwrap().estimated_seconds - 18.5 * HOUR).abs() < 1.0);
    rig.until_still(submitted.job.id).await;
    let calls: Vec<_> =
        rig.arrivals().iter().map(|it| format!("{} {}", it.chat, it.wall_time("UTC"))).collect();
    assert_eq!(calls, ["3 03-27 09:00", "1 03-27 13:00", "2 03-28 03:30"]);

    // Nine has passed in the first zones of the world, and is still to come in New York.
    let rig = Rig::new().await;
    let id = rig
        .submit(
            json!({ "cron": "0 9 * * *", "zone": "{{ zone }}" }),
            "chat_id,zone\n1,America/New_York\n2,Asia/Tokyo\n",
        )
        .await;
    wait(2.0 * DAY - HOUR).await;
    rig.outbox.cancel(id).await.unwrap();
    assert_eq!(ended(&rig.outbox.show(id + 1).await.unwrap()), [1, 0, 0, 0, 0]);
    wait(DAY).await;
    let calls: Vec<_> =
        rig.arrivals().iter().map(|it| format!("{} {}", it.chat, it.wall_time("UTC"))).collect();
    assert_eq!(calls, ["1 03-27 13:00", "2 03-28 00:00", "1 03-28 13:00", "2 03-29 00:00"]);
}

#[tokio::test(start_paused = true)]
async fn a_time_that_is_wrong_or_could_be_read_in_two_ways_is_refused_with_its_row() {
    let rig = Rig::new().await;
    let survey = async |when: &str, more: Value| {
        let mut order = json!({ "at": "{{ when }}", "zone": BERLIN });
        order.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let survey =
            rig.outbox.survey(submission(order, &format!("chat_id;when\n1;{when}\n"))).await;
        survey.map_or_else(|error| error.to_string(), |survey| survey.starts_at)
    };
    for when in ["25/04/2027 9:00", "4/25/27 9:00 AM", "25 Apr 2027, 09:00", "2027-04-25T07:00Z"] {
        assert_eq!(survey(when, json!({})).await, "2027-04-25T07:00:00Z");
    }
    assert_eq!(
        survey("05.04.2027 9:00", json!({ "date_order": "mdy" })).await,
        "2027-05-04T07:00:00Z"
    );
    for (when, more, cause) in [
        ("05/04/2027 9:00", json!({}), "--date-order"),
        ("2027-04-25", json!({}), "has no time of day"),
        ("", json!({}), "it has no time"),
        ("2027-03-01 9:00", json!({}), "is past"),
        ("2027-03-28 2:30", json!({}), "skip or repeat"),
    ] {
        let refusal = survey(when, more).await;
        assert!(refusal.starts_with("row 2: ") && refusal.contains(cause), "{refusal}");
    }
    assert!(survey("9:00", json!({ "at": "{{ wen }}" })).await.contains("no column `wen`"));
    assert!(survey("9:00", json!({ "step": "2m" })).await.contains("no step"));
}

#[tokio::test(start_paused = true)]
async fn a_job_gets_a_new_time_whole_and_the_rest_of_a_step_goes_on_from_it() {
    let mut rig = Rig::new().await;
    let large =
        rig.submit(json!({ "at": "2027-03-27 10:00", "zone": BERLIN }), &chats(4_100)).await;
    let moved = rig.correct(large, json!({ "at": "2027-04-20 10:00" })).await.unwrap();
    assert_eq!((moved.state, &*moved.starts_at), (JobState::Scheduled, "2027-04-20T08:00:00Z"));
    let same_day = rig.correct(large, json!({ "at": "07:00", "zone": "UTC" })).await.unwrap();
    assert_eq!(same_day.starts_at, "2027-04-20T07:00:00Z");
    assert!(rig.recipients(large, &[]).await.iter().all(|it| it.at == same_day.starts_at));

    let posts = rig
        .submit(json!({ "text": "{{ n }}", "step": "1h" }), "chat_id,n\n@a,1\n@a,2\n@a,3\n@a,4\n")
        .await;
    wait(1.5 * HOUR).await;
    rig.correct(posts, json!({ "at": "15:00" })).await.unwrap();
    rig.crash(1.0).await;
    assert_eq!(ended(&rig.until_still(posts).await), [4, 0, 0, 0, 0]);
    assert!(matches!(rig.correct(posts, json!({ "at": "23:00" })).await, Err(Error::Conflict(_))));

    let at_night = rig.submit(json!({ "text": "5", "hours": "03:00-04:00" }), "1\n").await;
    wait(rig.seconds_to("2027-03-27T20:00:00Z") - rig.now()).await;
    rig.correct(at_night, json!({ "hours": "none" })).await.unwrap();
    rig.until_still(at_night).await;
    let expected =
        ["03-27 08:00 1", "03-27 09:00 2", "03-27 15:00 3", "03-27 16:00 4", "03-27 20:00 5"];
    assert_eq!(rig.timeline("UTC"), expected);
}

#[tokio::test(start_paused = true)]
async fn a_schedule_gets_new_media_a_new_pattern_and_new_lists() {
    let mut rig = Rig::new().await;
    let id = rig
        .submit(json!({ "cron": "0 9 * * *", "text": "{{ name }}" }), "chat_id,name\n1,a\n")
        .await;
    let attach = async |rig: &Rig, correction: Value, list: Option<&str>, photo: Option<&str>| {
        let (correction, mut attachments): (Correction, _) =
            (serde_json::from_value(correction).unwrap(), Attachments::default());
        attachments.list = list.map(|list| file(list.as_bytes()));
        attachments.files.extend(photo.map(|it| ("a.jpg".to_owned(), file(it.as_bytes()))));
        rig.outbox.correct_with(id, correction, attachments).await
    };
    let photo = json!({ "media": [{ "kind": "photo", "source": "a.jpg" }] });
    assert!(
        attach(&rig, photo.clone(), None, None)
            .await
            .unwrap_err()
            .to_string()
            .contains("there is no file `a.jpg`")
    );
    assert!(
        attach(&rig, json!({}), Some("chat_id\n2\n"), None)
            .await
            .unwrap_err()
            .to_string()
            .contains("no column `name`")
    );
    wait(DAY).await;
    let changed =
        attach(&rig, photo.clone(), Some("name,chat_id\nb,2\nc,3\n"), Some("first")).await;
    assert_eq!(changed.unwrap().counts.recipients, 2);
    wait(DAY).await;
    attach(&rig, photo, None, Some("second")).await.unwrap();
    attach(
        &rig,
        json!({ "cron": "30 10 * * *", "where": "name != 'e'" }),
        Some("chat_id,name\n4,d\n5,e\n"),
        None,
    )
    .await
    .unwrap();
    rig.crash(1.0).await;
    wait(DAY).await;

    assert_eq!(
        rig.timeline("UTC"),
        ["03-27 09:00 a", "03-28 09:00 b", "03-28 09:00 c", "03-29 10:30 d"]
    );
    assert_eq!(
        Vec::from_iter(rig.arrivals().into_iter().flat_map(|it| it.files)),
        ["first", "second"]
    );
    assert_eq!(rig.recipients(id, &[]).await[0].chat_id, "4");
    assert_eq!(rig.outbox.list(JobId::MAX, false, 99).await.unwrap().len(), 4);
    let cancelled = rig.outbox.cancel(id).await.unwrap();
    assert_eq!((ended(&cancelled), cancelled.finished_at.is_some()), ([0, 0, 0, 0, 1], true));
}

const IN_ZONES: &str = "chat_id,zone\n1,Asia/Tokyo\n2,UTC\n3,America/New_York\n";

#[tokio::test(start_paused = true)]
async fn later_zones_still_get_a_job_whose_first_recipient_was_dropped_or_left_out() {
    let rig = Rig::new().await;
    let order = json!({ "at": "2027-03-29 09:00", "zone": "{{ zone }}", "text": "{{ chat_id }}" });
    let id = rig.submit(order, IN_ZONES).await;
    rig.outbox.drop_post(id, 1).await.unwrap();
    let bot = AudienceId::new("telegram", "1");
    let opted_out = file(b"chat_id,status\n2,opted_out\n");
    rig.outbox.import_audience(&bot, opted_out, Default::default()).await.unwrap();
    assert_eq!(ended(&rig.until_still(id).await), [1, 0, 0, 0, 2]);

    rig.outbox.set_opted_out(&bot, "2", false).await.unwrap();
    rig.move_post(id, 2, "2027-03-30 12:00").await.unwrap();
    assert_eq!(rig.until_still(id).await.left_out, 0);
    assert_eq!(rig.timeline("UTC"), ["03-29 13:00 3", "03-30 12:00 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_across_zones_keeps_its_day_under_a_new_time_and_its_time_under_a_new_zone() {
    let rig = Rig::new().await;
    let order = json!({ "at": "2027-03-29 09:00", "zone": "{{ zone }}", "text": "{{ chat_id }}" });
    let id = rig.submit(order, IN_ZONES).await;
    rig.correct(id, json!({ "at": "10:00" })).await.unwrap();
    wait(rig.seconds_to("2027-03-29T05:00:00Z")).await;
    rig.correct(id, json!({ "zone": "UTC-8" })).await.unwrap();
    rig.until_still(id).await;
    assert_eq!(rig.timeline("UTC"), ["03-29 01:00 1", "03-29 18:00 2", "03-29 18:00 3"]);
}

#[tokio::test(start_paused = true)]
async fn a_corrected_schedule_across_zones_neither_skips_a_day_nor_goes_twice_in_one() {
    let rig = Rig::new().await;
    let order = json!({ "cron": "0 9 * * *", "zone": "UTC-8", "text": "first" });
    let id = rig.submit(order, "chat_id,zone\n1,UTC-8\n").await;
    rig.correct(id, json!({ "zone": "{{ zone }}" })).await.unwrap();
    wait(60.0).await;
    let later = json!({ "cron": "0 23 * * *", "text": "second", "from_next_run": true });
    rig.correct(id, later).await.unwrap();
    wait(2.0 * DAY).await;
    assert_eq!(rig.timeline("Etc/GMT+8"), ["03-27 09:00 first", "03-28 23:00 second"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_time_keeps_a_plans_albums_and_holds_for_a_call_that_was_in_flight() {
    let rig = Rig::new().await;
    let media = json!([{ "kind": "photo", "source": "https://a.example/{{ n }}" }]);
    let id = rig
        .submit(
            json!({ "at": "{{ when }}", "media": media }),
            "chat_id,when,n\n7,12:00,1\n7,12:00,2\n",
        )
        .await;
    rig.correct(id, json!({ "zone": BERLIN })).await.unwrap();
    rig.until_still(id).await;
    let calls: Vec<_> = rig
        .arrivals()
        .iter()
        .map(|it| format!("{} {}", it.wall_time(BERLIN), it.method()))
        .collect();
    assert_eq!(calls, ["03-27 12:00 sendMediaGroup"]);

    let rig = Rig::scripted(|_, before| before.is_empty().then(|| flood(1.0))?).await;
    let id = rig.submit(json!({}), "7\n").await;
    wait(0.03).await;
    rig.correct(id, json!({ "at": "15:00" })).await.unwrap();
    rig.until_still(id).await;
    assert_eq!(
        (rig.arrivals().len(), rig.timeline("UTC")),
        (2, vec!["03-27 15:00 hello".to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_run_across_zones_that_is_made_late_goes_to_every_zone_within_its_hours() {
    let mut rig = Rig::new().await;
    let order = json!({ "cron": "0 9 * * 1", "zone": "{{ zone }}", "hours": "9-21", "text": "{{ chat_id }}" });
    let id = rig.submit(order, IN_ZONES).await;
    rig.crash(rig.seconds_to("2027-03-29T12:30:00Z")).await;
    wait(1.0).await;
    rig.until_still(id + 1).await;
    assert_eq!(rig.timeline("UTC"), ["03-29 12:30 2", "03-29 13:00 3", "03-30 00:00 1"]);
}
