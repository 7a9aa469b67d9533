//! Bots that edit one message over and over.

use botpace_tower::Pacer;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::rig::{Arrival, Heard, Rig, Scripted, accept, all, answer, busiest, flood, seconds};

fn body(chat: i64, text: impl Into<Value>) -> Value {
    json!({ "chat_id": chat, "message_id": 5, "text": text.into() })
}

fn edit(rig: &Rig, chat: i64, text: impl Into<Value>) -> JoinHandle<Heard> {
    rig.call("editMessageText", body(chat, text))
}

fn streamed(rig: &Rig, body: Value) -> JoinHandle<Heard> {
    rig.call_with("editMessageText", body, |options| options.stream = true)
}

fn keyboard(rig: &Rig) -> JoinHandle<Heard> {
    rig.call("editMessageReplyMarkup", json!({ "chat_id": 7, "message_id": 5, "reply_markup": {} }))
}

fn echo(arrival: &Arrival) -> Scripted {
    answer(200, json!({ "ok": true, "result": { "text": arrival.body["text"] } }))
}

#[tokio::test(start_paused = true)]
async fn of_200_overlapping_edits_with_a_wait_midway_each_is_answered_and_the_last_lands() {
    let rig = Rig::scripted(
        |arrival, earlier| if earlier.len() == 9 { flood(30) } else { echo(arrival) },
    );
    let mut calls = Vec::new();
    for n in 0..200 {
        calls.push(edit(&rig, 7, n));
        sleep(seconds(0.1)).await;
    }
    let (heard, texts) = (all(calls).await, rig.texts());
    for (n, heard) in heard.iter().enumerate() {
        let result = &heard.body["result"]["text"];
        assert!(heard.status == 200 && result.as_u64() >= Some(n as u64) && texts.contains(result));
        assert_eq!(heard.header("botpace-outcome") == "merged", *result != n);
    }
    assert_eq!((texts.len(), texts.last()), (11, Some(&json!(199))));
    assert!(rig.times()[10] - rig.times()[9] >= 30.0);
}

