//! A streamed answer that outgrows its message, or whose markup is half written.

use botpace_tower::{Options, Undelivered};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::fitting::{fit, paragraphs};
use super::rig::{Heard, Rig, answer, seconds};

fn stream_fit(options: &mut Options) {
    (options.stream, options.fit) = (true, true);
}

fn stream(options: &mut Options) {
    options.stream = true;
}

fn edit(text: &str) -> Value {
    json!({ "chat_id": 7, "message_id": 1, "text": text, "parse_mode": "HTML" })
}

/// Edits a new message ten times a second, with `step` more bytes of `whole` each time.
async fn stream_answer(
    rig: &Rig,
    whole: &str,
    step: usize,
    options: fn(&mut Options),
) -> Vec<Heard> {
    rig.call("sendMessage", json!({ "chat_id": 7, "text": "…", "message_thread_id": 5 }))
        .await
        .unwrap();
    let mut heard = Vec::new();
    for end in (step..whole.len()).step_by(step).chain([whole.len()]) {
        heard.push(rig.call_with("editMessageText", edit(&whole[..end]), options).await.unwrap());
        sleep(seconds(0.1)).await;
    }
    sleep(seconds(10.0)).await;
    heard
}

#[tokio::test(start_paused = true)]
async fn an_answer_of_9000_characters_goes_on_in_further_messages_of_its_topic() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let heard = stream_answer(&rig, &format!("<b>{}</b>", paragraphs(3)), 50, stream_fit).await;
    assert!(heard.iter().all(|it| it.status == 200 && it.body["result"]["message_id"] == 1));
    assert!(heard.windows(2).all(|pair| pair[1].at - pair[0].at < 0.2));
    assert_eq!(rig.shown("text").join("\n\n"), paragraphs(3));
    assert!(
        rig.messages()
            .iter()
            .all(|it| it["message_thread_id"] == 5 && it["entities"][0]["length"] == 3001)
    );
    assert!(
        rig.arrivals().iter().all(|it| it.accepted)
            && rig.times().windows(2).all(|it| it[1] - it[0] >= 1.0)
    );

    rig.call_with("editMessageText", edit("short"), stream_fit).await.unwrap();
    assert_eq!(rig.shown("text"), ["short"]);
}

#[tokio::test(start_paused = true)]
async fn without_fit_an_edit_that_is_too_long_gets_the_platforms_error() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let heard = stream_answer(&rig, &"a".repeat(9_000), 1_000, stream).await;
    assert!(heard[..4].iter().all(|it| it.status == 200));
    assert!(
        heard[4..].iter().all(|it| it.body["description"] == "Bad Request: message is too long")
    );
    assert_eq!(rig.shown("text"), ["a".repeat(4_000)]);
}

