//! Several nodes on one real Redis.

mod accounts;
mod cluster;
mod failures;
mod gateways;
mod guards;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::support::{Daemon, Sandbox, get, until};

async fn gateways<const N: usize>(upstream: &str, redis: &str, config: &str) -> [Daemon; N] {
    let config = format!("redis = '{redis}'\n{config}");
    let all = join_all([(); N].map(|()| Daemon::gateway(upstream, &config))).await;
    all.try_into().ok().unwrap()
}

async fn readiness(node: &Daemon) -> (u16, String) {
    let heard = get(&format!("{}/readyz", node.admin)).await;
    (heard.status, String::from_utf8_lossy(&heard.body).trim().to_owned())
}

/// Returns how long it took.
async fn until_ready(nodes: &[Daemon]) -> Duration {
    let started = Instant::now();
    for node in nodes {
        until(async || readiness(node).await.1 == "ok").await;
    }
    started.elapsed()
}

async fn until_unready(nodes: &[Daemon]) {
    for node in nodes {
        until(async || readiness(node).await.1.contains("Redis")).await;
    }
}

/// The chats that were reached: each once, none refused, and never over 30 in a second.
async fn recount(sandbox: &Sandbox) -> BTreeSet<i64> {
    let arrivals = sandbox.arrivals().await;
    assert!(arrivals.iter().all(|it| it["status"] == 200), "{arrivals:?}");
    let mut times: Vec<_> = arrivals.iter().map(|it| it["at_us"].as_u64().unwrap()).collect();
    times.sort_unstable();
    assert!(times.windows(31).all(|run| run[30] - run[0] >= 1_000_000));
    let chat = |it: &serde_json::Value| it["keys"]["chat"].as_str().unwrap().parse().unwrap();
    let chats: BTreeSet<_> = arrivals.iter().map(chat).collect();
    assert_eq!(chats.len(), arrivals.len(), "somebody got two copies");
    chats
}
