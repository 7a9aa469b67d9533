use std::time::Duration;

use botpace_outbox::{Error, JobState, OutboxCaps, Queueing, State};
use http::Request;
use serde_json::{Value, json};

use super::rig::*;

/// Queues these texts to one chat, and tells their job.
async fn alerts(rig: &Rig, texts: impl IntoIterator<Item = String>, set: fn(&mut Queueing)) -> i64 {
    let mut job = 0;
    for text in texts {
        job = rig.queue("sendMessage", json!({ "chat_id": -7, "text": text }), set).await.job;
    }
    job
}

fn numbers(count: u32) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

#[tokio::test(start_paused = true)]
async fn alerts_are_acknowledged_with_no_uplink_and_arrive_once_in_order() {
    let mut rig = Rig::scripted(|it, _| unreachable().filter(|_| it.at < 30.0)).await;
    let job = alerts(&rig, numbers(400), |_| {}).await;
    assert!(rig.now() < 1.0 && !rig.on_disk().contains("s3cret"));
    wait(10.01).await;
    rig.outbox.close().await;
    rig.crash(5.0).await;
    assert_eq!(
        (ended(&rig.until_still(job).await), rig.texts()),
        ([400, 0, 0, 0, 0], numbers(400))
    );
    let arrivals = rig.arrivals();
    assert!(arrivals[0].at < 36.0 && arrivals[399].at < 36.0 + 19.0 * 60.5 + 21.0);
    assert_eq!((busiest(&arrivals, 60.0), busiest(&arrivals, 1.0)), (20, 1));
}

#[tokio::test(start_paused = true)]
async fn none_is_sent_past_its_lifetime_and_a_broken_one_blocks_nothing() {
    let rig =
        Rig::scripted(|it, _| error(400, "can't parse entities").filter(|_| it.get("text") == "3"))
            .await;
    let job = alerts(&rig, numbers(500), |it| it.ttl = Some(Duration::from_secs(60))).await;
    assert_eq!(ended(&rig.until_still(job).await), [19, 1, 0, 480, 0]);
    assert!(rig.now() < 64.0 && rig.arrivals().iter().all(|it| it.at < 60.0));
    let expired = rig.recipients(job, &[State::Expired]).await;
    assert!(expired.iter().map(|it| it.number).eq(21..=500));
}

