use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Daemon, Heard, Sandbox, TOKEN, get, post, send, send_text, until, upload};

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
    let sandbox = Sandbox::strict("").await;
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
    let sandbox = Sandbox::strict("--latency 200ms --jitter 5ms").await;
    sandbox.add("faults", json!({ "fault": "slow", "seconds": 1 })).await;
    let started = Instant::now();
    assert_eq!(
        get(&format!("{}/bot{TOKEN}/getMe", sandbox.url)).await.json()["result"]["id"],
        123_456
    );
    assert!(started.elapsed() >= Duration::from_millis(1_400));
}

async fn pachca_send(base: &str, token: &str, content: &str) -> Heard {
    let body = json!({ "message": { "entity_id": 7, "content": content } }).to_string();
    let request = http::Request::post(format!("{base}/api/shared/v1/messages"));
    let request = request.header("content-type", "application/json");
    send(request.header("authorization", format!("Bearer {token}")).body(body).unwrap()).await
}

const ONE_A_MINUTE: &str = "extends = 'pachca'\nlimits.daily = { count = 1, window = '1m' }";

#[tokio::test]
async fn a_test_climbs_the_whole_ladder_by_stepping_the_clock() {
    let sandbox = Sandbox::with_file("--profile file.toml --speed 0", ONE_A_MINUTE).await;
    let too_long = pachca_send(&sandbox.url, "a", &"я".repeat(20_001)).await;
    assert_eq!((too_long.status, &too_long.json()["errors"][0]["code"]), (422, &json!("too_long")));
    assert_eq!(pachca_send(&sandbox.url, "a", "hi").await.status, 201);
    for hours in [1, 2, 4, 8, 16, 24] {
        let heard = pachca_send(&sandbox.url, "a", "hi").await;
        assert_eq!(heard.header("retry-after"), (hours * 3600).to_string());
    }
    sandbox.add("clock", json!({ "advance": "24h" })).await;
    assert_eq!(pachca_send(&sandbox.url, "a", "hi").await.status, 201);
    assert_eq!(sandbox.arrivals().await.last().unwrap()["at_us"], 86_400_000_000_u64);
}

#[tokio::test]
async fn an_hours_pause_passes_in_a_moment_on_a_faster_clock() {
    let sandbox = Sandbox::with_file("--profile file.toml --speed 0", ONE_A_MINUTE).await;
    pachca_send(&sandbox.url, "a", "hi").await;
    assert_eq!(pachca_send(&sandbox.url, "a", "hi").await.header("retry-after"), "3600");
    sandbox.add("clock", json!({ "speed": 36_000 })).await;
    tokio::time::sleep(std::time::Duration::from_millis(101)).await;
    assert_eq!(pachca_send(&sandbox.url, "a", "hi").await.status, 201);
}

#[tokio::test]
async fn reasonspace_polls_for_events_and_can_lose_its_limiter() {
    let sandbox = Sandbox::with_file("--profile reasonspace", "").await;
    let poll = || {
        let request = http::Request::get(format!("{}/api/bot/events?wait=25", sandbox.url));
        send(request.header("authorization", "Bot bot_a").body(String::new()).unwrap())
    };
    let user = async {
        until(async || !sandbox.arrivals().await.is_empty()).await;
        sandbox.add("updates", json!({ "type": "message.created" })).await;
    };
    let (heard, ()) = tokio::join!(poll(), user);
    assert_eq!(
        heard.json(),
        json!({ "events": [{ "id": 1, "type": "message.created" }], "next_after": 1 })
    );

    sandbox.add("faults", json!({ "fault": "unavailable" })).await;
    let heard = poll().await;
    assert_eq!((heard.status, heard.header("retry-after")), (429, ""));
    assert_eq!(heard.json()["detail"], "rate limiter temporarily unavailable — retry shortly");
}

#[tokio::test]
async fn a_bot_with_no_public_id_gets_its_own_settings_by_its_token() {
    let sandbox = Sandbox::with_file("--profile pachca", "").await;
    let config = "[bots.careful]\nplatform = 'pachca'\ntoken_env = 'CAREFUL'\noverrides.limits.daily.count = 1";
    let gateway =
        Daemon::gateway_with(&sandbox.url, config, |it, _| _ = it.env("CAREFUL", "a")).await;
    let mut verdicts = Vec::new();
    for token in ["a", "a", "b", "b"] {
        verdicts.push(pachca_send(&format!("{}/pachca", gateway.url), token, "hi").await.status);
    }
    assert_eq!(verdicts, [201, 429, 201, 201]);
}

#[tokio::test]
async fn one_photo_to_ninety_chats_is_refused_by_the_sandbox_but_not_through_a_gateway() {
    let to_ninety_chats = async |base: &str| {
        let url = format!("{base}/bot{TOKEN}/sendPhoto");
        let uploads = (1..=90).map(|chat| upload(&url, "photo", chat, vec![7; 150_000].into()));
        futures_util::future::join_all(uploads).await
    };
    let roomy = "extends = 'telegram'\nlimits.overall.count = 1000";
    let sandbox = Sandbox::with_file("--profile file.toml", roomy).await;
    let direct = to_ninety_chats(&sandbox.url).await;
    assert!(direct.iter().filter(|it| it.header("retry-after") == "60").count() > 10);

    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    assert!(to_ninety_chats(&gateway.url).await.iter().all(|heard| heard.status == 200));
    assert_eq!(sandbox.arrivals().await.len(), 90);
    assert!(gateway.cli("status").await.unwrap().contains("`file_id`"));
}

#[tokio::test]
async fn a_call_is_counted_on_arrival_and_answered_after_the_work() {
    let sandbox = Sandbox::strict("--work 1h").await;
    let first = tokio::spawn(send_text(&sandbox.url, 7));
    until(async || sandbox.arrivals().await.len() == 1).await;
    assert!(sandbox.arrivals().await[0]["status"] == 200 && !first.is_finished());
}
