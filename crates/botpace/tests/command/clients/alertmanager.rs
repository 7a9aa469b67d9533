//! Debian's Prometheus Alertmanager, with the config that the manual gives.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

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
    let manual = include_str!("../../../../../docs/recipes.md").replace(MANUALS_OPTIONS, options);
    let (_alertmanager, url) = start(&gateway, &manual).await;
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

#[tokio::test]
async fn alertmanager_delivers_200_alerts_through_the_webhook_and_then_their_end() {
    install_servers().await;
    let sandbox = Sandbox::strict("").await;
    // A private chat, since the two notifications together would wait for a group's minute.
    let manual =
        include_str!("../../../../../docs/guides/alerts.md").replace("-1001234567890", "42");
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let (_alertmanager, url) = start(&gateway, &manual).await;

    let shown = async || {
        String::from_iter(
            sandbox.messages().await.iter().map(|it| format!("{}\n", it["text"].as_str().unwrap())),
        )
    };
    for (mark, ends_at) in [("🔴", "2999-01-01T00:00:00Z"), ("✅", "2020-01-02T00:00:00Z")] {
        let alerts = (0..200).map(|n| json!({
            "labels": { "alertname": "DiskFull", "instance": format!("<db_{n}>") },
            "annotations": { "summary": "Less than 5% of the disk is left, and it is *still* filling" },
            "startsAt": "2020-01-01T00:00:00Z", "endsAt": ends_at,
        }));
        assert_eq!(post(&format!("{url}/api/v2/alerts"), alerts.collect()).await.status, 200);
        let entry = |n| {
            format!(
                "{mark} DiskFull: Less than 5% of the disk is left, and it is *still* filling\ninstance=<db_{n}>\n"
            )
        };
        until(async || {
            let shown = shown().await;
            (0..200).all(|n| shown.contains(&entry(n)))
        })
        .await;
    }
    assert!(sandbox.arrivals().await.iter().all(|it| it["status"] == 200));
}

/// Starts Alertmanager with the first config in a page of the manual, and tells its URL.
async fn start(gateway: &Daemon, manual: &str) -> (Child, String) {
    let config = manual.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    let config = config.replace("http://127.0.0.1:8480", &gateway.url).replace("123456:ABC", TOKEN);
    assert!(config.contains(&gateway.url));
    let config = config.replace("group_wait: 10s", "group_wait: 1s\n  group_interval: 2s");
    std::fs::write(gateway.dir.path().join("am.yml"), config).unwrap();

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
    loop {
        if let Some((_, address)) =
            log.next_line().await.unwrap().unwrap().split_once("\"Listening on\" address=")
        {
            // Alertmanager would be killed for writing to a log that nobody reads.
            tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
            return (child, format!("http://{}", address.trim()));
        }
    }
}
