//! Gateways on a PostgreSQL server that the test starts.

use std::collections::HashSet;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Daemon, Postgres, Redis, Sandbox, botpace, get, run, send_text, until};

pub(super) const SECRET: &str = "the same on every node";
/// The window of a job that sends 30 calls a second: no more can be in flight.
const MOST_IN_FLIGHT: u64 = 16 + 30;

pub(super) async fn gateway(sandbox: &Sandbox, url: &str, flags: &[&str]) -> Daemon {
    Daemon::gateway_with(&sandbox.url, "", |command, _| {
        command.args(["--postgres", url]).args(flags).env("BOTPACE_SECRET_KEY", SECRET);
    })
    .await
}

/// Why a gateway does not start.
pub(super) async fn refusal(url: &str, secret: &str) -> String {
    let dir = TempDir::new().unwrap();
    let mut command = botpace(dir.path(), "serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0");
    command.env("BOTPACE_POSTGRES", url).env("BOTPACE_SECRET_KEY", secret);
    let refusal = run(&mut command).await.unwrap_err();
    assert!(!refusal.contains("s3cret"), "{refusal}");
    refusal
}

/// Compares what a gateway says of these jobs with what the platform got. Tells how many are
/// unknown.
pub(super) async fn recount(
    sandbox: &Sandbox,
    gateway: &Daemon,
    jobs: &[u64],
    expected: usize,
) -> u64 {
    let mut recipients = Vec::new();
    for job in jobs {
        gateway.until_done(*job).await;
        recipients.extend(gateway.recipients(*job).await);
    }
    let mut arrivals = sandbox.arrivals().await;
    arrivals.retain(|it| it["status"] == 200);
    let chats: HashSet<&Value> = arrivals.iter().map(|it| &it["keys"]["chat"]).collect();
    assert_eq!(chats.len(), arrivals.len(), "somebody got two copies");
    assert_eq!(recipients.len(), expected);
    for it in &recipients {
        let has_arrived = chats.contains(&it["chat_id"]);
        assert!(it["state"] == "unknown" || it["state"] == "sent" && has_arrived, "{it}");
    }
    recipients.iter().filter(|it| it["state"] == "unknown").count() as u64
}

pub(super) async fn queue(gateway: &Daemon, chat: i64) -> u64 {
    let heard = send_text(&format!("{}/queue", gateway.url), chat).await;
    assert_eq!(heard.header("botpace-outcome"), "queued");
    heard.header("botpace-job").parse().unwrap()
}

#[tokio::test]
async fn three_gateways_outlast_a_pause_a_kill_and_a_crash_of_the_database() {
    let (mut server, redis) = (Postgres::start(), Redis::start().await);
    let (sandbox, mut gateways) = (Sandbox::strict("--latency 30ms").await, Vec::new());
    for _ in 0..3 {
        gateways.push(gateway(&sandbox, &server.url(), &["--redis", &redis.url()]).await);
    }
    assert!(refusal(&server.url(), SECRET).await.contains("--redis"));
    let job = gateways[0].submit(400, json!({})).await;
    let progress = async |gateway: &Daemon| {
        let sent = gateway.count(job, "sent").await;
        until(async || gateway.count(job, "sent").await >= sent + 50).await;
    };
    // Nodes are numbered from 1 as they start.
    let holder = |server: &Postgres| {
        let owner = server.sql(&format!("SELECT owner FROM botpace.jobs WHERE id = {job}"));
        owner.parse::<usize>().unwrap() - 1
    };

    progress(&gateways[0]).await;
    let paused = holder(&server);
    let calls = queue(&gateways[paused], 1_001).await;
    gateways[paused].signal("STOP").await;
    progress(&gateways[(paused + 1) % 3]).await;
    gateways[paused].signal("CONT").await;

    let killed = holder(&server);
    assert_ne!(killed, paused);
    queue(&gateways[killed], 1_002).await;
    gateways[killed].kill().await;
    progress(&gateways[paused]).await;

    queue(&gateways[paused], 1_003).await;
    server.stop();
    server.start_again();
    assert!(server.sql("SELECT count(*) FROM botpace.items WHERE stage < 4") != "0");
    assert!(recount(&sandbox, &gateways[paused], &[job, calls], 403).await <= 2 * MOST_IN_FLIGHT);
    assert_eq!(server.sql("SELECT count(*) FROM botpace.nodes"), "2");
}

