//! Replies, lessons and streams, through the real gateway.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{Daemon, Mock, Sandbox, TOKEN, accept, flood, get, post, send_text};

#[tokio::test]
async fn an_acknowledged_edit_is_still_sent_after_sigterm() {
    let mock = Mock::start(async |seen| if seen.number == 0 { flood(2) } else { accept() }).await;
    let mut gateway = Daemon::gateway(&mock.url, "platforms.telegram.options = ['stream']").await;
    for text in ["a", "ab", "abc"] {
        let body = json!({ "chat_id": 7, "message_id": 1, "text": text });
        let heard = post(&format!("{}/bot{TOKEN}/editMessageText", gateway.url), body).await;
        assert_eq!((heard.status, &heard.json()["result"]["text"]), (200, &json!(text)));
    }
    gateway.stop().await;
    assert!(mock.seen().last().unwrap().tail.ends_with(br#""text":"abc"}"#));
}

#[tokio::test]
async fn the_admin_api_shows_what_was_learned() {
    let mock = Mock::start(async |seen| if seen.number < 12 { accept() } else { flood(30) }).await;
    let config = "platforms.telegram.overrides.limits.overall.window = '1m'";
    let gateway = Daemon::gateway(&mock.url, config).await;
    for chat in 1..=14 {
        send_text(&gateway.never_holding(), -chat).await;
    }
    let album = json!({ "chat_id": 7, "media": [{}, {}] });
    post(&format!("{}/bot{TOKEN}/sendMediaGroup", gateway.never_holding()), album).await;

    let report = get(&format!("{}/v1/learned", gateway.admin)).await.json();
    let rows = report["learned"].as_array().unwrap();
    assert!(
        rows.iter().all(|row| row["bot"] == "123456" && row["seconds_left"].as_u64() > Some(0))
    );
    let mut rows: Vec<_> = rows
        .iter()
        .map(|it| json!([it["name"], it["key"], it["kind"], it["value"]]).to_string())
        .collect();
    rows.sort();
    let expected = [
        r#"["album","7","cautious_cost",true]"#,
        r#"["chat","7","no_reply_burst",true]"#,
        r#"["overall","","binds_replies",true]"#,
        r#"["overall","","count",12]"#,
    ];
    assert_eq!(rows, expected);
}

#[tokio::test]
async fn the_sandbox_tolerates_bursts_and_replies_unless_it_is_strict() {
    for (flags, expected) in [("", [3, 1, 50, 30]), ("--strict", [1, 1, 30, 30])] {
        let sandbox = Sandbox::with_file(&format!("--speed 0 {flags}"), "").await;
        for chat in 100..150 {
            sandbox.add("updates", json!({ "chat_id": chat, "text": "hi" })).await;
        }
        get(&format!("{}/bot{TOKEN}/getUpdates", sandbox.url)).await;
        let mut passed = Vec::new();
        for chats in [vec![7; 5], vec![-7; 5], (100..150).collect(), (200..250).collect()] {
            let heard = join_all(chats.into_iter().map(|chat| send_text(&sandbox.url, chat))).await;
            passed.push(heard.iter().filter(|heard| heard.status == 200).count());
            sandbox.add("clock", json!({ "advance": "5s" })).await;
        }
        assert_eq!(passed, expected);
    }
}
