//! What each release wrote, in `tests/releases`. Those files never change, and must always open.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{
    Daemon, FAKE_CLOCK, Mock, Postgres, confine, get, install_servers, post, send_text,
};

fn kept_from(release: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases").join(release)
}

/// A gateway on a copy of a release's config and data directory, just after they were written.
async fn take_over(release: &str, upstream: &Mock, flags: &[&str]) -> Daemon {
    install_servers().await;
    let kept = kept_from(release);
    let config = fs::read_to_string(kept.join("botpace.toml")).unwrap();
    let copy = |command: &mut Command, dir: &Path| {
        fs::create_dir(dir.join("data")).unwrap();
        for name in ["clock", "data/botpace.db", "data/outbox.db", "data/secret.key"] {
            fs::copy(kept.join(name), dir.join(name)).unwrap();
        }
        confine(command.args(flags), &format!("export NEWS_TOKEN=100:news; {FAKE_CLOCK}"));
    };
    Daemon::gateway_with(&upstream.url, &config, copy).await
}

#[tokio::test]
async fn the_limits_of_0_1_still_bind() {
    let upstream = Mock::accepting().await;
    let gateway = take_over("0.1", &upstream, &[]).await;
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
    finish_the_jobs_of_0_1(&take_over("0.1", &upstream, &[]).await, &upstream).await;
}

#[tokio::test]
async fn the_jobs_that_0_1_kept_in_postgres_are_whole_and_go_on() {
    let (server, upstream) = (Postgres::start(), Mock::accepting().await);
    server.sql(&fs::read_to_string(kept_from("0.1").join("postgres.sql")).unwrap());
    let flags = ["--postgres", &server.url(), "--secret-key-file", "data/secret.key"];
    finish_the_jobs_of_0_1(&take_over("0.1", &upstream, &flags).await, &upstream).await;
    assert_eq!(server.sql("SELECT count(*) FROM botpace.items WHERE stage = 4"), "5");
}

async fn finish_the_jobs_of_0_1(gateway: &Daemon, upstream: &Mock) {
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
