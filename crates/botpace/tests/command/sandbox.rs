use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Sandbox, TOKEN, get, post, send_text};

async fn call(sandbox: &Sandbox, method: &str, fields: Value) -> Value {
    post(&format!("{}/bot{TOKEN}/{method}", sandbox.url), fields).await.json()
}

/// With room for many calls to one chat at once.
async fn roomy() -> Sandbox {
    Sandbox::with_file("--profile file.toml", "extends = 'telegram'\nlimits.chat.count = 100").await
}

#[tokio::test]
async fn the_twenty_first_message_to_a_group_gets_telegrams_exact_429() {
    let sandbox = roomy().await;
    for _ in 0..20 {
        assert_eq!(send_text(&sandbox.url, -7).await.status, 200);
    }
    let refused = send_text(&sandbox.url, -7).await;
    let wait = refused.header("retry-after");
    assert!((30..=60).contains(&wait.parse::<u32>().unwrap()));
    assert_eq!((refused.status, refused.header("content-type")), (429, "application/json"));
    assert_eq!(
        refused.body,
        format!(
            r#"{{"ok":false,"error_code":429,"description":"Too Many Requests: retry after {wait}","parameters":{{"retry_after":{wait}}}}}"#
        )
    );
    let statuses: Vec<_> =
        sandbox.arrivals().await.iter().map(|it| it["status"].as_u64().unwrap()).collect();
    assert_eq!(statuses, [[200; 20].as_slice(), &[429]].concat());
}

#[tokio::test]
async fn a_message_can_be_edited_and_deleted_once() {
    let sandbox = roomy().await;
    let id = &send_text(&sandbox.url, 7).await.json()["result"]["message_id"];
    let fields = || json!({ "chat_id": 7, "message_id": id, "text": "new" });
    assert_eq!(call(&sandbox, "editMessageText", fields()).await["result"]["text"], "new");
    let again = call(&sandbox, "editMessageText", fields()).await;
    assert!(
        again["description"].as_str().unwrap().starts_with("Bad Request: message is not modified")
    );
    assert_eq!(call(&sandbox, "deleteMessage", fields()).await["result"], true);
    assert_eq!(call(&sandbox, "deleteMessage", fields()).await["error_code"], 400);
}

#[tokio::test]
async fn an_album_gives_a_message_for_each_item_and_a_name_gives_its_id() {
    let sandbox = roomy().await;
    let album = |items| json!({ "chat_id": "@News", "media": vec![json!({ "type": "photo", "media": "x" }); items] });
    let sent = call(&sandbox, "sendMediaGroup", album(3)).await;
    let chat = call(&sandbox, "getChat", json!({ "chat_id": "@news" })).await;
    assert_eq!(sent["result"].as_array().unwrap().len(), 3);
    assert!(
        chat["result"]["id"].is_i64() && sent["result"][2]["chat"]["id"] == chat["result"]["id"]
    );
    let too_many = call(&sandbox, "sendMediaGroup", album(11)).await;
    assert_eq!(too_many["description"], "Bad Request: too many messages to send as an album");
}

#[tokio::test]
async fn updates_stay_until_they_are_confirmed() {
    let sandbox = Sandbox::start("").await;
    sandbox.add("updates", json!({ "chat_id": 7, "text": "/start now" })).await;
    sandbox.add("updates", json!({ "callback_query": { "id": "1" } })).await;
    let poll = async |offset| {
        call(&sandbox, "getUpdates", json!({ "offset": offset, "timeout": 1 })).await["result"]
            .take()
    };
    let both = poll(0).await;
    assert_eq!(
        both[0]["message"]["entities"][0],
        json!({ "type": "bot_command", "offset": 0, "length": 6 })
    );
    assert_eq!(poll(2).await, json!([both[1]]));
    assert_eq!(poll(3).await, json!([]));
}

#[tokio::test]
async fn faults_strike_the_calls_that_they_name() {
    let config = "[[sandbox.faults]]\nfault = 'blocked'\nwhen.chat = 1";
    let sandbox = Sandbox::with_file("--config file.toml", config).await;
    sandbox
        .add(
            "faults",
            json!({ "fault": "error", "when": { "chat": 2 }, "status": 500, "times": 1 }),
        )
        .await;
    sandbox
        .add("faults", json!({ "fault": "wait", "when": { "chat": "3" }, "seconds": 7_200 }))
        .await;

    assert_eq!(
        send_text(&sandbox.url, 1).await.description(),
        "Forbidden: bot was blocked by the user"
    );
    assert_eq!(send_text(&sandbox.url, 3).await.header("retry-after"), "7200");
    for (chat, status) in [(1, 403), (2, 500), (2, 200), (3, 429), (4, 200)] {
        assert_eq!(send_text(&sandbox.url, chat).await.status, status);
    }
    let misspelt = json!({ "fault": "blocked", "when": { "chat_id": 1 } });
    let objection = post(&format!("{}/_sandbox/faults", sandbox.url), misspelt).await;
    assert_eq!(objection.body, "there is no key `chat_id`; did you mean `chat`?");
}

#[tokio::test]
async fn latency_applies_each_way_and_a_slow_fault_adds_to_it() {
    let sandbox = Sandbox::start("--latency 200ms --jitter 5ms").await;
    sandbox.add("faults", json!({ "fault": "slow", "seconds": 1 })).await;
    let started = Instant::now();
    assert_eq!(
        get(&format!("{}/bot{TOKEN}/getMe", sandbox.url)).await.json()["result"]["id"],
        123_456
    );
    assert!(started.elapsed() >= Duration::from_millis(1_400));
}