#[tokio::test(start_paused = true)]
async fn chats_with_a_backlog_do_not_delay_another() {
    let rig = Rig::new().await;
    for text in 0..22 {
        for group in 1..=40 {
            rig.queue("sendMessage", json!({ "chat_id": -group, "text": text }), |_| {}).await;
        }
    }
    wait(40.0).await;
    rig.queue("sendMessage", json!({ "chat_id": 7, "text": "urgent" }), |_| {}).await;
    wait(0.1).await;
    assert_eq!(rig.texts().last().unwrap(), "urgent");
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_joined_into_digests_within_the_length_and_a_broken_text_fails_alone() {
    let down = |it: &Arrival| unreachable().filter(|_| it.at < 5.0);
    let rig = Rig::scripted(move |it, _| {
        down(it).or(error(400, "bad").filter(|_| it.get("text").contains("<")))
    })
    .await;
    let texts: Vec<_> = (0..400).map(|number| format!("alert {number:>93}")).collect();
    let job = alerts(&rig, texts.clone(), |it| it.digests = true).await;
    assert_eq!(ended(&rig.until_still(job).await), [400, 0, 0, 0, 0]);
    assert_eq!((rig.texts().len(), rig.texts().join("\n\n")), (10, texts.join("\n\n")));

    rig.outbox.pause(job).await.unwrap();
    alerts(&rig, ["a", "<", "b"].map(String::from), |it| it.digests = true).await;
    let buttons = json!({ "chat_id": -7, "text": "c", "reply_markup": { "inline_keyboard": [] } });
    for _ in 0..2 {
        rig.queue("sendMessage", buttons.clone(), |it| it.digests = true).await;
    }
    rig.outbox.resume(job).await.unwrap();
    assert_eq!(ended(&rig.until_still(job).await), [404, 1, 0, 0, 0]);
    assert_eq!(rig.texts()[10..], ["a", "b", "c", "c"]);
}

#[tokio::test(start_paused = true)]
async fn queued_uploads_go_as_they_came_or_by_opt_in_as_albums() {
    for (albums, calls) in [(false, 23), (true, 4)] {
        let rig = Rig::scripted(|it, _| unreachable().filter(|_| it.at < 5.0)).await;
        let photo = |number: u8| vec![number; if number == 0 { 1_200_000 } else { 9 }];
        for number in 0..23 {
            let part = "--cut\r\nContent-Disposition: form-data; name";
            let extra = if number == 12 { "reply_markup" } else { "has_spoiler" };
            let head = format!(
                "{part}=\"{extra}\"\r\n\r\nTrue\r\n{part}=\"photo\"; filename=\"a.jpg\"\r\n\r\n"
            );
            let body = [head.as_bytes(), &photo(number), b"\r\n--cut--\r\n"].concat();
            let request =
                Request::post(format!("/bot{TOKEN}/sendPhoto?chat_id=7&caption={number}"));
            let request = request.header("content-type", "multipart/form-data; boundary=cut");
            rig.enqueue("telegram", request.body(body.into()).unwrap(), |it| it.albums = albums)
                .await
                .unwrap();
        }
        assert_eq!(
            (ended(&rig.until_still(1).await), rig.arrivals().len()),
            ([23, 0, 0, 0, 0], calls)
        );
        assert!(rig.arrivals().into_iter().flat_map(|it| it.files).eq((0..23).map(photo)));
        let item = json!({ "type": "photo", "media": "attach://file1", "caption": "1", "has_spoiler": true });
        assert_eq!(
            rig.arrivals()[0].get("media").parse::<Value>().is_ok_and(|it| it[1] == item),
            albums
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_revoked_token_keeps_the_backlog_for_its_replacement() {
    let rig =
        Rig::scripted(|it, _| error(401, "Unauthorized").filter(|_| it.line.contains(TOKEN))).await;
    let job = alerts(&rig, numbers(5), |_| {}).await;
    assert_eq!(rig.until_still(job).await.state, JobState::Paused);
    rig.outbox.replace_token(job, "1:new").await.unwrap();
    rig.until_still(job).await;
    assert_eq!(rig.texts(), numbers(5));

    let with_old_token = alerts(&rig, ["leaked".to_owned()], |_| {}).await;
    assert_eq!(rig.until_still(with_old_token).await.state, JobState::Paused);
    assert_eq!(rig.texts(), numbers(5));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_never_gets_through_holds_up_neither_other_chats_nor_its_own_for_good() {
    let rig = Rig::scripted(|it, _| match it.get("text") {
        "redirected" => answer(302, json!({})),
        "dropped" => error(502, "Bad Gateway"),
        _ => None,
    });
    let rig = rig.await;
    let send = |chat: u32, text| {
        rig.queue("sendMessage", json!({ "chat_id": chat, "text": text }), |it| {
            it.at_least_once = true;
        })
    };
    for (chat, text) in [(1, "redirected"), (2, "dropped"), (2, "behind")] {
        send(chat, text).await;
    }
    for chat in 3..63 {
        wait(5.0).await;
        send(chat, "other").await;
    }
    wait(20.0).await;
    assert!(rig.texts().len() == 61 && rig.texts().contains(&"behind".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn each_platform_gets_its_own_acknowledgement_and_a_key_stops_a_second_copy() {
    let rig = Rig::new().await;
    let queue = async |platform, path: &str, body: Value| {
        let request = Request::post(path).header("content-type", "application/json");
        let request = request.header("authorization", "Bot a").header("idempotency-key", path);
        rig.enqueue(platform, request.body(body.to_string().into()).unwrap(), |_| {}).await
    };
    let album = json!({ "chat_id": 5, "media": [{ "type": "photo" }, { "type": "photo" }] });
    for (platform, path, body, pointer, id) in [
        (
            "telegram",
            "/bot1:a/sendMessage",
            json!({ "chat_id": "@a", "text": "x" }),
            "/result/message_id",
            json!(0),
        ),
        ("telegram", "/bot1:a/sendMediaGroup", album, "/result/1/chat/id", json!(5)),
        (
            "pachca",
            "/api/shared/v1/messages",
            json!({ "message": { "entity_id": 5 } }),
            "/data/id",
            json!(0),
        ),
        ("reasonspace", "/api/bot/dm/u/messages", json!({ "content": "x" }), "/id", json!("0")),
    ] {
        let first = queue(platform, path, body.clone()).await.unwrap();
        let again = queue(platform, path, body).await.unwrap();
        assert_eq!((first.job, first.number), (again.job, again.number));
        assert_eq!(
            serde_json::from_slice::<Value>(first.response.body()).unwrap().pointer(pointer),
            Some(&id)
        );
    }
    let other = queue("reasonspace", "/api/bot/dm/u/messages", json!({ "content": "y" })).await;
    assert_eq!(other.unwrap_err(), Error::KeyReused);
    assert_eq!(queue("pachca", "/webhooks/hush", json!({})).await.unwrap().response.body(), "OK");
    wait(5.0).await;
    assert!(rig.accepted().len() == 5 && !rig.on_disk().contains("hush"));
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses() {
    let (rig, mut caps) = (Rig::scripted(|_, _| unreachable()).await, OutboxCaps::default());
    caps.queued = 3;
    rig.outbox.set_caps(caps);
    alerts(&rig, numbers(3), |_| {}).await;
    let request =
        Request::get(format!("/bot{TOKEN}/sendMessage?chat_id=9")).body(Default::default());
    let refusal = rig.enqueue("telegram", request.unwrap(), |_| {}).await;
    assert_eq!(refusal.unwrap_err(), Error::Full("queued_calls"));
}

#[tokio::test(start_paused = true)]
async fn digests_all_arrive_once_although_commits_seem_to_fail() {
    let rig = Rig::scripted(|it, _| unreachable().filter(|_| it.at < 5.0)).await;
    let texts: Vec<_> = (0..400).map(|number| format!("alert {number:>93}")).collect();
    let job = alerts(&rig, texts.clone(), |it| it.digests = true).await;
    rig.lose_commits_answers(120.0).await;
    assert_eq!(ended(&rig.until_still(job).await), [400, 0, 0, 0, 0]);
    assert_eq!(rig.texts().join("\n\n"), texts.join("\n\n"));
}
