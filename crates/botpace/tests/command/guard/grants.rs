//! What support does for one caller: grants, usage and resets.

use std::fs;

use serde_json::{Value, json};

use super::{TWO_AN_HOUR, passing, post_as};
use crate::support::{Daemon, Heard, Mock, Redis, get, post, until};

const TOKENS: &str = "guard.identity.tokens = [
    { token = 'a', bot = 42 }, { token = 'b', bot = 43 }, { token = 'v', bot = 44, tier = 'verified' },
]\n";

async fn grant(guard: &Daemon, grant: Value) -> Heard {
    post(&format!("{}/v1/grants", guard.admin), grant).await
}

async fn listed(guard: &Daemon) -> Vec<Value> {
    get(&format!("{}/v1/grants", guard.admin)).await.json()["grants"].as_array().unwrap().clone()
}

async fn count_of(guard: &Daemon, query: &str, limit: &str) -> Value {
    get(&format!("{}/v1/usage?{query}", guard.admin)).await.json()["limits"][limit]["count"].take()
}

#[tokio::test]
async fn a_grant_multiplies_one_callers_limits_and_survives_a_kill_as_its_removal_does() {
    let api = Mock::accepting().await;
    let mut guard = Daemon::guard("reasonspace", &api.url, &format!("{TOKENS}{TWO_AN_HOUR}")).await;
    let made = grant(&guard, json!({ "keys": { "bot_id": "42" }, "times": 2, "for": "24h" })).await;
    assert_eq!((made.status, &made.json()["seconds_left"]), (201, &json!(86_400)));
    guard.kill().await;
    guard.restart().await;
    assert_eq!(passing(9, |_| post_as(&guard.url, "a")).await, 4);
    assert_eq!(passing(9, |_| post_as(&guard.url, "b")).await, 2);
    assert_eq!(post_as(&guard.url, "a").await.json()["detail"], "msg:ch:42:c > 4/3600s");

    let shown =
        guard.cli("grants add token=s3cret --times 1.5 --for 1h --limit channel").await.unwrap();
    assert!(shown.contains("fingerprint=") && !shown.contains("warning"), "{shown}");
    assert_eq!(passing(9, |_| post_as(&guard.url, "s3cret")).await, 3);
    assert_eq!(guard.cli("grants list").await.unwrap().lines().count(), 3);

    let id = made.json()["id"].as_str().unwrap().to_owned();
    let removed = guard.cli(&format!("grants remove {id}")).await.unwrap();
    assert_eq!(removed, "Removed the grant for bot_id=42.\n");
    assert_eq!(count_of(&guard, "bot_id=42&channel=c", "channel").await, 2);
    let reset = guard.cli("grants reset bot_id=42 channel=c --limit channel").await.unwrap();
    assert_eq!(reset, "Reset the counter of channel, which stood at 4.\n");
    guard.kill().await;
    guard.restart().await;
    assert_eq!(
        (passing(9, |_| post_as(&guard.url, "a")).await, listed(&guard).await.len()),
        (2, 1)
    );
    for file in
        fs::read_dir(guard.dir.path().join(".local/state/botpace/guard-reasonspace")).unwrap()
    {
        assert!(!fs::read(file.unwrap().path()).unwrap().windows(6).any(|it| it == b"s3cret"));
    }
}

