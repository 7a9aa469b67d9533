//! What each release wrote, in `tests/releases`. Those files never change, and must always open.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{
    Daemon, FAKE_CLOCK, Mock, Postgres, Redis, confine, get, install_servers, post, send, send_text,
};

fn kept_from(release: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases").join(release)
}

/// A gateway on a copy of a release's config and data directory, just after they were written.
async fn take_over(release: &str, upstream: &Mock, flags: &[&str]) -> Daemon {
    install_servers().await;
    let kept = kept_from(release);
    let config = fs::read_to_string(kept.join("botpace.toml")).unwrap();
    Daemon::gateway_with(&upstream.url, &config, |command, dir| {
        start_on_copy(&kept, command.args(flags), dir);
    })
    .await
}

fn start_on_copy(kept: &Path, command: &mut Command, dir: &Path) {
    let copied = std::process::Command::new("cp").arg("-Rn").arg(kept.join(".")).arg(dir).output();
    assert!(copied.is_ok() && dir.join("clock").exists());
    confine(command, &format!("export NEWS_TOKEN=100:news; {FAKE_CLOCK}"));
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

/// Journal 3, outbox 2 on SQLite and on PostgreSQL, history 1, and the config's keys of that time.
const DECEMBER_2026: &str = "2026-12";

#[tokio::test]
async fn the_audience_plan_history_and_freeze_of_december_2026_are_whole() {
    let upstream = Mock::accepting().await;
    let gateway = take_over(DECEMBER_2026, &upstream, &[]).await;
    let history = get(&format!("{}/v1/history/calls?outcome=rate_limited", gateway.admin)).await;
    assert_eq!(history.json()["calls"][0]["chat"], "7");
    assert_eq!(send_text(&gateway.never_holding(), 7).await.verdict(), "429 freeze");
    finish_the_jobs_of_december_2026(&gateway, &upstream).await;
}

#[tokio::test]
async fn the_audience_and_plan_that_december_2026_kept_in_postgres_are_whole() {
    let (server, upstream) = (Postgres::start(), Mock::accepting().await);
    server.sql(&fs::read_to_string(kept_from(DECEMBER_2026).join("postgres.sql")).unwrap());
    let flags = ["--postgres", &server.url(), "--secret-key-file", "data/secret.key"];
    let gateway = take_over(DECEMBER_2026, &upstream, &flags).await;
    finish_the_jobs_of_december_2026(&gateway, &upstream).await;
}

async fn finish_the_jobs_of_december_2026(gateway: &Daemon, upstream: &Mock) {
    let cli =
        async |args: &str| gateway.cli(&format!("{args} --config botpace.toml")).await.unwrap();
    let audience = cli("audience export --bot news").await;
    assert!(audience.contains("opted_out") && audience.contains("Europe/Kyiv"), "{audience}");
    assert!(cli("jobs show 1").await.contains("09:00-21:00"));
    for post in [1, 2] {
        cli(&format!("jobs move 2 {post} --at now")).await;
    }
    cli("jobs resume 3").await;
    assert_eq!(gateway.until_done(2).await["sent"], 2);
    assert_eq!(gateway.until_done(3).await["sent"], 1);
    let sent = format!("{:?}", Vec::from_iter(upstream.seen().into_iter().map(|it| it.tail)));
    assert_eq!(upstream.seen().len(), 3, "{sent}");
    for expected in ["Asparagus", "Islands", "https://shop.example/11"] {
        assert!(sent.contains(expected), "{expected} is not in {sent}");
    }
}

#[tokio::test]
async fn a_grant_of_december_2026_still_holds() {
    install_servers().await;
    let api = Mock::accepting().await;
    let args = format!("guard --limit 2/24h --data-dir guard --upstream {}", api.url);
    let guard =
        Daemon::start(&args, "", |it, dir| start_on_copy(&kept_from(DECEMBER_2026), it, dir));
    let guard = guard.await;
    // Three times two calls were allowed, and two have been made.
    let mut statuses = Vec::new();
    for _ in 0..5 {
        let request = http::Request::get(&guard.url).header("authorization", "Bearer abc");
        statuses.push(send(request.body(String::new()).unwrap()).await.status);
    }
    assert_eq!(statuses, [200, 200, 200, 200, 429]);
}

#[tokio::test]
async fn a_grant_that_december_2026_left_in_redis_reaches_a_new_guard() {
    let (redis, kept) = (Redis::start().await, kept_from(DECEMBER_2026));
    for command in fs::read_to_string(kept.join("redis.txt")).unwrap().lines() {
        redis.cli(command).await;
    }
    // Redis runs on the real clock, by which the note would end one day.
    redis.cli("ZADD botpace:1:{board}:ends 4000000000000 grant:4e97780b778baaae").await;
    let args = format!("guard --limit 2/24h --decide-only --redis {}", redis.url());
    let guard = Daemon::start(&args, "", |command, dir| start_on_copy(&kept, command, dir)).await;
    let grants = get(&format!("{}/v1/grants", guard.admin)).await.json();
    assert_eq!(grants["grants"][0]["reason"], "Launch");
}
