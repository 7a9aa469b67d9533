//! A result is recorded only on the evidence of the platform's own answer.

use botpace_outbox::JobState;
use http::{Request, Response};
use serde_json::{Value, json};

use super::rig::*;

fn photo(url: &str) -> Value {
    json!({ "chat_id": 7, "photo": url })
}

fn dead_photo() -> Scripted {
    error(
        400,
        "Bad Request: failed to send message #2 with the error message \"WEBPAGE_CURL_FAILED\"",
    )
}

#[tokio::test(start_paused = true)]
async fn a_captive_portal_leaves_a_few_unknown_and_the_job_backs_off() {
    let portal = |it: &Arrival, _: &_| page(200, "<html>Log in</html>").filter(|_| it.at < 120.0);
    let rig = Rig::scripted(portal).await;
    let id = rig.submit(json!({}), &chats(500)).await;
    wait(100.0).await;
    let job = rig.outbox.show(id).await.unwrap();
    assert_eq!(job.counts.sent, 0);
    assert!(job.trouble.unwrap().contains("does not confirm it: 200 <html>"));

    let job = rig.until_still(id).await;
    let swallowed = rig.arrivals().iter().filter(|it| it.at < 120.0).count() as u64;
    assert!(swallowed < 60, "{swallowed}");
    assert_eq!((ended(&job), rig.most_copies()), ([500 - swallowed, 0, swallowed, 0, 0], 1));
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_nobody_recognises_is_unknown_and_is_not_repeated() {
    let answers =
        [(303, ""), (307, "{}"), (200, ""), (204, ""), (200, "{}"), (200, r#"{"ok":true,"res"#)];
    for (status, body) in answers {
        let rig = Rig::scripted(move |_, _| page(status, body)).await;
        let job = rig.queue("sendMessage", json!({ "chat_id": 7, "text": "a" }), |_| {}).await.job;
        wait(30.0).await;
        let job = rig.until_still(job).await;
        assert_eq!((ended(&job), rig.arrivals().len()), ([0, 0, 1, 0, 0], 1), "{status} {body}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_album_with_a_dead_url_fails_and_pauses_its_job() {
    let rig = Rig::scripted(|_, _| dead_photo()).await;
    let media = ["https://a.test/1.jpg", "https://a.test/dead.jpg"]
        .map(|url| json!({ "kind": "photo", "source": url }));
    let job = rig.run(json!({ "media": media }), &chats(200)).await;
    assert_eq!((job.state, job.counts.sent, job.counts.unknown), (JobState::Paused, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn queued_photos_whose_album_fails_go_again_singly() {
    let rig = Rig::scripted(|it, _| match it.method() {
        _ if it.at < 5.0 => unreachable(),
        "sendMediaGroup" => dead_photo(),
        _ => error(400, "wrong HTTP URL specified").filter(|_| it.get("photo") == "dead"),
    })
    .await;
    for url in ["a", "b", "dead", "c", "d"] {
        rig.queue("sendPhoto", photo(url), |it| it.albums = true).await;
    }
    assert_eq!(ended(&rig.until_still(1).await), [4, 1, 0, 0, 0]);
    assert_eq!(
        Vec::from_iter(rig.accepted().iter().map(|it| it.get("photo"))),
        ["a", "b", "c", "d"]
    );
    assert!(rig.arrivals().iter().any(|it| it.method() == "sendMediaGroup"));
}

#[tokio::test(start_paused = true)]
async fn queued_photos_reach_a_chat_that_refuses_their_albums_video() {
    let rig = Rig::scripted(|it, _| match it.method() {
        _ if it.at < 5.0 => unreachable(),
        "sendPhoto" => None,
        _ => error(400, "Bad Request: CHAT_SEND_VIDEOS_FORBIDDEN"),
    })
    .await;
    for kind in ["photo", "photo", "video", "photo"] {
        let call = json!({ "chat_id": 7, kind: "file" });
        let method = if kind == "photo" { "sendPhoto" } else { "sendVideo" };
        rig.queue(method, call, |it| it.albums = true).await;
    }
    assert_eq!(ended(&rig.until_still(1).await), [3, 1, 0, 0, 0]);
    assert!(rig.arrivals().iter().any(|it| it.method() == "sendMediaGroup"));
}

#[tokio::test(start_paused = true)]
async fn a_webhook_is_judged_by_its_own_platforms_words() {
    let (sent, failed, unknown) = ([1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0]);
    let (pachca, slack) = ("/webhooks/01HOOK", "/services/T1/B1/hook-token");
    let discord = |end| format!("/api/v10/webhooks/5/hook-token{end}");
    for (platform, path, status, body, expected) in [
        ("pachca", pachca, 200, "OK", sent),
        ("pachca", pachca, 200, "empty_message", failed),
        ("pachca", pachca, 200, "syntax_error", failed),
        ("pachca", pachca, 200, "", unknown),
        ("slack", slack, 200, "ok", sent),
        ("slack", slack, 200, "<html>ok</html>", unknown),
        ("discord", &discord(""), 204, "", sent),
        ("discord", &discord("?wait=true"), 204, "", unknown),
        ("discord", &discord("/slack"), 200, "ok", sent),
        ("discord", &discord("/slack"), 200, "", unknown),
        ("discord", &discord("/github"), 204, "", sent),
    ] {
        let rig = Rig::scripted(move |_, _| page(status, body)).await;
        let request = Request::post(path).header("content-type", "application/json");
        let request = request.body(json!({ "text": "a" }).to_string().into()).unwrap();
        let job = rig.enqueue(platform, request, |_| {}).await.unwrap().job;
        let result = (ended(&rig.until_still(job).await), rig.arrivals().len());
        assert_eq!(result, (expected, 1), "{path} answered {status} {body}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_fails_midway_is_unknown() {
    let rig = Rig::scripted(|_, _| dead_photo()).await;
    let batch = json!({ "chat_id": 7, "from_chat_id": 8, "message_ids": [1, 2, 3] });
    let job = rig.queue("forwardMessages", batch, |_| {}).await.job;
    assert_eq!((ended(&rig.until_still(job).await), rig.arrivals().len()), ([0, 0, 1, 0, 0], 1));
}

#[tokio::test(start_paused = true)]
async fn a_token_without_the_scope_pauses_its_job() {
    let refusal = json!({ "error": "insufficient_scope", "error_description": "Missing scope" });
    let rig = Rig::scripted(move |it, _| {
        answer(403, refusal.clone()).filter(|_| it.authorization == "Bearer narrow")
    })
    .await;
    let job = rig.run(json!({ "platform": "pachca", "token": "narrow" }), &chats(100)).await;
    assert_eq!((job.state, job.counts.pending), (JobState::Paused, 100));
    rig.outbox.replace_token(job.id, "wide").await.unwrap();
    assert_eq!(ended(&rig.until_still(job.id).await), [100, 0, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_discord_webhook_is_acknowledged_as_discord_answers_that_very_call() {
    let rig = Rig::new().await;
    for (query, status, has_message) in
        [("", 204, false), ("?wait=false", 204, false), ("?wait=true", 200, true)]
    {
        let request = Request::post(format!("/api/v10/webhooks/5/hook-token{query}"));
        let request = request.header("content-type", "application/json");
        let body = json!({ "content": "a" }).to_string().into();
        let queued = rig.enqueue("discord", request.body(body).unwrap(), |_| {}).await.unwrap();
        let response = queued.response;
        assert_eq!(
            (response.status().as_u16(), !response.body().is_empty()),
            (status, has_message)
        );
    }
    assert_eq!(ended(&rig.until_still(1).await), [3, 0, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn calls_behind_a_freeze_go_when_it_is_lifted() {
    let rig = Rig::scripted(|_, earlier| flood(7_200.0).filter(|_| earlier.is_empty())).await;
    for text in ["a", "b", "c"] {
        rig.queue("sendMessage", json!({ "chat_id": 7, "text": text }), |_| {}).await;
    }
    wait(100.0).await;
    assert!(rig.texts().is_empty());
    rig.pacer.lift(Vec::from_iter(rig.pacer.freezes().into_iter().map(|it| it.scope))).await;
    wait(10.0).await;
    assert_eq!(rig.texts(), ["a", "b", "c"]);
}

#[tokio::test(start_paused = true)]
async fn a_lift_reaches_a_job_while_another_of_the_bot_stays_frozen() {
    let rig = Rig::new().await;
    let channels: String = (1..=60).map(|channel| format!("C{channel}\n")).collect();
    let order = json!({ "platform": "slack", "token": "xoxb-1" });
    let first = rig.run(order.clone(), &channels).await.id;
    let second = rig.run(order, &channels).await.id;
    rig.rescript(|_, _| {
        let response = Response::builder().status(429).header("retry-after", 500);
        Some(Ok(response.body("".into()).unwrap()))
    });
    rig.outbox.delete_sent(first).await.unwrap();
    wait(30.0).await;
    let deletes = Vec::from_iter(rig.pacer.freezes().into_iter().map(|it| it.scope));
    let correction = serde_json::from_value(json!({ "text": "sorry" })).unwrap();
    rig.outbox.edit_sent(second, correction).await.unwrap();
    wait(30.0).await;

    rig.rescript(|_, _| None);
    let frozen = rig.pacer.freezes().into_iter().map(|it| it.scope);
    rig.pacer.lift(Vec::from_iter(frozen.filter(|it| !deletes.contains(it)))).await;
    wait(30.0).await;
    let methods = Vec::from_iter(rig.accepted()[120..].iter().map(|it| it.method().to_owned()));
    assert!(methods.len() > 15 && methods.iter().all(|it| it == "chat.update"), "{methods:?}");
}

#[tokio::test(start_paused = true)]
async fn an_echoed_token_is_kept_in_no_spelling() {
    let spellings = [
        "Cannot POST /bot1:s3cret/sendMessage",
        "Cannot POST /bot1%3As3cret/sendMessage",
        "Cannot POST /BOT1:S3CRET/SENDMESSAGE",
        "<p>&#47;bot1&#58;&#115;3cret</p>",
        r#"{"ok":false,"description":"no \/bot1:\u00733cret\/"}"#,
        r#"{"ok":true,"result":{"message_id":"1:s3cret"}}"#,
    ];
    for (spelling, status) in spellings.into_iter().zip([404, 400, 502, 200, 400, 200]) {
        let rig = Rig::scripted(move |_, _| page(status, spelling)).await;
        let job = rig.run(json!({}), "1\n").await;
        let recipients = rig.recipients(job.id, &[]).await;
        let shown = format!("{job:?} {recipients:?}");
        assert!(shown.contains("[redacted]"), "{shown}");
        assert!(!(shown + &rig.on_disk()).to_lowercase().contains("3cret"), "{spelling}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_text_of_a_lost_call_includes_its_embeds_and_attachments() {
    let rig = Rig::scripted(|_, _| page(400, "no")).await;
    let parts = json!([{ "title": "Disk full" }]);
    for (platform, path, body) in [
        ("slack", "/services/T1/B1/hook-token", json!({ "text": "", "attachments": parts })),
        ("discord", "/api/webhooks/5/hook-token", json!({ "content": "Alert", "embeds": parts })),
    ] {
        let request = Request::post(path).header("content-type", "application/json");
        let request = request.body(body.to_string().into()).unwrap();
        let job = rig.enqueue(platform, request, |_| {}).await.unwrap().job;
        rig.until_still(job).await;
        let lost = rig.outbox.recipients_with_text(job, &[], 0, 1).await.unwrap().remove(0);
        assert!(lost.text.as_ref().unwrap().contains("Disk full"), "{lost:?}");
    }
}
