use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::Response;
use serde_json::json;

use super::{TWO_AN_HOUR, passing, post_as, post_with};
use crate::support::{Daemon, Mock, Redis, Seen, accept, get, until};

const LOOKUP: &str =
    "[guard.identity.lookup]\nurl = '/me?full=1'\nfields = { bot = '/id', tier = '/plan' }\n";
const PER_ADDRESS: &str = "[guard.overrides]
    keys.address.from = ['address']
    limits.address = { per = ['address'], everywhere = true, count = 6, window = '1h' }\n";

/// It knows the tokens `ID.PLAN…`, and its auth endpoint fails while the switch is on.
async fn api() -> (Mock, Arc<AtomicBool>) {
    let failing = Arc::<AtomicBool>::default();
    let switch = failing.clone();
    let script = move |seen: Seen| {
        let token = seen.head.headers["authorization"].to_str().unwrap().strip_prefix("Bot ");
        let parts: Vec<_> = token.unwrap_or_default().split('.').collect();
        let (status, body) = match parts[..] {
            _ if seen.head.uri == "/me?full=1" && failing.load(Ordering::Relaxed) => {
                (500, json!({}))
            }
            [id, plan, ..] => (200, json!({ "id": id.parse::<u32>().unwrap(), "plan": plan })),
            _ => (401, json!({})),
        };
        std::future::ready(Response::builder().status(status).body(body.to_string().into()).ok())
    };
    (Mock::start(script).await, switch)
}

fn lookups(api: &Mock) -> usize {
    api.seen().iter().filter(|seen| seen.head.uri == "/me?full=1").count()
}

#[tokio::test]
async fn a_token_is_looked_up_once_and_a_bots_tokens_share_its_budget() {
    let (api, _) = api().await;
    let guard = Daemon::guard("reasonspace", &api.url, &format!("{LOOKUP}{TWO_AN_HOUR}")).await;
    // A spelling that the API rejects must not give the token a budget of its own.
    assert_eq!(post_with(&guard.url, &[("authorization", "Nonsense 7.free.0")]).await.status, 401);
    assert_eq!(passing(20, |n| post_as(&guard.url, &format!("7.free.{}", n % 2))).await, 2);
    assert_eq!(passing(30, |_| post_as(&guard.url, "8.verified")).await, 25);
    assert_eq!(lookups(&api), 4);
    assert_eq!(post_as(&guard.url, "7.free.1").await.json()["detail"], "msg:ch:7:c > 2/3600s");
}

#[tokio::test]
async fn while_the_look_up_fails_known_tokens_go_on_and_new_ones_follow_the_policy() {
    let (api, failing) = api().await;
    let config = format!("{LOOKUP}cache = '1ms'\n{TWO_AN_HOUR}");
    let guard = Daemon::guard("reasonspace", &api.url, &config).await;
    assert_eq!(post_as(&guard.url, "7.verified").await.status, 200);
    failing.store(true, Ordering::Relaxed);
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    assert_eq!((passing(9, |_| post_as(&guard.url, "7.verified")).await, lookups(&api)), (9, 2));

    let closed = post_as(&guard.url, "8.s3cret").await;
    assert_eq!((closed.status, closed.header("retry-after")), (429, "5"));
    guard.reload(&format!("[guard]\non_failure = 'open'\n{config}"), "reloaded").await;
    assert_eq!(passing(5, |_| post_as(&guard.url, "8.s3cret")).await, 2);
    assert!(guard.log().contains("the endpoint answered 500") && !guard.log().contains("s3cret"));
}

#[tokio::test]
async fn a_flood_of_forged_tokens_is_stopped_at_its_address_before_the_look_up() {
    let (api, _) = api().await;
    let guard = Daemon::guard("reasonspace", &api.url, &format!("{LOOKUP}{PER_ADDRESS}")).await;
    assert_eq!(passing(50, |n| post_as(&guard.url, &format!("forged{n}"))).await, 0);
    assert_eq!(api.seen().len(), 6);
}

#[tokio::test]
async fn a_token_table_names_tokens_outright_by_variable_or_by_fingerprint() {
    let api = Mock::accepting().await;
    let guard = Daemon::guard("reasonspace", &api.url, TWO_AN_HOUR).await;
    passing(2, |_| post_as(&guard.url, "c")).await;
    let detail = post_as(&guard.url, "c").await.json()["detail"].as_str().unwrap().to_owned();
    let fingerprint = detail.split(':').nth(2).unwrap();

    let table = format!(
        "guard.identity.tokens = [
            {{ token = 'a', bot = 7 }},
            {{ token_env = 'HOME', bot = 7 }},
            {{ fingerprint = '{fingerprint}', bot = '7' }},
        ]\n{TWO_AN_HOUR}"
    );
    guard.reload(&table, "reloaded").await;
    let tokens = ["a", guard.dir.path().to_str().unwrap(), "c"];
    assert_eq!(passing(9, |n| post_as(&guard.url, tokens[n % 3])).await, 2);
}