#[tokio::test]
async fn a_gateway_rides_out_a_crash_of_the_database() {
    let (mut server, sandbox) = (Postgres::start(), Sandbox::strict("--latency 30ms").await);
    let gateway = gateway(&sandbox, &server.url(), &[]).await;
    let job = gateway.submit(150, json!({})).await;
    sandbox.until_more_arrive(30).await;
    let calls = queue(&gateway, 1_001).await;

    server.stop();
    let ready = format!("{}/readyz", gateway.admin);
    until(async || get(&ready).await.status == 503).await;
    assert_eq!(send_text(&format!("{}/queue", gateway.url), 1_002).await.status, 503);
    assert_eq!(send_text(&gateway.url, 1_003).await.status, 200, "a held call needs no database");
    server.start_again();
    until(async || get(&ready).await.status == 200).await;

    assert_eq!(recount(&sandbox, &gateway, &[job, calls], 151).await, 0);
    assert!(!(gateway.log() + &server.dump()).contains("s3cret"));
}

#[tokio::test]
async fn without_redis_a_second_gateway_is_refused_until_the_first_has_died() {
    let (server, sandbox) = (Postgres::start(), Sandbox::strict("--latency 30ms").await);
    let mut first = gateway(&sandbox, &server.url(), &[]).await;
    assert!(refusal(&server.url(), SECRET).await.contains("give every node the same --redis"));
    let job = first.submit(150, json!({})).await;
    sandbox.until_more_arrive(30).await;
    let calls = queue(&first, 1_001).await;
    first.kill().await;

    let second = gateway(&sandbox, &server.url(), &[]).await;
    assert!(recount(&sandbox, &second, &[job, calls], 151).await <= MOST_IN_FLIGHT);
}

#[tokio::test]
async fn without_redis_a_gateway_that_was_replaced_while_it_stood_still_stops() {
    let (server, sandbox) = (Postgres::start(), Sandbox::strict("--latency 30ms").await);
    let mut first = gateway(&sandbox, &server.url(), &[]).await;
    let job = first.submit(150, json!({})).await;
    sandbox.until_more_arrive(30).await;
    first.signal("STOP").await;

    let second = gateway(&sandbox, &server.url(), &[]).await;
    sandbox.until_more_arrive(30).await;
    first.signal("CONT").await;
    assert!(
        !first.exit().await.success()
            && first.log().contains("taken over this PostgreSQL database")
    );
    assert!(recount(&sandbox, &second, &[job], 150).await <= MOST_IN_FLIGHT);
}

#[tokio::test]
async fn a_mistake_is_named_without_the_password() {
    let (server, sandbox) = (Postgres::start(), Sandbox::tolerant().await);
    let url = server.url();
    drop(gateway(&sandbox, &url, &[]).await);
    for (url, secret, expected) in [
        (url.clone(), "", "needs a secret key"),
        (url.clone(), "another key altogether", "is not the one"),
        (url.replace("pg-s3cret", "wrong-s3cret"), SECRET, "password authentication failed"),
        (url.replace("pg-s3cret", "p@s3cret"), SECRET, "percent-encoded"),
        (url.clone() + "&sslcert=a.pem", SECRET, "client certificates are not supported"),
        (url.clone() + "&sslmode=strict", SECRET, "`sslmode` is one of"),
        (url.clone() + "&schema=public", SECRET, "remove the parameter"),
        (url.replace(":pg-s3cret", ""), SECRET, "in the URL or in PGPASSWORD"),
        (url.replace("postgres://", "mysql://"), SECRET, "write postgres://"),
    ] {
        let refusal = refusal(&url, secret).await;
        assert!(refusal.contains(expected), "{refusal}");
    }
    assert_eq!(server.sql("SELECT count(*) FROM botpace.nodes"), "1");
}
