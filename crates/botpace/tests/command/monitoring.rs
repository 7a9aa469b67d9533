use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Request;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{
    Daemon, Mock, ROOT, Sandbox, TOKEN, get, install_servers, post, run, send, send_text, until,
};

async fn metrics(daemon: &Daemon) -> String {
    String::from_utf8(get(&format!("{}/metrics", daemon.admin)).await.body.into()).unwrap()
}

/// A gateway and a guard that have each been through a bit of everything.
async fn busy() -> (Daemon, Daemon, Sandbox) {
    let file = "extends = 'telegram'\nlimits.overall.count = 10";
    let sandbox = Sandbox::with_file("--profile file.toml --strict", file).await;
    sandbox
        .add("faults", json!({ "fault": "wait", "seconds": 7_200, "when": { "chat": -424_242 } }))
        .await;
    sandbox.add("faults", json!({ "fault": "blocked", "when": { "chat": 3 } })).await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    gateway.until_done(gateway.submit(25, json!({ "text": "private words" })).await).await;
    for _ in 0..2 {
        assert_eq!(send_text(&gateway.url, -424_242).await.status, 429);
    }
    send_text(&format!("{}/queue", gateway.url), -424_242).await;
    get(&format!("{}/nowhere", gateway.url)).await;

    let guard = Daemon::guard(
        "telegram",
        &sandbox.url,
        "guard.overrides.limits = { chat.shadow = true, group.count = 1 }",
    )
    .await;
    for _ in 0..2 {
        post(&format!("{}/bot5:x/sendMessage", guard.url), json!({ "chat_id": -5, "text": "x" }))
            .await;
    }
    (gateway, guard, sandbox)
}

#[tokio::test]
async fn promtool_accepts_the_metrics_the_rules_and_the_dashboards_queries() {
    install_servers().await;
    let (gateway, guard, _sandbox) = busy().await;
    let (own, guarded) = (metrics(&gateway).await, metrics(&guard).await);
    let scratch = gateway.dir.path().join("scratch");
    let promtool = async |args: &str, input: &str| {
        std::fs::write(&scratch, input).unwrap();
        let mut command = Command::new("promtool");
        command
            .args(args.replace("FILE", scratch.to_str().unwrap()).split(' '))
            .current_dir(format!("{ROOT}/monitoring"));
        run(command.stdin(std::fs::File::open(&scratch).unwrap())).await.unwrap();
    };
    promtool("check metrics", &own).await;
    promtool("check metrics", &guarded).await;
    promtool("check rules alerts.yml", "").await;
    promtool("test rules alerts-test.yml", "").await;
    let (rules, grafana) = (
        include_str!("../../../../monitoring/alerts.yml"),
        include_str!("../../../../monitoring/grafana.json"),
    );
    let panels =
        grafana.replace("$__rate_interval", "1m").parse::<Value>().unwrap()["panels"].take();
    let targets =
        panels.as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries: Vec<_> = targets
        .enumerate()
        .map(|(n, it)| json!({ "record": format!("q{n}"), "expr": it["expr"] }))
        .collect();
    promtool(
        "check rules FILE",
        &json!({ "groups": [{ "name": "panels", "rules": queries }] }).to_string(),
    )
    .await;

    let (all, manual) = (format!("{own}{guarded}"), include_str!("../../../../docs/monitoring.md"));
    for rest in [rules, grafana].iter().flat_map(|text| text.split("botpace_").skip(1)) {
        let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
        assert!(all.contains(&format!("\nbotpace_{name}")), "nothing exports {name}");
    }
    for name in
        all.lines().filter_map(|line| line.strip_prefix("# TYPE botpace_")?.split(' ').next())
    {
        assert!(manual.contains(&format!("`{name}`")), "the manual leaves out {name}");
    }
    for line in [
        r#"botpace_calls_total{outcome="ok",platform="telegram"} 24"#,
        r#"botpace_calls_total{outcome="unreadable",platform="telegram"} 1"#,
        r#"botpace_own_refusals_total{limit="freeze",platform="telegram"} 1"#,
        r#"botpace_drifting_bots{limit="overall",platform="telegram"} 1"#,
        r#"botpace_recipients_total{state="failed"} 1"#,
        r#"botpace_job_recipients{kind="queue",state="pending"} 1"#,
        r#"botpace_own_refusals_total{limit="group",platform="telegram"} 1"#,
        r#"botpace_budget_use_ratio{limit="group",platform="telegram"} 1"#,
    ] {
        assert!(all.lines().any(|it| it == line), "{line}\n{all}");
    }
}

