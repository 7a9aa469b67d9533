//! Debian's Prometheus Alertmanager, with the config that the manual gives.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::{Daemon, Sandbox, TOKEN, get, install_servers, post, until};

const MANUALS_OPTIONS: &str = "/queue/at-least-once/ttl-6h";

#[tokio::test]
async fn alertmanager_delivers_through_queue_while_its_chat_is_paused() {
    five_alerts_arrive_once(MANUALS_OPTIONS).await;
}

#[tokio::test]
async fn alertmanager_waits_for_held_calls_with_only_its_base_url_changed() {
    five_alerts_arrive_once("").await;
}

/// The first alert finds its chat paused for three seconds.
async fn five_alerts_arrive_once(options: &str) {
    install_servers().await;
    let sandbox = Sandbox::strict("").await;
    sandbox.add("faults", json!({ "fault": "wait", "seconds": 3 })).await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let manual = include_str!("../../../../../docs/recipes.md");
    let config = manual.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    let config = config
        .replace(
            &format!("http://127.0.0.1:8480{MANUALS_OPTIONS}"),
            &format!("{}{options}", gateway.url),
        )
        .replace("123456:ABC", TOKEN);
    assert!(config.contains(&gateway.url));
    std::fs::write(
        gateway.dir.path().join("am.yml"),
        config.replace("group_wait: 10s", "group_wait: 0s"),
    )
    .unwrap();

    let mut command = Command::new("prometheus-alertmanager");
    command.args(["--config.file=am.yml", "--storage.path=am", "--cluster.listen-address="]);
    command.arg("--web.listen-address=127.0.0.1:0").env("NO_PROXY", "127.0.0.1");
    let mut child = command
        .current_dir(&gateway.dir)
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let url = loop {
        if let Some((_, address)) =
            log.next_line().await.unwrap().unwrap().split_once("\"Listening on\" address=")
        {
            break format!("http://{}", address.trim());
        }
    };
    let alerts: Vec<_> =
        (0..5).map(|n| json!({ "labels": { "alertname": format!("Disk{n}") } })).collect();
    assert_eq!(post(&format!("{url}/api/v2/alerts"), json!(alerts)).await.status, 200);

    let has = async |line: &str| {
        String::from_utf8_lossy(&get(&format!("{url}/metrics")).await.body).contains(line)
    };
    until(async || has("notification_latency_seconds_count{integration=\"telegram\"} 5\n").await)
        .await;
    until(async || sandbox.arrivals().await.len() == 6).await;
    assert!(has("notification_requests_total{integration=\"telegram\"} 5\n").await);
    assert!(has("notification_requests_failed_total{integration=\"telegram\"} 0\n").await);
    let arrivals = sandbox.arrivals().await;
    let texts: Vec<_> = arrivals
        .iter()
        .filter(|it| it["status"] == 200)
        .map(|it| it["fields"]["text"].to_string())
        .collect();
    assert!(
        texts.len() == 5
            && (0..5).all(|n| texts.iter().any(|text| text.contains(&format!("Disk{n}"))))
    );
}