#[tokio::test(start_paused = true)]
async fn a_merged_edit_keeps_the_older_place_and_its_caller_may_leave() {
    let rig = Rig::new();
    let earlier = [rig.text(7, "first"), edit(&rig, 7, "old"), rig.text(7, "last")];
    let newer = edit(&rig, 7, "new");
    sleep(seconds(0.1)).await;
    newer.abort();
    assert!(all(earlier).await.iter().all(|heard| heard.status == 200));
    assert_eq!(rig.texts(), ["first", "new", "last"]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_does_not_jump_over_one_of_another_kind_or_merge_with_another_messages() {
    let rig = Rig::new();
    let other = json!({ "chat_id": 7, "message_id": 6, "text": "other" });
    let calls = [
        rig.text(7, "first"),
        edit(&rig, 7, "old"),
        keyboard(&rig),
        rig.call("editMessageText", other),
        edit(&rig, 7, "new"),
    ];
    all(calls).await;
    assert_eq!(rig.texts(), [json!("first"), Value::Null, json!("other"), json!("new")]);
}

#[tokio::test(start_paused = true)]
async fn of_fifty_identical_edits_one_goes_and_a_change_of_keyboard_is_not_dropped() {
    let rig = Rig::new();
    let mut heard = all((0..25).map(|_| edit(&rig, 7, "same"))).await;
    for _ in 0..25 {
        heard.push(edit(&rig, 7, "same").await.unwrap());
    }
    assert_eq!((heard[0].status, rig.times().len()), (200, 1));
    for heard in &heard[1..] {
        let description = heard.body["description"].as_str().unwrap();
        assert!(heard.status == 400 && heard.at < 0.1);
        assert!(description.starts_with("Bad Request: message is not modified: specified new"));
    }

    let mut with_keyboard = body(7, "same");
    with_keyboard["reply_markup"] = json!({ "inline_keyboard": [] });
    assert!(rig.call("editMessageText", with_keyboard.clone()).await.unwrap().at < 1.1);
    keyboard(&rig).await.unwrap();
    rig.call("editMessageText", with_keyboard).await.unwrap();
    assert_eq!(rig.times().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn an_edit_whose_outcome_is_unknown_is_not_taken_for_applied() {
    let rig = Rig::scripted(
        |_, earlier| if earlier.len() == 1 { answer(502, json!({})) } else { accept() },
    );
    for text in ["a", "b", "a"] {
        edit(&rig, 7, text).await.unwrap();
    }
    assert_eq!(rig.texts(), ["a", "b", "a"]);
}

#[tokio::test(start_paused = true)]
async fn a_delete_cancels_the_waiting_edits_of_its_messages() {
    for (method, ids) in [
        ("deleteMessage", json!({ "message_id": "5" })),
        ("deleteMessages", json!({ "message_ids": [4, 5] })),
    ] {
        let (rig, mut delete) = (Rig::new(), ids);
        delete["chat_id"] = 7.into();
        let other =
            rig.call("editMessageText", json!({ "chat_id": 7, "message_id": 6, "text": "other" }));
        let heard =
            all([edit(&rig, 7, "a"), keyboard(&rig), rig.call(method, delete), other]).await;
        for heard in &heard[..2] {
            assert_eq!(heard.body["description"], "Bad Request: message to edit not found");
        }
        sleep(seconds(5.0)).await;
        assert_eq!(rig.texts(), [json!("other"), Value::Null]);
    }
}

#[tokio::test(start_paused = true)]
async fn ten_topics_typing_every_four_seconds_delay_nobody_and_stale_ones_are_dropped() {
    let rig = Rig::new();
    for round in 0..15 {
        let (started, next) = (rig.now(), sleep(seconds(4.0)));
        let typing = (0..10).map(|topic| {
            let body = json!({ "chat_id": -7, "message_thread_id": topic, "action": "typing", "offered": started });
            rig.call("sendChatAction", body)
        });
        let heard = all(typing.chain([rig.text(-7, round)])).await;
        assert!(
            heard.iter().all(|it| it.body["result"] == true && it.at < started + 0.1),
            "{heard:?}"
        );
        next.await;
    }
    sleep(seconds(60.0)).await;
    let typing: Vec<_> =
        rig.arrivals().into_iter().filter(|it| it.method == "sendChatAction").collect();
    assert!(typing.iter().all(|it| it.at - it.body["offered"].as_f64().unwrap() < 4.1));
    let times: Vec<_> = typing.iter().map(|arrival| arrival.at).collect();
    assert!(busiest(&times, 30.0) == 40 && times.len() < 100);
}

#[tokio::test(start_paused = true)]
async fn a_message_cancels_the_draft_that_would_follow_it() {
    let rig = Rig::new();
    let draft =
        |text| rig.call("sendMessageDraft", json!({ "chat_id": 7, "text": text, "takes": 1 }));
    all([draft("a"), draft("ab"), rig.text(7, "abc")]).await;
    sleep(seconds(5.0)).await;
    assert_eq!(rig.texts(), ["a", "abc"]);
}

#[tokio::test(start_paused = true)]
async fn a_bot_that_awaits_each_edit_is_never_slowed_and_its_text_keeps_moving() {
    for (chat, slot) in [(7, 1.0), (-7, 3.0)] {
        let rig = Rig::scripted(|arrival, _| echo(arrival));
        let mut last_edit = 0.0;
        for n in 0..900 {
            let next = sleep(seconds(0.1));
            last_edit = rig.now();
            let text = n.to_string();
            let heard = streamed(&rig, body(chat, &*text)).await.unwrap();
            assert!(heard.at - last_edit < 0.05 && heard.body["result"]["text"] == text);
            next.await;
        }
        sleep(seconds(10.0)).await;
        let times = rig.times();
        assert!(
            times.windows(2).all(|it| (slot..slot + 0.1).contains(&(it[1] - it[0]))),
            "{times:?}"
        );
        assert!(
            rig.texts().last().unwrap() == "899" && *times.last().unwrap() < last_edit + slot + 0.1
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_acknowledged_edit_outlasts_long_pauses_failures_and_a_shutdown() {
    let rig = Rig::scripted(|_, earlier| match earlier.len() {
        1 => flood(90),
        2..8 => answer(502, json!({})),
        _ => accept(),
    });
    for text in ["a", "b"] {
        assert_eq!(streamed(&rig, body(7, text)).await.unwrap().status, 200);
    }
    sleep(seconds(10.0)).await;
    let heard = streamed(&rig, body(7, "c")).await.unwrap();
    assert_eq!(
        (heard.header("botpace-outcome"), &heard.body["result"]["message_id"]),
        ("merged", &json!(5))
    );
    rig.pacer.close().await;
    assert_eq!(rig.texts(), ["a", "b", "c", "c", "c", "c", "c", "c", "c"]);
}

#[tokio::test(start_paused = true)]
async fn rejected_markup_is_resent_as_plain_text_only_by_choice_and_never_over_a_newer_text() {
    let script = |arrival: &Arrival, _: &[Arrival]| match arrival.body.get("parse_mode") {
        Some(_) => answer(400, json!({ "description": "Bad Request: can't parse entities: at 0" })),
        None => accept(),
    };
    let marked_up =
        json!({ "chat_id": 7, "message_id": 5, "text": "*b*", "parse_mode": "MarkdownV2" });
    for (overrides, newer, expected) in [
        ("", false, &["a", "*b*"][..]),
        ("resend_plain = true", false, &["a", "*b*", "b"]),
        ("resend_plain = true", true, &["a", "*b*", "b", "c"]),
    ] {
        let rig = Rig::build(Pacer::new(), overrides, script);
        all([streamed(&rig, body(7, "a")), streamed(&rig, marked_up.clone())]).await;
        sleep(seconds(1.02)).await;
        if newer {
            streamed(&rig, body(7, "c")).await.unwrap();
        }
        sleep(seconds(10.0)).await;
        assert_eq!(rig.texts(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_acknowledged_edit_that_keeps_failing_does_not_block_its_chat() {
    let rig = Rig::scripted(|arrival, _| {
        if arrival.method == "editMessageText" && arrival.at < 200.0 {
            answer(500, json!({}))
        } else {
            accept()
        }
    });
    streamed(&rig, body(7, "edit")).await.unwrap();
    assert!(rig.text(7, "first").await.unwrap().at < 8.0);
    sleep(seconds(100.0)).await;
    let started = rig.now();
    assert!(rig.text(7, "second").await.unwrap().at < started + 1.1);
    rig.pacer.close().await;
    assert!(rig.arrivals().pop().is_some_and(|it| it.accepted && it.body["text"] == "edit"));
}

#[tokio::test(start_paused = true)]
async fn changing_a_message_back_before_the_change_has_gone_is_a_success() {
    let rig = Rig::new();
    edit(&rig, 7, "a").await.unwrap();
    let heard = all([edit(&rig, 7, "b"), edit(&rig, 7, "a")]).await;
    assert!(heard.iter().all(|heard| heard.body["result"]["text"] == "a"));
    assert_eq!(rig.texts(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_is_the_same_under_both_names_of_its_chat() {
    let rig = Rig::scripted(|_, _| answer(200, json!({ "result": { "chat": { "id": -7 } } })));
    rig.text("@news", "hi").await.unwrap();
    for (chat, text) in [(json!(-7), "a"), (json!("@news"), "b"), (json!(-7), "a")] {
        rig.call("editMessageText", json!({ "chat_id": chat, "message_id": 5, "text": text }))
            .await
            .unwrap();
    }
    assert_eq!(rig.texts(), ["hi", "a", "b", "a"]);
}

#[tokio::test(start_paused = true)]
async fn an_older_text_never_lands_over_a_newer_one_from_a_higher_lane() {
    for stream in [true, false] {
        let rig = Rig::new();
        all([streamed(&rig, body(7, "a")), streamed(&rig, body(7, "partial"))]).await;
        let last = rig.call_with("editMessageText", body(7, "final"), |options| {
            (options.lane, options.stream) = (botpace_core::Lane::Reply, stream);
        });
        last.await.unwrap();
        sleep(seconds(10.0)).await;
        assert_eq!(rig.texts(), ["a", "final"]);
    }
}
