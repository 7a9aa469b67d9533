//! `stream` on the platforms other than Telegram, where an edit changes only the fields it names.

use serde_json::{Value, json};
use tokio::time::sleep;

use super::rig::{Rig, accept, all, busiest, seconds};

/// A platform, the line of an edit, its body around a text, and where an answer shows that text.
type Edit = (&'static str, &'static str, fn(Value) -> Value, &'static str);

const EDITS: [Edit; 5] = [
    (
        "slack",
        "POST /api/chat.update",
        |it| json!({ "channel": "C1", "ts": "1.2", "text": it }),
        "/text",
    ),
    ("discord", "PATCH /api/v10/channels/1/messages/2", |it| json!({ "content": it }), "/content"),
    (
        "discord",
        "PATCH /api/v10/webhooks/1/a/messages/2",
        |it| json!({ "content": it }),
        "/content",
    ),
    (
        "discord",
        "PATCH /api/v10/webhooks/1/aW50ZXJhY3Rpb246a/messages/@original",
        |it| json!({ "content": it }),
        "/content",
    ),
    (
        "pachca",
        "PUT /api/shared/v1/messages/2",
        |it| json!({ "message": { "content": it } }),
        "/data/content",
    ),
];

fn slow(mut body: Value) -> Value {
    body["takes"] = 1.into();
    body
}

#[tokio::test(start_paused = true)]
async fn edits_that_would_wait_are_acknowledged_at_once_and_the_last_text_arrives() {
    for (platform, line, body, text_at) in EDITS {
        let rig = Rig::on(platform, |_, _| accept());
        let mut calls = Vec::new();
        for number in 1..=75 {
            calls.push(rig.at(line, slow(body(number.to_string().into())), |it| it.stream = true));
            sleep(seconds(0.2)).await;
        }
        let heard = all(calls).await;
        sleep(seconds(10.0)).await;

        assert!(heard.iter().all(|it| it.status == 200), "{line}");
        assert_eq!(heard[1].body.pointer(text_at), Some(&json!("2")), "{line}");
        assert!(heard[1].at < 0.3, "{line}");
        let arrivals = rig.arrivals();
        assert!((7..20).contains(&arrivals.len()), "{line}: {}", arrivals.len());
        assert_eq!(arrivals[arrivals.len() - 1].body, slow(body("75".into())), "{line}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_on_slack_is_spread_over_its_tier() {
    let (rig, (_, line, body, _)) = (Rig::on("slack", |_, _| accept()), EDITS[0]);
    for number in 1..=600 {
        let heard = rig.at(line, body(number.into()), |it| it.stream = true).await.unwrap();
        assert_eq!(heard.status, 200);
        sleep(seconds(0.2)).await;
    }
    sleep(seconds(3.0)).await;
    let times = rig.times();
    assert!(busiest(&times, 60.0) <= 50 && times.windows(2).all(|it| it[1] - it[0] < 3.0));
    assert_eq!(rig.texts().last(), Some(&json!(600)));
}

#[tokio::test(start_paused = true)]
async fn an_edit_of_the_text_does_not_replace_an_edit_of_the_buttons() {
    let (rig, (_, line, ..)) = (Rig::on("discord", |_, _| accept()), EDITS[1]);
    let bodies =
        [json!({ "content": "a" }), json!({ "components": [] }), json!({ "content": "b" })]
            .map(slow);
    for body in bodies.clone() {
        drop(rig.at(line, body, |it| it.stream = true));
        sleep(seconds(0.1)).await;
    }
    sleep(seconds(10.0)).await;
    assert_eq!(rig.arrivals().into_iter().map(|it| it.body).collect::<Vec<_>>(), bodies);
}
