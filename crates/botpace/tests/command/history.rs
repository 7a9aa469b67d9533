//! The history on disk, through the command line and the admin API.

use serde_json::{Value, json};

use crate::support::{Daemon, Sandbox, TOKEN, get, post, send_text, until};

async fn search(gateway: &Daemon, flags: &str) -> Vec<Value> {
    let found: Value = gateway
        .cli(&format!("history --data-dir data --json {flags}"))
        .await
        .unwrap()
        .parse()
        .unwrap();
    found["calls"].as_array().unwrap().clone()
}

#[tokio::test]
async fn why_a_queued_message_was_late_is_known_after_a_kill_and_with_nothing_running() {
    let sandbox = Sandbox::tolerant().await;
    sandbox.add("faults", json!({ "fault": "wait", "seconds": 5, "when": { "chat": -7 } })).await;
    sandbox.add("faults", json!({ "fault": "blocked", "when": { "chat": 3 } })).await;
    let mut gateway =
        Daemon::gateway(&sandbox.url, "data_dir = 'data'\nbots.news.id = 123456").await;
    let message = json!({ "chat_id": -7, "text": "private words" });
    post(&format!("{}/queue/bot{TOKEN}/sendMessage", gateway.url), message).await;
    for chat in [3, 4] {
        send_text(&gateway.url, chat).await;
    }
    gateway.until_done(1).await;
    until(async || search(&gateway, "").await.len() == 3).await;
    gateway.kill().await;

    for is_running in [false, true] {
        if is_running {
            gateway.restart().await;
        }
        let late = search(&gateway, "--bot NEWS --chat -7 --since 10m").await;
        let waited =
            late[0]["queued_ms"].as_u64().unwrap() + late[0]["waited_ms"].as_u64().unwrap();
        assert!(late[0]["outcome"] == "slow" && waited >= 5_000, "{late:?}");
        assert_eq!((&late[1]["retry_after_ms"], late.len()), (&json!(5_000), 2));
        let failed = gateway.cli("history --data-dir data --outcome Failed,unknown").await.unwrap();
        assert!(
            failed.lines().count() == 2 && failed.contains("failed 403  recipient"),
            "{failed}"
        );
        for flags in ["--bot 5", "--until 10m", "--since 2999-01-01T09:00", "--held-by nothing"] {
            assert_eq!(search(&gateway, flags).await.len(), 0, "{flags}");
        }
        let traffic = gateway.cli("history --data-dir data --traffic").await.unwrap();
        let total: Vec<_> = traffic.lines().last().unwrap().split_whitespace().collect();
        assert_eq!(total[2..6], [&*sandbox.arrivals().await.len().to_string(), "1", "1", "0"]);
        assert!(gateway.cli("history --since soon").await.unwrap_err().contains("write a time"));
    }
    gateway.stop().await;
    let read = |name| std::fs::read(gateway.dir.path().join("data").join(name)).unwrap_or_default();
    let file = ["history.db", "history.db-wal"].map(read).concat();
    let file = String::from_utf8_lossy(&file);
    assert!(file.contains("rate_limited") && !file.contains("private") && !file.contains("s3cret"));
}

#[tokio::test]
async fn calls_go_on_while_the_history_cannot_be_written_and_none_is_lost() {
    let sandbox = Sandbox::tolerant().await;
    sandbox.add("faults", json!({ "fault": "blocked" })).await;
    let gateway = Daemon::gateway(&sandbox.url, "data_dir = 'data'").await;
    let total =
        async || get(&format!("{}/v1/history/calls", gateway.admin)).await.json()["total"].take();
    assert_eq!(total().await, 0);
    let holder = rusqlite::Connection::open(gateway.dir.path().join("data/history.db")).unwrap();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();

    let mut chat = 0;
    until(async || {
        chat += 1;
        assert_eq!(send_text(&gateway.url, chat).await.status, 403);
        get(&format!("{}/v1/overview", gateway.admin)).await.json()["stores"]["history"] == false
    })
    .await;
    assert!(chat > 10 && gateway.log().contains("history.db: database is locked"));
    drop(holder);
    until(async || total().await == sandbox.arrivals().await.len()).await;
}

#[tokio::test]
async fn a_sandbox_refuses_unknown_tokens_and_the_check_tells_them_apart_on_every_platform() {
    for platform in botpace_platforms::all().map(|it| it.name()) {
        let [known, unknown] = ["known", "unknown"]
            .map(|it| if platform == "slack" { format!("xoxb-{it}") } else { format!("1:{it}") });
        let sandbox =
            Sandbox::with_file(&format!("--profile {platform} --tokens other,{known}"), "").await;
        let gateway = Daemon::gateway(&sandbox.url, "").await;
        let check = async |token: &str, chat: Option<&str>| {
            let question = json!({ "platform": platform, "token": token, "chat": chat });
            post(&format!("{}/v1/tokens/check", gateway.admin), question).await.json()
        };
        let (taken, refused) = (check(&known, None).await, check(&unknown, None).await);
        assert_eq!([&taken["works"], &refused["works"]], [true, false], "{platform}: {refused}");
        assert_eq!(taken["names"] == json!([]), platform == "reasonspace", "{taken}");
        // On Discord the refusal has frozen the token, and that must not hide it.
        assert_eq!(check(&unknown, None).await["works"], false, "{platform}");
        assert!(!refused.to_string().contains(&unknown));
        if ["pachca", "slack", "discord"].contains(&platform) {
            assert_eq!(check("1/secret", Some("webhook")).await["works"], Value::Null);
        }
        assert_eq!(sandbox.arrivals().await.len(), if platform == "discord" { 2 } else { 3 });
    }
}
