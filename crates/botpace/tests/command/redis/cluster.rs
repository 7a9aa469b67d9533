//! Nodes on a Redis Cluster of three masters.

use futures_util::future::join_all;
use serde_json::json;

use super::failures::{assert_all_sent, start_jobs};
use super::{gateways, readiness};
use crate::support::{Daemon, Heard, Mock, Redis, Sandbox, post, until};

/// Also gives its URL.
async fn cluster() -> (Vec<Redis>, String) {
    let member = async |()| {
        let config = "cluster-enabled yes\ncluster-require-full-coverage no\ncluster-port";
        Redis::with(&format!("{config} {}", Redis::free_port())).await
    };
    let members = join_all([(); 3].map(member)).await;
    let hosts: Vec<_> = members.iter().map(Redis::host).collect();
    let bus = members[0].cli("config get cluster-port").await;
    for (member, slots) in members.iter().zip(["0 5460", "5461 10922", "10923 16383"]) {
        member.cli(&format!("cluster addslotsrange {slots}")).await;
        member
            .cli(&format!(
                "cluster meet 127.0.0.1 {} {}",
                members[0].port,
                bus.lines().nth(1).unwrap()
            ))
            .await;
    }
    for member in &members {
        until(async || member.cli("cluster info").await.contains("cluster_slots_ok:16384")).await;
    }

    for member in &members {
        until(async || member.cli("cluster info").await.contains("cluster_state:ok")).await;
    }
    (members, format!("redis+cluster://{}", hosts.join(",")))
}

fn send(base: &str, bot: u32) -> impl Future<Output = Heard> + use<> {
    post(&format!("{base}/bot{bot}:a/sendMessage"), json!({ "chat_id": -5, "text": "a" }))
}

#[tokio::test]
async fn gateways_and_guards_run_on_a_cluster() {
    let ((members, url), sandbox) = tokio::join!(cluster(), Sandbox::strict(""));
    let nodes: [_; 2] = gateways(&sandbox.url, &url, "").await;
    let jobs = start_jobs(&nodes).await;
    sandbox.until_more_arrive(20).await;
    join_all(members.iter().map(|member| member.cli("script flush"))).await;
    assert_all_sent(&nodes, &jobs, &sandbox).await;

    assert!(
        join_all((1..=30).map(|bot| send(&nodes[0].url, bot)))
            .await
            .iter()
            .all(|it| it.status == 200)
    );
    for member in &members {
        assert!(member.cli("keys *:count:*").await.contains("count"), "the bots share one member");
    }

    let api = Mock::accepting().await;
    let config = format!("redis = '{url}'\n[guard.overrides.limits.chat]\nwindow = '1h'");
    let guard = Daemon::guard("telegram", &api.url, &config).await;
    assert_eq!([send(&guard.url, 1).await.status, send(&guard.url, 1).await.status], [200, 429]);
}

#[tokio::test]
async fn when_a_master_dies_the_bots_on_the_others_are_served() {
    for dying in 0..3 {
        let ((mut members, url), upstream) = tokio::join!(cluster(), Mock::accepting());
        let [node] = gateways(&upstream.url, &url, "").await;
        let mut is_on_it = Vec::new();
        for bot in 1..=24 {
            let before = members[dying].cli("keys *:count:*").await;
            assert_eq!(send(&node.url, bot).await.status, 200);
            let after = members[dying].cli("keys *:count:*").await;
            is_on_it.push(after.lines().any(|key| !before.contains(key)));
        }
        assert!(is_on_it.contains(&true) && is_on_it.contains(&false));

        members[dying].kill().await;
        until(async || readiness(&node).await.1 != "ok").await;
        assert_eq!(readiness(&node).await.0, 200);
        let heard = join_all((1..=24).map(|bot| send(&format!("{}/wait-4s", node.url), bot))).await;
        assert_eq!(Vec::from_iter(heard.iter().map(|it| it.status != 200)), is_on_it);
    }
}

/// The docs tell an owner to let the guards fail open first.
#[tokio::test]
async fn guards_that_fail_open_serve_while_their_slot_is_moved() {
    let ((members, url), api) = tokio::join!(cluster(), Mock::accepting());
    let config = |on_failure: &str| {
        format!(
            "redis = '{url}'\n[guard]\non_failure = '{on_failure}'\noverrides.limits.chat.window = '1h'"
        )
    };
    let guard = Daemon::guard("telegram", &api.url, &config("closed")).await;
    assert_eq!(send(&guard.url, 1).await.status, 200);
    guard.reload(&config("open"), "reloaded").await;

    let counters = join_all(members.iter().map(|it| it.cli("keys *guard*"))).await;
    let place = counters.iter().position(|keys| !keys.trim().is_empty()).unwrap();
    let (from, to) = (&members[place], &members[(place + 1) % 3]);
    let slot =
        from.cli(&format!("cluster keyslot {}", counters[place].lines().next().unwrap())).await;
    let (slot, [from_id, to_id]) =
        (slot.trim(), [from.cli("cluster myid").await, to.cli("cluster myid").await]);
    to.cli(&format!("cluster setslot {slot} importing {}", from_id.trim())).await;
    from.cli(&format!("cluster setslot {slot} migrating {}", to_id.trim())).await;
    for (key, bot) in from.cli(&format!("cluster getkeysinslot {slot} 1000")).await.lines().zip(2..)
    {
        assert_eq!(send(&guard.url, bot).await.status, 200);
        from.cli(&format!("migrate 127.0.0.1 {} {key} 0 5000", to.port)).await;
    }
    for member in [to, from] {
        assert_eq!(
            member.cli(&format!("cluster setslot {slot} node {}", to_id.trim())).await.trim(),
            "OK"
        );
    }
    until(async || readiness(&guard).await.1 == "ok").await;
    until(async || send(&guard.url, 1).await.status == 429).await;
}