#[tokio::test(start_paused = true)]
async fn under_resend_plain_half_written_markup_keeps_the_text_moving() {
    // The second platform rejects even what botpace takes for good markup.
    for rejects_all_markup in [false, true] {
        let rig = Rig::imitating("telegram", "resend_plain = true", move |arrival, _| {
            let has_markup =
                arrival.body["parse_mode"].is_string() || arrival.body["entities"].is_array();
            let rejection =
                json!({ "ok": false, "description": "Bad Request: can't parse entities" });
            (rejects_all_markup && has_markup).then(|| answer(400, rejection))
        });
        let heard = stream_answer(&rig, &"<b>some bold words</b> ".repeat(150), 17, stream).await;
        let changes: Vec<_> =
            rig.arrivals().iter().filter(|it| it.accepted).map(|it| it.at).collect();
        let longest = if rejects_all_markup { 2.2 } else { 1.2 };
        assert!(changes.windows(2).all(|pair| pair[1] - pair[0] < longest), "{changes:?}");
        assert!(heard.iter().all(|it| it.status == 200));
        assert_eq!(rig.shown("text"), ["some bold words ".repeat(150).trim_end()]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_closes_to_the_same_text_is_no_error() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    rig.text(7, "…").await.unwrap();
    for text in ["<b>a", "<b>a</"] {
        sleep(seconds(2.0)).await;
        assert_eq!(
            rig.call_with("editMessageText", edit(text), stream_fit).await.unwrap().status,
            200
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_message_comes_after_the_rest_of_the_answer_and_a_delete_removes_all_of_that() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    rig.text(7, "…").await.unwrap();
    rig.call_with("editMessageText", edit(&paragraphs(3)), stream_fit).await.unwrap();
    rig.text(7, "done").await.unwrap();
    assert_eq!(rig.shown("text").join("\n\n"), format!("{}\n\ndone", paragraphs(3)));

    // The delete comes while a fourth and a fifth part are on their way.
    rig.call_with("editMessageText", edit(&paragraphs(5)), stream_fit).await.unwrap();
    sleep(seconds(1.5)).await;
    rig.call_with("deleteMessages", json!({ "chat_id": 7, "message_ids": [1] }), stream_fit)
        .await
        .unwrap();
    sleep(seconds(10.0)).await;
    assert_eq!(rig.shown("text"), ["done"]);
}

#[tokio::test(start_paused = true)]
async fn a_further_message_in_doubt_is_not_sent_again_and_one_that_was_deleted_is() {
    let rig = Rig::imitating("telegram", "", |_, earlier| {
        (earlier.len() == 2).then(|| Err(Undelivered::Unknown("no response came".into())))
    });
    let edit_to = async |text: &str| {
        rig.call_with("editMessageText", edit(text), stream_fit).await.unwrap();
        sleep(seconds(60.0)).await;
        rig.arrivals().iter().filter(|it| it.method == "sendMessage").count()
    };
    rig.text(7, "…").await.unwrap();
    assert_eq!([edit_to(&paragraphs(2)).await, edit_to(&paragraphs(2)).await], [2, 2]);
    assert_eq!(edit_to(&format!("{} more", paragraphs(2))).await, 3);

    rig.call("deleteMessage", json!({ "chat_id": 7, "message_id": 2 })).await.unwrap();
    edit_to(&format!("{} still more", paragraphs(2))).await;
    assert_eq!(rig.shown("text").join("\n\n"), format!("{} still more", paragraphs(2)));
}

#[tokio::test(start_paused = true)]
async fn slack_discord_and_pachca_stream_past_their_limits_too() {
    type Body = fn(&str) -> Value;
    let on_slack: Body = |text| json!({ "channel": "C1", "ts": "1700000000.000001", "text": text, "thread_ts": "5.0" });
    let on_discord: Body = |text| json!({ "content": text });
    let on_pachca: Body =
        |text| json!({ "message": { "entity_type": "user", "entity_id": 7, "content": text } });
    for (platform, body, field, send, edit, delete, words) in [
        (
            "slack",
            on_slack,
            "text",
            "POST /api/chat.postMessage",
            "POST /api/chat.update",
            "POST /api/chat.delete",
            2_000,
        ),
        (
            "discord",
            on_discord,
            "content",
            "POST /api/v10/channels/9/messages",
            "PATCH /api/v10/channels/9/messages/1",
            "DELETE /api/v10/channels/9/messages/1",
            1_000,
        ),
        (
            "discord",
            on_discord,
            "content",
            "POST /api/v10/webhooks/9/a",
            "PATCH /api/v10/webhooks/9/a/messages/1",
            "DELETE /api/v10/webhooks/9/a/messages/1",
            1_000,
        ),
        (
            "pachca",
            on_pachca,
            "content",
            "POST /api/shared/v1/messages",
            "PUT /api/shared/v1/messages/1",
            "DELETE /api/shared/v1/messages/1",
            20_000,
        ),
    ] {
        let rig = Rig::imitating(platform, "", |_, _| None);
        rig.at(send, body("…"), fit).await.unwrap();
        for step in 1..=40 {
            let text = format!("```\n{}", "code\n".repeat(words * step / 40));
            assert_eq!(rig.at(edit, body(&text), stream_fit).await.unwrap().status, 200);
            sleep(seconds(0.1)).await;
        }
        sleep(seconds(30.0)).await;
        let (shown, messages) = (rig.shown(field), rig.messages());
        assert_eq!((shown.len(), shown.concat().matches("code").count()), (3, words), "{platform}");
        assert!(shown.iter().all(|text| text.starts_with("```\n") && text.ends_with("\n```")));
        let place =
            |it: &Value| ["thread_ts", "chat_id", "channel_id"].map(|name| it[name].clone());
        assert!(messages.iter().all(|it| place(it) == place(&messages[0])));
        rig.at(delete, body(""), stream_fit).await.unwrap();
        sleep(seconds(30.0)).await;
        assert_eq!(rig.messages().len(), 0, "{platform}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_part_in_doubt_holds_up_no_later_one_and_goes_again_if_the_bot_heard_of_it_and_asks() {
    for (options, edits, expected) in [(stream_fit as fn(&mut Options), 1, "13"), (fit, 2, "123")] {
        let rig = Rig::imitating("telegram", "", |_, earlier| {
            (earlier.len() == 2).then(|| answer(502, json!({})))
        });
        rig.text(7, "…").await.unwrap();
        for _ in 0..edits {
            rig.call_with("editMessageText", edit(&paragraphs(3)), options).await.unwrap();
            sleep(seconds(10.0)).await;
        }
        assert_eq!(String::from_iter(rig.shown("text").iter().map(|text| &text[..1])), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_acknowledged_answer_is_finished_during_a_shutdown() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    rig.text(7, "…").await.unwrap();
    rig.call_with("editMessageText", edit(&paragraphs(3)), stream_fit).await.unwrap();
    rig.pacer.close().await;
    assert_eq!(rig.shown("text").join("\n\n"), paragraphs(3));
}

#[tokio::test(start_paused = true)]
async fn a_keyboard_that_is_added_after_the_answer_is_under_its_last_part() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    rig.text(7, "…").await.unwrap();
    rig.call_with("editMessageText", edit(&paragraphs(2)), stream_fit).await.unwrap();
    let keyboard =
        json!({ "chat_id": 7, "message_id": 1, "reply_markup": { "inline_keyboard": [] } });
    let heard = rig.call_with("editMessageReplyMarkup", keyboard, stream_fit).await.unwrap();
    sleep(seconds(10.0)).await;
    assert_eq!(heard.body["result"]["message_id"], 1);
    assert_eq!(
        Vec::from_iter(rig.messages().iter().map(|it| it["reply_markup"].is_object())),
        [false, true]
    );
}

#[tokio::test(start_paused = true)]
async fn a_text_stays_in_its_topic_though_its_first_part_is_not_modified() {
    for (idle, in_topic_by) in [(1.0, "message_thread_id"), (3_600.0, "reply_parameters")] {
        let rig = Rig::imitating("telegram", "", |_, _| None);
        rig.call_with(
            "sendMessage",
            json!({ "chat_id": 7, "text": paragraphs(1), "message_thread_id": 5 }),
            fit,
        )
        .await
        .unwrap();
        sleep(seconds(idle)).await;
        rig.call_with("editMessageText", edit(&paragraphs(2)), fit).await.unwrap();
        assert!(rig.arrivals()[2].body.get(in_topic_by).is_some());
    }
}
