use std::time::Duration;

use botpace_core::Lane;
use botpace_outbox::{Error, Format, Repeat, State};
use botpace_tower::Options;
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_list_goes_once_each_within_the_limit_and_as_estimated() {
    let rig = Rig::new().await;
    let rows: String =
        (1..=900).chain(1..=50).map(|chat| format!("{chat};Name {chat}\n")).collect();
    let job =
        rig.run(json!({ "text": "Hello {{ Name }}" }), &format!("Chat ID;name\n{rows}")).await;
    assert_eq!((ended(&job), job.duplicates, rig.most_copies()), ([900, 0, 0, 0, 0], 50, 1));

    let arrivals = rig.arrivals();
    assert!(arrivals.iter().all(|it| it.get("text") == format!("Hello Name {}", it.chat)));
    assert!(arrivals.iter().all(|it| it.get("allow_paid_broadcast").is_empty()));
    assert_eq!(busiest(&arrivals, 1.0), 30);
    assert!((arrivals[899].at / job.estimated_seconds - 1.0).abs() < 0.05, "{job:?}");
    let ids: Vec<_> =
        rig.recipients(job.id, &[]).await.into_iter().flat_map(|it| it.message_ids).collect();
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), 900);
    assert!(!rig.on_disk().contains("s3cret") && rig.on_disk().contains("Name 900"));
}

#[tokio::test(start_paused = true)]
async fn replies_stay_fast_while_a_job_advances() {
    let rig = Rig::new().await;
    let id = rig.submit(json!({}), &chats(10_000)).await;
    let mut options = Options::default();
    options.lane = Lane::Reply;
    for user in 0..150 {
        let request = http::Request::get(format!(
            "/bot{TOKEN}/sendMessage?chat_id={}&text=hi",
            1_000_000 + user
        ));
        let (request, started) =
            (request.extension(options).body(String::new()).unwrap(), rig.now());
        rig.paces.0["telegram"].clone().oneshot(request).await.unwrap();
        assert!(rig.now() - started < 0.2);
        wait(0.2 - (rig.now() - started)).await;
    }
    let sent = rig.outbox.show(id).await.unwrap().counts.sent;
    assert!((700..=760).contains(&sent), "{sent}");
    assert_eq!(busiest(&rig.arrivals(), 1.0), 30);
}

