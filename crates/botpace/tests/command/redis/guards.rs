//! Guards share their counters and penalties.

use futures_util::future::join_all;
use http::Request;
use serde_json::json;

use super::{readiness, until_ready, until_unready};
use crate::support::{Daemon, Heard, Mock, Redis, get, post, send, until};

const HOURLY: &str = "[guard.overrides.limits.channel]\ncount = 4\nwindow = '1h'\n";

async fn guard(profile: &str, api: &Mock, redis: &Redis, config: &str) -> Daemon {
    Daemon::guard(profile, &api.url, &format!("redis = '{}'\n{config}", redis.url())).await
}

fn call(guard: &Daemon, method: &str, token: &str) -> impl Future<Output = Heard> + use<> {
    let url = format!("{}/api/bot/spaces/s/channels/c/messages", guard.url);
    let request = Request::builder().method(method).uri(url);
    send(request.header("authorization", format!("Bot {token}")).body(String::new()).unwrap())
}

#[tokio::test]
async fn three_guards_admit_exactly_the_limit() {
    let (redis, api) = tokio::join!(Redis::start(), Mock::accepting());
    let guards = join_all([(); 3].map(|()| guard("reasonspace", &api, &redis, HOURLY))).await;
    let heard = join_all(guards.iter().cycle().take(60).map(|it| call(it, "POST", "a"))).await;
    let count = |status| heard.iter().filter(|it| it.status == status).count();
    assert_eq!((count(200), count(429), api.seen().len()), (4, 56, 4));
    assert_eq!(call(&guards[0], "POST", "b").await.status, 200);
}

#[tokio::test]
async fn a_penalty_binds_every_guard_and_outlives_redis() {
    let (mut redis, api) = tokio::join!(Redis::start(), Mock::accepting());
    let blocking = format!("{HOURLY}block = '2h'");
    let guards = join_all([(); 2].map(|()| guard("reasonspace", &api, &redis, &blocking))).await;
    join_all([(); 5].map(|()| call(&guards[0], "POST", "a"))).await;
    let listed = async |it: &Daemon| {
        get(&format!("{}/v1/freezes", it.admin)).await.json()["freezes"] != json!([])
    };
    until(async || listed(&guards[1]).await).await;

    redis.kill().await;
    until_unready(&guards).await;
    redis.restart().await;
    until_ready(&guards).await;
    assert_eq!(call(&guards[1], "POST", "a").await.status, 429);
    assert_eq!(call(&guards[1], "POST", "b").await.status, 200);

    post(&format!("{}/v1/freezes/lift", guards[1].admin), json!({ "all": true })).await;
    assert_eq!(call(&guards[0], "POST", "a").await.status, 200);
    until(async || !listed(&guards[0]).await).await;
}

#[tokio::test]
async fn without_redis_a_guard_fails_closed_or_open() {
    let (mut redis, api) = tokio::join!(Redis::start(), Mock::accepting());
    redis.kill().await;
    let open = "[guard]\non_failure = 'open'";
    let guards =
        join_all(["", open].map(|config| guard("reasonspace", &api, &redis, config))).await;

    let (sent, read) = (call(&guards[0], "POST", "a").await, call(&guards[0], "GET", "a").await);
    assert_eq!((sent.status, sent.header("retry-after")), (429, "5"));
    assert!(sent.json()["detail"].is_string());
    assert_eq!((read.status, read.headers.get("retry-after")), (429, None));
    assert_eq!(call(&guards[1], "POST", "a").await.status, 200);
    assert_eq!((readiness(&guards[0]).await.0, readiness(&guards[1]).await.0), (503, 200));

    redis.restart().await;
    until_ready(&guards).await;
    assert_eq!(call(&guards[0], "POST", "a").await.status, 200);

    // It would pass if it waited for a Redis that is only slow.
    redis.cli("client pause 3000 all").await;
    assert_eq!(call(&guards[0], "POST", "c").await.header("retry-after"), "5");
}
