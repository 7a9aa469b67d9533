//! Gateways share one token's budget, and what the platform has said.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::{gateways, recount, until_ready};
use crate::support::{
    Daemon, Mock, Redis, Sandbox, TOKEN, accept, flood, get, post, relays, send_text, until,
};

#[tokio::test]
async fn three_gateways_share_one_budget_and_take_turns() {
    let (redis, sandbox) = tokio::join!(Redis::start(), Sandbox::strict("--latency 20ms"));
    let nodes: [_; 3] = gateways(&sandbox.url, &redis.url(), "").await;
    let sends = |node: &Daemon, chats: std::ops::Range<i64>| {
        join_all(chats.map(|chat| send_text(&node.url, chat)).collect::<Vec<_>>())
    };
    let (busy, second, third) = tokio::join!(
        sends(&nodes[0], 1..121),
        sends(&nodes[1], 201..221),
        sends(&nodes[2], 301..321)
    );
    assert!(busy.iter().chain(&second).chain(&third).all(|heard| heard.status == 200));
    assert_eq!(recount(&sandbox).await.len(), 160);

    let arrivals = sandbox.arrivals().await;
    let is_of_busy =
        |it: &serde_json::Value| it["keys"]["chat"].as_str().unwrap().parse::<i64>().unwrap() < 200;
    assert!(arrivals[100..].iter().all(is_of_busy), "the busy node kept the others waiting");
    assert!(!redis.cli("keys *").await.contains("s3cret"));
}

#[tokio::test]
async fn a_reply_passes_other_nodes_broadcasts() {
    let (redis, sandbox) = tokio::join!(Redis::start(), Sandbox::strict(""));
    let nodes: [_; 3] = gateways(&sandbox.url, &redis.url(), "").await;
    nodes[0].submit(300, json!({})).await;
    nodes[1].submit(0, json!({ "recipients": Vec::from_iter(301..600) })).await;
    until(async || sandbox.arrivals().await.len() > 40).await;
    let replies = (1_001..1_011).map(|chat| send_text(&format!("{}/reply", nodes[2].url), chat));
    assert!(join_all(replies).await.iter().all(|heard| heard.status == 200));

    recount(&sandbox).await;
    let arrivals = sandbox.arrivals().await;
    let places =
        (0..arrivals.len()).filter(|it| arrivals[*it]["keys"]["chat"].as_str().unwrap().len() == 4);
    let places: Vec<_> = places.collect();
    // Equal turns would spread the ten over 28 places.
    assert!(places[9] - places[0] < 20, "{places:?}");
}

