use std::time::Duration;

use botpace_outbox::{Correction, Error, JobState, OutboxCaps, Repeat, State};
use serde_json::json;

use super::rig::*;

fn saying(text: &str) -> Correction {
    serde_json::from_value(json!({ "text": text })).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_wrong_price_is_paused_corrected_and_mended_in_the_sent_copies() {
    let rig = Rig::new().await;
    let rows: String = (1..=600).map(|chat| format!("{chat},N{chat}\n")).collect();
    let id = rig.submit(json!({ "text": "Only 9" }), &format!("id,name\n{rows}")).await;
    wait(10.0).await;
    rig.outbox.pause(id).await.unwrap();
    wait(60.0).await;
    let wrong = rig.arrivals();
    assert!(wrong.last().unwrap().at < 10.03);

    let misspelt = rig.outbox.correct(id, saying("{{ nmae }}")).await.unwrap_err();
    assert_eq!(misspelt.to_string(), "there is no column `nmae`; did you mean `name`?");
    let corrected = rig.outbox.correct(id, saying("{{ name }}, only 99")).await.unwrap();
    assert_eq!(corrected.state, JobState::Paused);
    let edit = rig.outbox.edit_sent(id, saying("{{ name }}, sorry: 99")).await.unwrap();
    rig.outbox.resume(id).await.unwrap();
    assert_eq!(ended(&rig.until_still(edit.id).await), [wrong.len() as u64, 0, 0, 0, 0]);
    assert_eq!(ended(&rig.until_still(id).await), [600, 0, 0, 0, 0]);
    for it in &rig.arrivals()[wrong.len()..] {
        let was_wrong = wrong.iter().any(|other| other.chat == it.chat);
        let (method, text) =
            if was_wrong { ("editMessageText", "sorry: 99") } else { ("sendMessage", "only 99") };
        assert!(
            it.accepted
                && it.method() == method
                && it.get("text") == format!("N{}, {text}", it.chat)
        );
    }

    let delete = rig.outbox.delete_sent(id).await.unwrap();
    assert_eq!(ended(&rig.until_still(delete.id).await), [600, 0, 0, 0, 0]);
    assert_eq!(rig.accepted().iter().filter(|it| it.method() == "deleteMessage").count(), 600);
}

#[tokio::test(start_paused = true)]
async fn no_old_text_leaves_after_a_correction_of_a_running_job() {
    let rig = Rig::new().await;
    let id = rig.submit(json!({ "text": "old" }), &chats(200)).await;
    wait(3.0).await;
    rig.outbox.correct(id, saying("new")).await.unwrap();
    assert_eq!((ended(&rig.until_still(id).await), rig.most_copies()), ([200, 0, 0, 0, 0], 1));
    assert!(rig.arrivals().iter().all(|it| it.get("text") == "new" || it.at < 3.03));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_job_ends_every_recipient_and_stays_ended() {
    let rig = Rig::new().await;
    let id = rig.submit(json!({}), &chats(9_000)).await;
    wait(2.0).await;
    rig.outbox.cancel(id).await.unwrap();
    let job = rig.until_still(id).await;
    let sent = rig.arrivals().len() as u64;
    assert_eq!((job.state, ended(&job)), (JobState::Cancelled, [sent, 0, 0, 0, 9_000 - sent]));
    assert!(sent <= 61);
    assert!(matches!(rig.outbox.resume(id).await, Err(Error::Conflict(_))));
    assert!(matches!(rig.outbox.retry(id, &[State::Failed]).await, Err(Error::Conflict(_))));
}

#[tokio::test(start_paused = true)]
async fn a_revoked_token_pauses_the_job_until_it_is_replaced() {
    let rig = Rig::scripted(|it, _| {
        error(401, "Unauthorized").filter(|_| it.at > 2.0 && it.line.contains(TOKEN))
    })
    .await;
    let submit = |token| {
        let mut submission = submission(json!({ "token": token }), &chats(200));
        submission.repeat = Repeat::ByContent(Duration::ZERO);
        rig.try_submit(submission)
    };
    let job = rig.until_still(submit(TOKEN).await.unwrap().job.id).await;
    assert_eq!(
        (job.state, job.trouble.unwrap()),
        (JobState::Paused, "the token was refused: 401 Unauthorized".into())
    );
    wait(600.0).await;
    assert!(rig.arrivals().len() - rig.accepted().len() <= 3);

    assert_eq!(submit("2:new").await.unwrap().job.id, job.id);
    assert_eq!(
        (ended(&rig.until_still(job.id).await), rig.accepted().len()),
        ([200, 0, 0, 0, 0], 200)
    );
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_fails_for_everyone_pauses_the_job_and_a_correction_reaches_all() {
    let broken = |it: &Arrival, _: &[Arrival]| {
        error(400, "Bad Request: can't parse entities").filter(|_| it.get("text") == "<i>a</i>")
    };
    let rig = Rig::scripted(broken).await;
    let job = rig.run(json!({ "text": "<i>a</i>", "parse_mode": "html" }), &chats(500)).await;
    assert!(job.state == JobState::Paused && job.trouble.unwrap().contains("can't parse entities"));
    assert!(rig.arrivals().len() <= 7);

    rig.outbox.correct(job.id, saying("<b>ok</b>")).await.unwrap();
    assert_eq!(
        (ended(&rig.until_still(job.id).await), rig.accepted().len()),
        ([500, 0, 0, 0, 0], 500)
    );
}

#[tokio::test(start_paused = true)]
async fn only_the_states_that_are_named_are_tried_again() {
    let rig = Rig::scripted(|it, _| match &*it.chat {
        "1" => error(403, "Forbidden"),
        "2" => error(502, "Bad Gateway"),
        _ => None,
    });
    let rig = rig.await;
    let job = rig.run(json!({}), &chats(3)).await;
    assert_eq!(ended(&job), [1, 1, 1, 0, 0]);
    rig.rescript(|_, _| None);
    assert!(matches!(rig.outbox.retry(job.id, &[State::Sent]).await, Err(Error::Invalid(_))));
    for (state, after) in [(State::Failed, [2, 0, 1, 0, 0]), (State::Unknown, [3, 0, 0, 0, 0])] {
        rig.outbox.retry(job.id, &[state]).await.unwrap();
        assert_eq!(ended(&rig.until_still(job.id).await), after);
    }
    assert_eq!(rig.arrivals().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn finished_jobs_are_pruned_and_caps_refuse() {
    let (rig, mut caps) = (Rig::new().await, OutboxCaps::default());
    (caps.keep, caps.jobs) = (Duration::from_secs(3_600), 1);
    rig.outbox.set_caps(caps);
    let done = rig.run(json!({}), &chats(3)).await.id;
    let later = rig.submit(json!({ "at": "2028-01-01 09:00" }), &chats(3)).await;
    assert_eq!(
        rig.try_submit(submission(json!({}), "1\n")).await.unwrap_err(),
        Error::Full("jobs")
    );
    wait(3_500.0).await;
    assert!(rig.outbox.show(done).await.is_ok());
    wait(800.0).await;
    assert_eq!(rig.outbox.show(done).await.unwrap_err(), Error::NoSuchJob(done));
    assert_eq!(rig.recipients(later, &[]).await.len(), 3);

    (caps.jobs, caps.size) = (9, 500_000);
    rig.outbox.set_caps(caps);
    let large = rig.try_submit(submission(json!({}), &chats(20_000))).await;
    assert_eq!(large.unwrap_err(), Error::Full("outbox"));
    assert_eq!(
        ended(&rig.run(json!({}), &chats(2)).await),
        [2, 0, 0, 0, 0],
        "its room was given back"
    );
    assert_eq!(
        Vec::from_iter(rig.outbox.caps_reached()),
        [("audience", 0), ("jobs", 1), ("outbox", 1), ("queued_calls", 0), ("audience_backlog", 0)]
    );
}

#[tokio::test(start_paused = true)]
async fn copies_are_not_changed_by_another_bot_than_the_one_that_sent_them() {
    let rig = Rig::new().await;
    let id = rig.run(json!({}), &chats(3)).await.id;
    rig.outbox.replace_token(id, "222:other").await.unwrap();
    let refusal = rig.outbox.delete_sent(id).await.unwrap_err().to_string();
    assert!(refusal.contains("the bot 222 cannot change those"), "{refusal}");
    rig.outbox.replace_token(id, TOKEN).await.unwrap();
    let deletion = rig.outbox.delete_sent(id).await.unwrap().id;
    assert_eq!(ended(&rig.until_still(deletion).await), [3, 0, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_time_left_includes_a_pause_that_the_last_recipient_waits_for() {
    let rig = Rig::scripted(|it, _| flood(900.0).filter(|_| it.chat == "9" && it.at < 900.0)).await;
    let id = rig.submit(json!({}), &chats(40)).await;
    wait(60.0).await;
    let left = rig.outbox.show(id).await.unwrap().seconds_left.unwrap();
    rig.until_still(id).await;
    assert!((60.0 + left - rig.arrivals().last().unwrap().at).abs() < 2.0, "{left}");
}
