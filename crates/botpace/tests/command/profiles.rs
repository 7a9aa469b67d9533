//! Writing a profile: the manual's example, `profile explain` and the schemas.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Daemon, Mock, ROOT, botpace, examples, post, run};

fn max() -> [&'static str; 2] {
    *examples(include_str!("../../../../docs/profiles.md")).last_chunk().unwrap()
}

async fn explain(args: &[&str]) -> Result<String, String> {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("max.toml"), max()[0]).unwrap();
    run(botpace(dir.path(), "profile explain").args(args)).await
}

#[tokio::test]
async fn the_manuals_new_platform_is_paced_and_broadcast_to_with_no_rust() {
    let (mock, telegram) = (Mock::accepting().await, Mock::accepting().await);
    let slow = format!("{}overrides.limits.chat.window = '1m'", max()[1]);
    let gateway = Daemon::gateway_with(&telegram.url, &slow, |command, dir| {
        fs::write(dir.join("max.toml"), max()[0]).unwrap();
        fs::write(dir.join("list"), "7\nuser:8\n").unwrap();
        command.args(["--upstream", &format!("max={}", mock.url)]);
    });
    let gateway = gateway.await;
    let mut verdicts = Vec::new();
    for chat in [1, 1, 1, 2] {
        let url = format!("{}/max/wait-1s/messages?chat_id={chat}", gateway.url);
        verdicts.push(post(&url, json!({})).await.status);
    }
    assert_eq!(verdicts, [200, 200, 429, 200]);

    let mut send = botpace(gateway.dir.path(), "send --platform max --to list --text hello");
    run(send.env("BOTPACE_TOKEN", "s3cret")).await.unwrap();
    let mut sent: Vec<_> = mock.seen()[3..].iter().map(|it| it.head.uri.to_string()).collect();
    sent.sort();
    assert_eq!(sent, ["/messages?chat_id=7", "/messages?user_id=8"]);
    assert!(telegram.seen().is_empty());
}

#[tokio::test]
async fn the_manual_shows_what_explain_prints() {
    let args =
        ["--profile", "max.toml", "/messages?chat_id=7", "-H", "Authorization: s3cret", "-d"];
    let report = explain(&[&args[..], &[r#"{"text":"hello"}"#]].concat()).await.unwrap();
    assert!(include_str!("../../../../docs/profiles.md").contains(&report), "{report}");
}

#[tokio::test]
async fn explain_shows_disputed_costs_and_learned_limits_and_no_secret() {
    let album = r#"{"chat_id":-5,"media":[1,2,3]}"#;
    let report =
        explain(&["https://api.telegram.org/bot1:s3cret/sendMediaGroup", "-d", album]).await;
    let report = report.unwrap();
    let group = "limit group: costs 1 (3 when cautious), for each chat, of 20 in 1m\n";
    assert!(report.starts_with("route album\n") && report.contains(group), "{report}");

    let edit = ["--profile", "discord", "-X", "patch", "/api/v10/webhooks/5/s3cret/messages/9"];
    let other = explain(&edit).await.unwrap();
    assert!(other.contains("key endpoint = \"webhooks/:id/:token/messages/:id\"\n"), "{other}");
    assert!(other.contains("which a gateway learns instead") && other.contains("via: 1.1"));
    assert!(!report.contains("s3cret") && !other.contains("s3cret"));
    assert!(explain(&["/sendMessage"]).await.unwrap_err().contains("no route of telegram"));
}

#[tokio::test]
async fn the_published_schemas_are_the_current_ones() {
    for kind in ["profile", "config"] {
        let command = format!("profile schema {kind}");
        let current = run(&mut botpace(ROOT.as_ref(), &command)).await.unwrap();
        let published = fs::read_to_string(format!("{ROOT}/schemas/{kind}.json")).unwrap();
        assert!(current == published, "run `botpace {command} > schemas/{kind}.json`");
    }
}

#[tokio::test]
async fn the_manual_marks_the_keys_that_check_says_only_one_side_reads() {
    let page = include_str!("../../../../docs/profiles.md");
    let dir = TempDir::new().unwrap();
    let mut noted = 0;
    for (args, reader) in
        [("", "guard"), ("--profile telegram", "gateway"), ("--profile discord", "gateway")]
    {
        let report = run(&mut botpace(dir.path(), &format!("check {args}"))).await.unwrap();
        let notes =
            report.lines().filter_map(|it| it.split_once(&format!("only a {reader} reads: ")));
        for key in notes.flat_map(|(_, keys)| keys.split(", ")).map(|it| it.trim_matches('`')) {
            let is_marked = |row: &str| {
                let names = row.split(" | ").next().unwrap();
                row.ends_with(&format!("| {reader} |"))
                    && ["`", "."].iter().any(|end| names.contains(&format!("`{key}{end}")))
            };
            assert!(key == "outbox" || page.lines().any(is_marked), "{key}");
            noted += 1;
        }
    }
    assert!(noted > 20, "{noted}");
}