#[tokio::test]
async fn a_grant_or_a_reset_that_could_do_nothing_says_why() {
    let guard = Daemon::decider("pachca", "").await;
    for (change, cause) in [
        (json!({ "keys": {} }), "say whose limits"),
        (json!({ "keys": { "sendr": 1 } }), "did you mean `sender`?"),
        (json!({ "keys": { "email": "a@b" } }), "`email` is a secret"),
        (json!({ "keys": { "address": "10.0.0.0/8" } }), "one IP address"),
        (json!({ "keys": { "page": 1 } }), "name the limit"),
        (json!({ "limit": "dayly" }), "did you mean `daily`?"),
        (json!({ "times": 0 }), "from 0.01"),
        (json!({ "for": "24" }), "for: write a time"),
    ] {
        let mut asked = json!({ "keys": { "sender": 1 }, "times": 5, "for": "1h" });
        asked.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let heard = grant(&guard, asked).await;
        assert!(
            heard.status == 400 && heard.json()["error"].as_str().unwrap().contains(cause),
            "{heard:?}"
        );
    }
    let shown = guard.cli("grants add sender=1 --times 5 --for 1h").await.unwrap();
    assert!(shown.contains("the config gives `sender` no source"), "{shown}");
    let error = guard.cli("grants reset sender=1 --limit daily").await.unwrap_err();
    assert!(error.contains("give chat and sender"), "{error}");
    let error = guard.cli("grants usage s3cret").await.unwrap_err();
    assert!(error.contains("KEY=VALUE") && !error.contains("s3cret"), "{error}");
}

#[tokio::test]
async fn grants_reach_every_node_outlive_redis_and_stay_removed() {
    let (mut redis, api) = tokio::join!(Redis::start(), Mock::accepting());
    let config = format!("redis = '{}'\n{TOKENS}{TWO_AN_HOUR}", redis.url());
    let start = || Daemon::guard("reasonspace", &api.url, &config);
    let (one, mut two) = tokio::join!(start(), start());
    let of_bot = |bot: u32| json!({ "keys": { "bot_id": bot }, "times": 3, "for": "1h" });
    let id = grant(&one, of_bot(42)).await.json()["id"].as_str().unwrap().to_owned();
    grant(&one, of_bot(43)).await;
    until(async || listed(&two).await.len() == 2).await;
    assert_eq!(passing(20, |n| post_as(&[&one, &two][n % 2].url, "a")).await, 6);
    two.cli("grants reset bot_id=42 channel=c --limit channel").await.unwrap();
    assert_eq!(passing(20, |_| post_as(&one.url, "a")).await, 6);

    // The second node misses the removal, and is the first to meet an empty Redis.
    two.stop().await;
    one.cli(&format!("grants remove {id}")).await.unwrap();
    redis.kill().await;
    assert_eq!(grant(&one, of_bot(44)).await.status, 503);
    one.signal("STOP").await;
    redis.restart().await;
    two.restart().await;
    assert_eq!(post_as(&two.url, "b").await.status, 200);
    one.signal("CONT").await;
    let three = start().await;
    for guard in [&one, &two, &three] {
        let callers =
            async || Vec::from_iter(listed(guard).await.iter().map(|it| it["keys"].clone()));
        until(async || callers().await == [json!({ "bot_id": "43" })]).await;
    }
}

#[tokio::test]
async fn usage_shows_a_verified_bots_limits_and_a_penalty_its_real_wait_also_with_redis() {
    let (redis, api) = tokio::join!(Redis::start(), Mock::accepting());
    let daily = "guard.overrides.limits.channel = { count = 2, window = '24h', block = '1h' }";
    for shared in [String::new(), format!("redis = '{}'", redis.url())] {
        let guard =
            Daemon::guard("reasonspace", &api.url, &format!("{shared}\n{TOKENS}{daily}")).await;
        assert_eq!(count_of(&guard, "bot_id=44", "api").await, 5_000);
        assert_eq!(count_of(&guard, "bot_id=42", "api").await, 1_000);
        let by_token =
            post(&format!("{}/v1/usage", guard.admin), json!({ "token": "v" })).await.json();
        assert_eq!(by_token["known"], json!({ "bot_id": "44", "tier": "verified" }));

        assert_eq!(passing(3, |_| post_as(&guard.url, "a")).await, 2);
        let freezes = get(&format!("{}/v1/freezes", guard.admin)).await.json();
        assert!(freezes["freezes"][0]["seconds_left"].as_u64() > Some(86_000), "{freezes}");
    }
}