#[tokio::test]
async fn a_chat_has_one_call_in_flight_across_nodes() {
    let [in_flight, most] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let slow = Mock::start(move |_| {
        let (in_flight, most) = (in_flight.clone(), most.clone());
        async move {
            most.fetch_max(in_flight.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            tokio::time::sleep(Duration::from_millis(100)).await;
            in_flight.fetch_sub(1, Ordering::SeqCst);
            accept()
        }
    });
    let (redis, slow) = tokio::join!(Redis::start(), slow);
    let roomy = "[platforms.telegram.overrides.limits.chat]\ncount = 100";
    let nodes: [_; 3] = gateways(&slow.url, &redis.url(), roomy).await;
    let sends = nodes.iter().cycle().take(9).enumerate().map(|(number, node)| {
        post(
            &format!("{}/bot{TOKEN}/sendMessage", node.url),
            json!({ "chat_id": 7, "text": number.to_string() }),
        )
    });
    assert!(join_all(sends).await.iter().all(|heard| heard.status == 200));
    assert_eq!((slow.seen().len(), seen.load(Ordering::SeqCst)), (9, 1));
}

#[tokio::test]
async fn a_freeze_binds_every_node_and_outlives_redis() {
    let once = Mock::start(async |seen| if seen.number == 0 { flood(7_200) } else { accept() });
    let (mut redis, upstream) = tokio::join!(Redis::start(), once);
    let nodes: [_; 2] = gateways(&upstream.url, &redis.url(), "").await;
    for node in &nodes {
        assert_eq!(send_text(&node.url, 7).await.status, 429);
    }

    redis.kill().await;
    redis.restart().await;
    until(async || redis.cli("hvals botpace:1:{board}:texts").await.contains("Frozen")).await;
    let [newcomer] = gateways(&upstream.url, &redis.url(), "").await;
    assert_eq!(send_text(&newcomer.url, 7).await.status, 429);
    assert_eq!(upstream.seen().len(), 1);

    until_ready(&nodes).await;
    newcomer.cli("freezes lift --all").await.unwrap();
    for node in &nodes {
        until(async || {
            get(&format!("{}/v1/freezes", node.admin)).await.json()["freezes"] == json!([])
        })
        .await;
    }
    assert_eq!(send_text(&nodes[0].url, 7).await.status, 200);
}

#[tokio::test]
async fn a_lesson_reaches_every_node() {
    let (redis, sandbox) = tokio::join!(Redis::start(), Sandbox::strict(""));
    let too_bold = "[platforms.telegram.overrides.limits.overall]\ncount = 60";
    let [teacher, pupil] = gateways(&sandbox.url, &redis.url(), too_bold).await;
    teacher.submit(600, json!({})).await;
    let learned =
        async |node: &Daemon| get(&format!("{}/v1/learned", node.admin)).await.json().to_string();
    assert!(!learned(&pupil).await.contains("overall"));
    until(async || learned(&pupil).await.contains("overall")).await;
}

#[tokio::test]
async fn redis_may_need_tls_and_a_password() {
    let (redis, upstream) = tokio::join!(Redis::with("requirepass hush-hush"), Mock::accepting());
    let (address, authority) = relays::tls("127.0.0.1", redis.host().parse().unwrap()).await;
    let start = async |password: &str| {
        let config = format!("redis = 'rediss://:{password}@{address}'\nredis_ca_file = 'ca.pem'");
        let write = |_: &mut _, dir: &std::path::Path| {
            std::fs::write(dir.join("ca.pem"), &authority).unwrap();
        };
        Daemon::gateway_with(&upstream.url, &config, write).await
    };
    assert_eq!(send_text(&start("hush-hush").await.url, 7).await.status, 200);

    let locked_out = start("hush-not").await;
    assert_eq!(send_text(&locked_out.never_holding(), 8).await.status, 429);
    let log = locked_out.log();
    assert!(log.contains("WRONGPASS") && !log.contains("hush"), "{log}");

    let error = locked_out.cli("serve --redis redis://:hush@a,b").await.unwrap_err();
    assert!(error.contains("names several hosts") && !error.contains("hush"), "{error}");
}

#[tokio::test]
async fn three_gateways_keep_within_a_limit_that_they_learn() {
    let brief = "extends = 'discord'\nlimits.route.window = '1s'";
    let sandbox = Sandbox::with_file("--profile file.toml --latency 10ms", brief).await;
    let redis = Redis::start().await;
    let config = format!("redis = '{}'", redis.url());
    let gateways = join_all((0..3).map(|_| Daemon::gateway(&sandbox.url, &config))).await;
    let calls = gateways.iter().cycle().take(30).map(|gateway| {
        post(&format!("{}/discord/api/v10/webhooks/5/a", gateway.url), json!({ "content": "x" }))
    });
    assert!(join_all(calls).await.iter().all(|heard| heard.status == 204));
    let arrivals = sandbox.arrivals().await;
    let times: Vec<_> = arrivals.iter().map(|it| it["at_us"].as_u64().unwrap()).collect();
    assert!(
        times.len() == 30 && times.windows(6).all(|it| it[5] - it[0] >= 1_000_000),
        "{times:?}"
    );
}

/// Hosts that bill by the command count those inside scripts too.
#[tokio::test]
async fn an_idle_node_gives_redis_under_one_command_a_second() {
    let (redis, upstream) = tokio::join!(Redis::start(), Mock::accepting());
    let nodes: [_; 1] = gateways(&upstream.url, &redis.url(), "").await;
    until_ready(&nodes).await;
    tokio::time::sleep(Duration::from_secs(4)).await;
    let started = std::time::Instant::now();
    redis.cli("config resetstat").await;
    tokio::time::sleep(Duration::from_secs(12)).await;
    let stats = redis.cli("info stats").await;
    let commands =
        stats.lines().find_map(|it| it.strip_prefix("total_commands_processed:")).unwrap();
    assert!(commands.parse::<u64>().unwrap() <= started.elapsed().as_secs(), "{commands}");
}