#[tokio::test(start_paused = true)]
async fn those_who_blocked_the_bot_get_one_attempt_and_export_with_reasons() {
    let blocked = |it: &Arrival, _: &[Arrival]| match &it.chat[it.chat.len() - 1..] {
        "0" => error(403, "Forbidden: bot was blocked by the user"),
        _ if it.chat.len() == 1 => error(400, "Bad Request: chat not found"),
        _ => None,
    };
    let rig = Rig::scripted(blocked).await;
    let names = ["=cmd()", "+1 555", "a;@b", "-5", "Zoë"].into_iter().cycle();
    let rows: String =
        (1..=200).zip(names).map(|(chat, name)| format!("{chat},\"{name}\"\n")).collect();
    let job = rig.run(json!({}), &format!("id,name\n{rows}")).await;
    assert_eq!((ended(&job), rig.most_copies()), ([171, 29, 0, 0, 0], 1));

    let export = async |states: &[State], format| {
        let rows = rig.outbox.export(job.id, states, format).await.unwrap();
        String::from_utf8(rows.try_collect::<Vec<_>>().await.unwrap().concat()).unwrap()
    };
    let csv = export(&[State::Failed], Format::Csv).await;
    let lines: Vec<_> = csv.lines().collect();
    assert_eq!((lines[0], lines.len()), ("\u{feff}chat_id,state,message_id,reason,at,id,name", 30));
    assert!(lines[10].starts_with("10,failed,,403 Forbidden: bot was blocked by the user,2027-"));
    let names: Vec<_> = lines[1..6].iter().map(|line| line.rsplit(',').next().unwrap()).collect();
    assert_eq!(names, ["'=cmd()", "'+1 555", "a;'@b", "-5", "Zoë"]);
    let json: Value = export(&[], Format::Json).await.parse().unwrap();
    assert_eq!((&json[199]["row"]["name"], &json[198]["state"]), (&json!("Zoë"), &json!("sent")));

    rig.rescript(|_, _| None);
    let again = rig.run(json!({ "text": "{{ name }}" }), &csv).await;
    assert!(ended(&again) == [29, 0, 0, 0, 0] && rig.texts()[171..173] == ["=cmd()", "+1 555"]);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_submission_makes_no_second_job() {
    let rig = Rig::new().await;
    let submit = |repeat: &Repeat, text: &str| {
        let mut submission = submission(json!({ "text": text }), "1\n2\n2\n3\n");
        submission.repeat = repeat.clone();
        rig.try_submit(submission)
    };
    let key = Repeat::ByKey("promo".to_owned());
    // The first caller gives up before it has its answer.
    assert!(futures_util::poll!(Box::pin(submit(&key, "a"))).is_pending());
    let (second, third) = tokio::join!(submit(&key, "a"), submit(&key, "a"));
    assert_eq!((second.unwrap().job.id, third.unwrap().job.id), (1, 1));
    assert_eq!(submit(&key, "b").await.unwrap_err(), Error::KeyReused);
    rig.until_still(1).await;
    assert_eq!((rig.arrivals().len(), rig.most_copies()), (3, 1));

    let same = Repeat::ByContent(Duration::from_secs(60));
    for (after, id) in [(0.0, 2), (30.0, 2), (60.0, 3)] {
        wait(after).await;
        assert_eq!(submit(&same, "a").await.unwrap().job.id, id);
    }
}

#[tokio::test(start_paused = true)]
async fn a_migrated_group_is_followed_unless_the_list_has_it_twice() {
    let rig = Rig::scripted(|it, _| {
        let moved = json!({ "parameters": { "migrate_to_chat_id": format!("-10000000000{}", &it.chat[1..]) } });
        answer(400, moved).filter(|_| it.chat.len() == 3)
    });
    let rig = rig.await;
    let job = rig.run(json!({}), "-11\n-22\n-1000000000022\n").await;
    assert_eq!((ended(&job), rig.most_copies()), ([2, 1, 0, 0, 0], 1));
    assert_eq!(rig.recipients(job.id, &[State::Sent]).await[0].chat_id, "-1000000000011");

    let queued = rig.queue("sendMessage", json!({ "chat_id": -33, "text": "x" }), |_| {}).await;
    assert_eq!(ended(&rig.until_still(queued.job).await), [1, 0, 0, 0, 0]);
    assert_eq!(rig.accepted()[2].chat, "-1000000000033");
}

#[tokio::test(start_paused = true)]
async fn pachca_and_reasonspace_are_sent_to_in_their_own_words_and_limits() {
    let rig = Rig::new().await;
    let rows: String = (1..=100).map(|chat| format!("{chat},*{chat}*\n")).collect();
    let order = json!({ "platform": "pachca", "token": "abc", "text": "**Hi** {{ name }}", "fields": { "link_preview": true } });
    let job = rig.run(order, &format!("id,name\nuser:7,x\n{rows}")).await;
    let arrivals = rig.arrivals();
    assert_eq!((ended(&job), busiest(&arrivals, 5.0)), ([101, 0, 0, 0, 0], 30));
    assert!((arrivals[100].at - job.estimated_seconds).abs() < 1.0);
    let message = json!({ "entity_type": "discussion", "entity_id": 1, "content": "**Hi** ∗1∗", "link_preview": true });
    let first = arrivals.iter().find(|it| it.chat == "1").unwrap();
    assert_eq!(
        (first.get("message").parse::<Value>().unwrap(), &*first.authorization),
        (message, "Bearer abc")
    );
    assert!(arrivals.iter().any(|it| it.chat == "user:7"));

    let channels: String = (1..=130).map(|channel| format!("s1/c{channel}\n")).collect();
    let job = rig
        .run(json!({ "platform": "reasonspace", "token": "bot_1" }), &format!("id\nu1\n{channels}"))
        .await;
    let (direct, in_space): (Vec<_>, Vec<_>) =
        rig.arrivals().split_off(101).into_iter().partition(|it| it.chat == "u1");
    assert_eq!((ended(&job), busiest(&in_space, 60.0)), ([131, 0, 0, 0, 0], 60));
    assert_eq!(
        (&*direct[0].line, &*direct[0].authorization),
        ("POST /api/bot/dm/u1/messages", "Bot bot_1")
    );
    assert!((in_space[129].at - in_space[0].at - job.estimated_seconds).abs() < 2.0);
}
