//! What each release wrote, in `tests/releases`. Those files never change, and must always open.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Daemon, FAKE_CLOCK, Mock, confine, get, install_servers, post, send_text};

/// A gateway on a copy of a release's config and data directory, just after they were written.
async fn take_over(release: &str, upstream: &Mock) -> Daemon {
    install_servers().await;
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases").join(release);
    let config = fs::read_to_string(kept.join("botpace.toml")).unwrap();
    let copy = |command: &mut _, dir: &Path| {
        fs::create_dir(dir.join("data")).unwrap();
        for name in ["clock", "data/botpace.db", "data/outbox.db", "data/secret.key"] {
            fs::copy(kept.join(name), dir.join(name)).unwrap();
        }
        confine(command, &format!("export NEWS_TOKEN=100:news; {FAKE_CLOCK}"));
    };
    Daemon::gateway_with(&upstream.url, &config, copy).await
}

#[tokio::test]
async fn the_limits_of_0_1_still_bind() {
    let upstream = Mock::accepting().await;
    let gateway = take_over("0.1", &upstream).await;
    assert_eq!(send_text(&gateway.never_holding(), 7).await.verdict(), "429 freeze");
    let url = format!("{}/bot100:news/sendMessage", gateway.never_holding());
    assert_eq!(
        post(&url, json!({ "chat_id": -100, "text": "third" })).await.verdict(),
        "429 group"
    );
    assert!(upstream.seen().is_empty());
}

#[tokio::test]
async fn the_jobs_of_0_1_are_whole_and_go_on() {
    let upstream = Mock::accepting().await;
    let gateway = take_over("0.1", &upstream).await;
    let jobs = get(&format!("{}/v1/jobs", gateway.admin)).await.json();
    let brief =
        |it: &Value| format!("{} {} {}+{}", it["kind"], it["state"], it["sent"], it["pending"]);
    let jobs: Vec<_> = jobs["jobs"].as_array().unwrap().iter().rev().map(brief).collect();
    assert_eq!(
        jobs.join(", ").replace('"', ""),
        "send done 2+0, send paused 0+2, schedule scheduled 0+1, queue paused 0+1"
    );
    assert_eq!(gateway.recipients(1).await[1]["chat_id"], "12");

    gateway.cli("freezes lift --all --config botpace.toml").await.unwrap();
    for job in [2, 4] {
        gateway.cli(&format!("jobs resume {job} --config botpace.toml")).await.unwrap();
        gateway.until_done(job).await;
    }
    let sent = upstream.seen().into_iter().map(|it| format!("{} {:?}", it.head.uri, it.tail));
    let sent = sent.collect::<Vec<_>>().join("\n");
    assert_eq!(upstream.seen().len(), 3, "{sent}");
    for expected in
        ["/bot100:news/sendDocument", "the price list", "Hello 21", "Hello 22", "held back"]
    {
        assert!(sent.contains(expected), "{expected} is not in {sent}");
    }
}
