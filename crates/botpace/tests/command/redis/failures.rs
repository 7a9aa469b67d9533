//! Redis and gateways fail under traffic.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::{gateways, readiness, recount, until_ready, until_unready};
use crate::support::{Daemon, Mock, Redis, Sandbox, accept, flood, get, post, send_text, until};

const EACH: u64 = 100;

/// Each node gets a job for chats of its own.
pub(super) async fn start_jobs(nodes: &[Daemon]) -> Vec<u64> {
    let each = nodes.iter().zip(0..).map(|(node, place)| {
        node.submit(
            0,
            json!({ "recipients": Vec::from_iter(place * EACH + 1..=(place + 1) * EACH) }),
        )
    });
    join_all(each).await
}

pub(super) async fn assert_all_sent(nodes: &[Daemon], jobs: &[u64], sandbox: &Sandbox) {
    for (node, job) in nodes.iter().zip(jobs) {
        assert_eq!(node.until_done(*job).await["sent"], EACH);
    }
    assert_eq!(recount(sandbox).await.len() as u64, EACH * nodes.len() as u64);
}

#[tokio::test]
async fn traffic_outlives_a_killed_gateway_flushed_scripts_and_a_restart() {
    let (mut redis, sandbox) = tokio::join!(Redis::start(), Sandbox::strict("--latency 100ms"));
    let mut nodes: [_; 3] = gateways(&sandbox.url, &redis.url(), "").await;
    let jobs = start_jobs(&nodes).await;
    sandbox.until_more_arrive(20).await;
    nodes[2].kill().await;
    sandbox.until_more_arrive(20).await;
    redis.cli("script flush").await;
    sandbox.until_more_arrive(20).await;
    redis.cli("flushall").await;
    sandbox.until_more_arrive(20).await;
    redis.kill().await;
    redis.restart().await;

    for (node, job) in nodes[..2].iter().zip(jobs) {
        assert_eq!(node.until_done(job).await["sent"], EACH);
    }
    assert_eq!(recount(&sandbox).await.range(..=200).count(), 200);
}

#[tokio::test]
async fn a_chat_held_by_a_dead_gateway_frees_itself() {
    let hanging =
        Mock::start(
            async |seen| if seen.number == 0 { std::future::pending().await } else { accept() },
        );
    let (redis, upstream) = tokio::join!(Redis::start(), hanging);
    let [mut dying, survivor] = gateways(&upstream.url, &redis.url(), "").await;
    let doomed = tokio::spawn(send_text(&dying.url, 7));
    until(async || upstream.seen().len() == 1).await;
    doomed.abort();
    dying.kill().await;

    assert_eq!(send_text(&format!("{}/wait-30s", survivor.url), 7).await.status, 200);
    let seen = upstream.seen();
    assert!(seen[1].at - seen[0].at > Duration::from_secs(9));
}

#[tokio::test]
async fn a_gateway_holds_its_calls_until_redis_is_there() {
    let (mut redis, upstream) = tokio::join!(Redis::start(), Mock::accepting());
    redis.kill().await;
    let [node] = gateways(&upstream.url, &redis.url(), "").await;
    assert_eq!(readiness(&node).await, (503, "Redis does not answer".into()));
    let held = tokio::spawn(send_text(&format!("{}/wait-30s", node.url), 7));
    assert_eq!(send_text(&format!("{}/wait-2s", node.url), 8).await.status, 429);
    assert!(upstream.seen().is_empty());

    redis.restart().await;
    assert_eq!(held.await.unwrap().status, 200);
}

#[tokio::test]
async fn gateways_go_on_with_their_shares() {
    let (mut redis, sandbox) = tokio::join!(Redis::start(), Sandbox::strict(""));
    let nodes: [_; 3] = gateways(&sandbox.url, &redis.url(), "redis_outage_share = 0.33").await;
    let jobs = start_jobs(&nodes).await;
    sandbox.until_more_arrive(20).await;
    redis.kill().await;
    until_unready(&nodes).await;
    assert_eq!(readiness(&nodes[0]).await, (200, "degraded: Redis does not answer".into()));
    for _ in 0..4 {
        sandbox.until_more_arrive(20).await;
    }
    redis.restart().await;
    until_ready(&nodes).await;
    assert_all_sent(&nodes, &jobs, &sandbox).await;
}

#[tokio::test]
async fn traffic_follows_a_sentinel_failover() {
    let (mut master, sandbox) =
        tokio::join!(Redis::with("repl-diskless-sync-delay 0"), Sandbox::strict(""));
    let replica = Redis::with(&format!("replicaof 127.0.0.1 {}", master.port)).await;
    until(async || master.cli("info replication").await.contains("state=online")).await;
    let watch = format!(
        "sentinel monitor bots 127.0.0.1 {} 1\nsentinel down-after-milliseconds bots 1000",
        master.port
    );
    let sentinel = Redis::with(&watch).await;
    until(async || sentinel.cli("sentinel replicas bots").await.contains("master-link-status\nok"))
        .await;

    let url = format!("redis+sentinel://127.0.0.1:{},{}/bots", Redis::free_port(), sentinel.host());
    let nodes: [_; 2] = gateways(&sandbox.url, &url, "").await;
    let jobs = start_jobs(&nodes).await;
    sandbox.until_more_arrive(20).await;
    master.kill().await;
    assert_all_sent(&nodes, &jobs, &sandbox).await;
    assert!(replica.cli("info replication").await.contains("role:master"));
}

#[tokio::test]
async fn a_lift_that_redis_does_not_take_fails_and_a_later_one_lasts() {
    let once = Mock::start(async |seen| if seen.number == 0 { flood(7_200) } else { accept() });
    let (redis, upstream) = tokio::join!(Redis::start(), once);
    let [node] = gateways(&upstream.url, &redis.url(), "").await;
    send_text(&node.url, 7).await;
    until(async || redis.cli("hvals botpace:1:{board}:texts").await.contains("Frozen")).await;
    let lift = format!("{}/v1/freezes/lift", node.admin);
    let frozen = async |node: &Daemon| {
        get(&format!("{}/v1/freezes", node.admin)).await.json()["freezes"] != json!([])
    };

    redis.cli(&format!("replicaof 127.0.0.1 {}", Redis::free_port())).await;
    assert_eq!(post(&lift, json!({ "all": true })).await.status, 503);
    assert!(frozen(&node).await);
    redis.cli("replicaof no one").await;
    until(async || post(&lift, json!({ "all": true })).await.status == 200).await;

    let [newcomer] = gateways(&upstream.url, &redis.url(), "").await;
    assert_eq!(send_text(&newcomer.url, 7).await.status, 200);
    assert!(!frozen(&node).await && !frozen(&newcomer).await);
}