#[tokio::test]
async fn only_a_trusted_proxy_can_say_who_is_calling_and_from_where() {
    for (proxy, by_bot, by_address, told) in
        [("127.0.0.0/8", 3, 9, Some("10.9.9.9, 192.0.2.0, 127.0.0.1")), ("192.0.2.1", 2, 4, None)]
    {
        let api = Mock::start(async |_| accept()).await;
        let config = format!(
            "[guard]\ntrusted_proxies = ['{proxy}']\nidentity.headers.bot = 'X-Bot'\n{PER_ADDRESS}{TWO_AN_HOUR}"
        );
        let guard = Daemon::guard("reasonspace", &api.url, &config).await;
        let call = |token: usize, n: usize| {
            let (token, hops) = (token.to_string(), format!("10.9.9.9, 192.0.2.{n}"));
            let bot = format!("{token}-{n}");
            let headers = [("authorization", &*token), ("x-bot", &bot), ("x-forwarded-for", &hops)];
            post_with(&guard.url, &headers)
        };
        assert_eq!(call(0, 0).await.status, 200);
        assert_eq!(1 + passing(2, |n| call(0, n + 1)).await, by_bot);
        assert_eq!(passing(9, |n| call(n + 1, n)).await, by_address);

        let headers = &api.seen()[0].head.headers;
        assert_eq!(headers["x-forwarded-for"], told.unwrap_or("127.0.0.1"));
        assert_eq!(headers.contains_key("x-bot"), told.is_some());
    }
}

#[tokio::test]
async fn a_reload_keeps_known_identities_and_a_dead_api_shows_as_one() {
    let (api, _) = api().await;
    let config = |upstream: &str| format!("guard.upstream = '{upstream}'\n{LOOKUP}{TWO_AN_HOUR}");
    let guard = Daemon::start("guard --profile reasonspace", &config(&api.url), |_, _| {}).await;
    assert_eq!(post_as(&guard.url, "7.verified").await.status, 200);

    guard.reload(&config(&api.url), "reloaded").await;
    assert_eq!((post_as(&guard.url, "7.verified").await.status, lookups(&api)), (200, 1));

    let dead = format!("http://127.0.0.1:{}", Redis::free_port());
    guard.reload(&config(&dead), "reloaded").await;
    until(async || guard.status().await["upstreams"][&dead].is_string()).await;
    for token in ["7.verified", "7.verified", "7.verified", "8.new"] {
        assert_eq!(
            post_as(&guard.url, token).await.json()["detail"],
            "Bad Gateway: the API is down"
        );
    }
    let errors = get(&format!("{}/v1/overview", guard.admin)).await.json();
    assert_eq!(errors["totals"]["last_minute"]["errors"], 4);
}

#[tokio::test]
async fn no_spelling_of_a_proxys_header_gets_from_a_stranger_to_the_api() {
    let underscored = ["x_forwarded_for", "x-forwarded_proto", "x_real_ip", "x_bot"];
    let plain = ["x-forwarded-port", "x-forwarded-prefix", "x-original-url", "true-client-ip"];
    for (proxy, kept) in [("192.0.2.1", &[][..]), ("127.0.0.1", &plain)] {
        let api = Mock::accepting().await;
        let config =
            format!("[guard]\ntrusted_proxies = ['{proxy}']\nidentity.headers.bot = 'X-Bot'");
        let guard = Daemon::guard("reasonspace", &api.url, &config).await;
        let sent = [&underscored[..], &plain, &["x_mine"]].concat();
        post_with(&guard.url, &Vec::from_iter(sent.iter().map(|name| (*name, "1")))).await;
        let arrived =
            sent.into_iter().filter(|name| api.seen()[0].head.headers.contains_key(*name));
        assert_eq!(arrived.collect::<Vec<_>>(), [kept, &["x_mine"]].concat());
    }
}

#[tokio::test]
async fn the_counter_of_a_token_that_has_not_been_looked_up_is_neither_shown_nor_reset() {
    let (api, _) = api().await;
    let mut guard = Daemon::guard("reasonspace", &api.url, &format!("{LOOKUP}{TWO_AN_HOUR}")).await;
    post_as(&guard.url, "7.free").await;
    let usage = guard.cli("grants usage token=7.free channel=c").await.unwrap();
    assert!(usage.contains("bot_id=7 tier=free") && !usage.contains("invocation"), "{usage}");

    guard.stop().await;
    guard.restart().await;
    let usage = guard.cli("grants usage token=7.free channel=c").await.unwrap();
    assert!(
        usage.contains("does not know its bot_id or tier") && !usage.contains("channel"),
        "{usage}"
    );
    let error = guard.cli("grants reset token=7.free channel=c --limit channel").await.unwrap_err();
    assert!(error.contains("give channel and bot_id"), "{error}");
}

#[tokio::test]
async fn a_cdns_header_that_the_profile_counts_by_is_still_read() {
    let api = Mock::accepting().await;
    let config =
        format!("guard.overrides.keys.token.from = ['header:cf-connecting-ip']\n{TWO_AN_HOUR}");
    let guard = Daemon::guard("reasonspace", &api.url, &config).await;
    let call = |n: usize| {
        post_with(&guard.url, &[("cf-connecting-ip", ["192.0.2.1", "192.0.2.2"][n % 2])])
    };
    assert_eq!(passing(10, call).await, 4);
}