#[tokio::test]
async fn no_chat_token_or_unknown_method_adds_a_series() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(&mock.url, "").await;
    let mut series = Vec::new();
    for round in 0..2 {
        for n in round * 50..(round + 1) * 50 {
            get(&format!("{}/bot77{n}:s3cret/madeUp{n}?chat_id=424242{n}", gateway.url)).await;
        }
        let text = metrics(&gateway).await;
        assert!(!["s3cret", "madeup", "424242"].iter().any(|it| text.to_lowercase().contains(it)));
        series.push(text.lines().count());
    }
    assert_eq!(series[0], series[1]);
}

#[tokio::test]
async fn status_the_log_and_a_chats_explanation_say_what_is_wrong() {
    let (gateway, guard, _sandbox) = busy().await;
    let status = gateway.cli("status").await.unwrap();
    for words in ["drifting", "the limit `overall` no longer matches", "-424242", "Queued calls"] {
        assert!(status.contains(words), "{status}");
    }
    assert!(
        guard.cli("status --profile telegram").await.unwrap().starts_with("The guard is running")
    );
    assert!(guard.cli("status").await.unwrap().starts_with("The guard is running"));
    let elsewhere = guard.cli("status --data-dir unused").await.unwrap_err();
    assert!(elsewhere.contains("no botpace is running"));
    assert!(gateway.cli("jobs show 1").await.unwrap().contains("for the limit `overall`"));
    assert!(
        gateway
            .cli("status --chat -424242")
            .await
            .unwrap()
            .starts_with("The platform has paused it")
    );

    let ask = async |chat: &str| {
        post(&format!("{}/v1/explain", gateway.admin), json!({ "token": TOKEN, "chat": chat }))
            .await
            .json()
    };
    let frozen = ask("-424242").await["kinds"].take();
    assert!((7_100.0..=7_200.0).contains(&frozen[0]["next_in_seconds"].as_f64().unwrap()));
    assert_eq!((&frozen[0]["may_send_now"], &frozen[2]["kind"]), (&json!(0), &json!("delete")));
    send_text(&gateway.url, -9).await;
    until(async || ask("-9").await["summary"] == "It may be sent a message now.").await;
    assert_eq!(
        ask("-9").await["kinds"][0]["limits"][1],
        json!({ "name": "group", "used": 1, "count": 20, "window_seconds": 60.0 })
    );
    assert!(ask("nobody").await["error"].as_str().unwrap().contains("is no recipient"));

    let log = get(&format!("{}/v1/log", gateway.admin)).await.json();
    let has = |chat: &str, outcome: &str| {
        log["calls"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["chat"] == chat && it["outcome"] == outcome)
    };
    assert!(
        has("3", "failed")
            && has("-424242", "rate_limited")
            && has("-424242", "refused")
            && !has("-9", "ok")
    );
    assert!(!log.to_string().contains("private words") && !log.to_string().contains("s3cret"));
}

#[tokio::test]
async fn the_dashboard_is_behind_the_token_and_the_gateway_serves_only_named_bots() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(
        &mock.url,
        "admin_token = 'open'\nonly_named_bots = true\nbots.own.id = 123456",
    )
    .await;
    for path in ["/", "/metrics", "/v1/overview", "/v1/jobs"] {
        let with = |password: &str, origin: &str| {
            let request = Request::get(format!("{}{path}", gateway.admin)).header("origin", origin);
            let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("anyone:{password}")));
            send(request.header("authorization", basic).body(String::new()).unwrap())
        };
        let opened = with("open", &gateway.admin).await;
        assert!(
            opened.status == 200
                && opened.header("content-security-policy").starts_with("default-src 'self'")
        );
        assert_eq!(
            (
                with("wrong", &gateway.admin).await.status,
                with("open", "http://other.example").await.status
            ),
            (401, 403)
        );
        assert!(matches!(get(&format!("{}{path}", gateway.url)).await.status, 401 | 404));
    }
    for base in [gateway.url.clone(), format!("{}/queue", gateway.url)] {
        let stranger = post(&format!("{base}/bot9:x/sendMessage"), json!({ "chat_id": 1 })).await;
        assert!(
            stranger.status == 401
                && stranger.description().contains("only the bots that its config names")
        );
    }
    assert_eq!((send_text(&gateway.url, 1).await.status, mock.seen().len()), (200, 1));
}
