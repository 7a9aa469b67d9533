//! The manual's recipes, on real nginx, Caddy and Traefik.

use std::collections::BTreeMap;
use std::fs;

use futures_util::{StreamExt, stream};
use http::{Request, Response};
use serde_json::{Value, json};

use crate::support::{Daemon, Heard, Mock, Proxy, Redis, blocks, raw, send, until};

const PAGE: &str = include_str!("../../../../../docs/guard-proxies.md");
const TOKENS: &str = "guard.identity.tokens = [
    { token = 'a', bot = 1 }, { token = 'b', bot = 2 }, { token = 'c', bot = 3 }, { token = 'u', user = 7 },
]\n";

#[derive(Clone, Copy, Debug)]
enum Kind {
    Nginx,
    Caddy,
    Traefik,
}

#[derive(Clone, Copy, PartialEq)]
enum Recipe {
    Plain,
    WithBody,
    WithHeaders,
    /// The plain one, with the access log that the page on replays asks for.
    Logged,
}

async fn start(kind: Kind, recipe: Recipe, guard: &Daemon, api: &Mock) -> Proxy {
    let block = |language, index: usize| {
        let [guard, api] = [&guard.url, &api.url].map(|url| url.trim_start_matches("http://"));
        blocks(PAGE, language)[index]
            .replace("127.0.0.1:8470", guard)
            .replace("127.0.0.1:3000", api)
    };
    let log = |language| blocks(include_str!("../../../../../docs/replay.md"), language)[0];
    let nginx_with =
        |place: &str, more: &str| block("nginx", 0).replacen(place, &format!("{place}{more}"), 1);
    match (kind, recipe) {
        (Kind::Nginx, Recipe::Plain) => Proxy::nginx(&block("nginx", 0)).await,
        (Kind::Nginx, Recipe::WithBody) => {
            Proxy::nginx(&nginx_with("listen 8080;", &block("nginx", 1))).await
        }
        (Kind::Nginx, Recipe::WithHeaders) => {
            Proxy::nginx(&nginx_with("location / {", &block("nginx", 2))).await
        }
        (Kind::Nginx, Recipe::Logged) => {
            Proxy::nginx(&(log("nginx").replace("/var/log/nginx/", "") + &block("nginx", 0))).await
        }
        (Kind::Caddy, Recipe::Plain) => Proxy::caddy("", &block("caddyfile", 0)).await,
        (Kind::Caddy, Recipe::WithBody) => Proxy::caddy("", &block("caddyfile", 1)).await,
        (Kind::Caddy, Recipe::WithHeaders) => Proxy::caddy("", &block("caddyfile", 2)).await,
        (Kind::Caddy, Recipe::Logged) => {
            let site = block("caddyfile", 0)
                .replace(":8080 {", ":8080 {\nlog {\noutput file access.log\n}");
            Proxy::caddy("servers {\nlog_credentials\n}", &site).await
        }
        (Kind::Traefik, Recipe::WithBody) => {
            let more: String =
                block("yaml", 1).lines().map(|it| format!("        {it}\n")).collect();
            Proxy::traefik("", &(block("yaml", 0) + &more)).await
        }
        (Kind::Traefik, Recipe::Logged) => {
            let flags = "--accesslog.filepath=access.log --accesslog.format=json \
                         --accesslog.fields.headers.names.Authorization=keep";
            Proxy::traefik(flags, &block("yaml", 0)).await
        }
        (Kind::Traefik, _) => Proxy::traefik("", &block("yaml", 0)).await,
    }
}

/// `line` is a method and a path. The call comes from a page, and tries to describe itself.
fn call(base: &str, line: &str, token: &str, body: Value) -> impl Future<Output = Heard> + use<> {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(format!("{base}{path}"));
    let request = request
        .header("authorization", format!("Bot {token}"))
        .header("content-type", "application/json")
        .header("origin", "https://app.example")
        .header("x-forwarded-method", "GET")
        .header("x-forwarded-uri", "/free")
        .header("botpace-refusal", "MjAw.");
    send(request.body(if body.is_null() { String::new() } else { body.to_string() }).unwrap())
}

fn message(base: &str, token: &str, channel: usize) -> impl Future<Output = Heard> + use<> {
    let line = format!("POST /api/bot/spaces/s/channels/{channel}/messages");
    call(base, &line, token, json!({ "content": "hello" }))
}

fn invoke(base: &str, bot: u32) -> impl Future<Output = Heard> + use<> {
    call(
        base,
        "POST /api/chat/s/c/commands/invoke",
        "u",
        json!({ "bot_id": bot, "text": "{env.HOME} $uri" }),
    )
}

/// The status, the body and the headers, but for those that any server adds of its own.
fn whole(heard: &Heard) -> (u16, String, BTreeMap<String, String>) {
    let is_own = |name: &&str| !["connection", "date", "server", "via"].contains(name);
    let names = heard.headers.keys().map(|name| name.as_str()).filter(is_own);
    let headers = names.map(|name| (name.to_owned(), heard.header(name).to_owned())).collect();
    (heard.status, String::from_utf8(heard.body.to_vec()).unwrap(), headers)
}

/// Makes calls ten at a time. Gives how many passed, and the first refusal.
async fn burst<F: Future<Output = Heard>>(
    times: usize,
    call: impl FnMut(usize) -> F,
) -> (usize, Heard) {
    let heard: Vec<_> = stream::iter((0..times).map(call)).buffered(10).collect().await;
    let (passed, mut refused): (Vec<_>, Vec<_>) =
        heard.into_iter().partition(|it| it.status == 200);
    (passed.len(), refused.remove(0))
}

/// Crosses each of ReasonSpace's four limits. Gives their refusals.
async fn cross_each_limit(base: &str, api: &Mock) -> Vec<Heard> {
    let before = api.seen().len();
    // How many fit a window of a second depends on this machine's speed, so that is not counted.
    let (to_channel, channel) = burst(40, |_| message(base, "a", 0)).await;
    let (to_space, space) = burst(70, |n| message(base, "b", n)).await;
    let (to_api, any) =
        burst(1_010, |_| call(base, "GET /api/bot/commands", "c", Value::Null)).await;
    let (to_bot, invocation) = burst(25, |_| invoke(base, 42)).await;
    assert_eq!((to_space, to_api, to_bot), (60, 1_000, 20));
    assert_eq!(api.seen().len() - before, to_channel + 1_080);
    vec![channel, space, any, invocation]
}

async fn answers_as_the_proxying_guard_does(kind: Kind) {
    let (mut redis, api) = tokio::join!(Redis::start(), Mock::accepting());
    let config = |db: u8| format!("redis = '{}/{db}'\n{TOKENS}", redis.url());
    let (mut decider, proxying) = (
        Daemon::decider("reasonspace", &config(1)).await,
        Daemon::guard("reasonspace", &api.url, &config(2)).await,
    );
    let (proxy, plain) = tokio::join!(
        start(kind, Recipe::WithBody, &decider, &api),
        start(kind, Recipe::Plain, &decider, &api),
    );

    let refusals = cross_each_limit(&proxy.url, &api).await;
    let told =
        refusals.iter().map(|it| (it.status, it.header("retry-after"), it.json()["detail"].take()));
    let documented = [
        (429, "1", json!("msg:ch:1:0 > 5/1s")),
        (429, "60", json!("msg:sp:2:s > 60/60s")),
        (429, "", json!("api:3 > 1000/60s")),
        (429, "60", json!("cmd:7:42 > 20/60s")),
    ];
    assert_eq!(told.collect::<Vec<_>>(), documented);
    let expected = cross_each_limit(&proxying.url, &api).await;
    assert_eq!(
        Vec::from_iter(refusals.iter().map(whole)),
        Vec::from_iter(expected.iter().map(whole))
    );

    // With the body each bot has its own budget, and the API still gets all of that body.
    assert_eq!(invoke(&proxy.url, 43).await.status, 200);
    assert_eq!(api.seen().pop().unwrap().tail, r#"{"bot_id":43,"text":"{env.HOME} $uri"}"#);
    // Without it, all bots share one.
    let (passed, refusal) = burst(25, |n| invoke(&plain.url, n as u32)).await;
    assert_eq!((passed, &refusal.json()["detail"]), (20, &json!("cmd:7:- > 20/60s")));
    assert_eq!(decider.status().await["without_body"], 25);
    assert!(decider.log().contains("limit invocation needs the body"));
    for line in ["POST /api/bot/spaces/s/channels/0/messages", "HEAD /api/bot/commands"] {
        let [own, other] =
            [&plain.url, &proxying.url].map(|base| call(base, line, "c", Value::Null));
        assert_eq!(whole(&own.await), whole(&other.await));
    }
    let ambiguous = |base| {
        let request =
            Request::get(format!("{base}/api/bot/commands")).header("authorization", "Bot a");
        send(request.header("x-http-method-override", "no method").body(String::new()).unwrap())
    };
    let own = ambiguous(&plain.url).await;
    assert_eq!((own.status, whole(&own)), (400, whole(&ambiguous(&proxying.url).await)));

    for (target, status) in
        [("/api/bot/commands?text=<b>{\"a\":1}", "429"), ("/api/bot/commands?a=#&b", "400")]
    {
        let request = format!("GET {target} HTTP/1.0\r\nHost: a\r\nAuthorization: Bot c\r\n\r\n");
        assert_eq!(&raw(&plain.url, request).await[9..12], status, "{target}");
    }

    redis.kill().await;
    let before = api.seen().len();
    for (line, wait) in
        [("POST /api/bot/spaces/t/channels/0/messages", "5"), ("GET /api/bot/commands", "")]
    {
        let own = call(&plain.url, line, "a", Value::Null).await;
        assert_eq!((own.status, own.header("retry-after")), (429, wait));
        assert_eq!(own.json()["detail"], "rate limiter temporarily unavailable — retry shortly");
        assert_eq!(whole(&own), whole(&call(&proxying.url, line, "a", Value::Null).await));
    }
    assert_eq!(whole(&invoke(&proxy.url, 44).await), whole(&invoke(&proxying.url, 44).await));
    decider.kill().await;
    for base in [&plain.url, &proxy.url] {
        assert!([500, 502].contains(&invoke(base, 45).await.status));
    }
    assert_eq!(api.seen().len(), before);
}

#[tokio::test]
async fn through_nginx_reasonspaces_limits_answer_as_documented() {
    answers_as_the_proxying_guard_does(Kind::Nginx).await;
}

#[tokio::test]
async fn through_caddy_reasonspaces_limits_answer_as_documented() {
    answers_as_the_proxying_guard_does(Kind::Caddy).await;
}

#[tokio::test]
async fn through_traefik_reasonspaces_limits_answer_as_documented() {
    answers_as_the_proxying_guard_does(Kind::Traefik).await;
}

#[tokio::test]
async fn nginx_and_caddy_copy_the_rate_limit_headers_of_a_call_that_passes() {
    let api = Mock::accepting().await;
    let guard = Daemon::decider("reasonspace", "guard.x_ratelimit_headers = true").await;
    for (kind, token) in [(Kind::Nginx, "a"), (Kind::Caddy, "b")] {
        let proxy = start(kind, Recipe::WithHeaders, &guard, &api).await;
        let counted = call(&proxy.url, "GET /api/bot/commands", token, Value::Null).await;
        assert_eq!((counted.status, counted.header("x-ratelimit-remaining")), (200, "999"));
        let free = call(&proxy.url, "GET /other", token, Value::Null).await;
        assert_eq!((free.status, free.headers.get("x-ratelimit-remaining")), (200, None));
    }
}

#[tokio::test]
async fn caddy_refuses_a_body_that_it_would_have_to_cut() {
    let (api, guard) = tokio::join!(Mock::accepting(), Daemon::decider("reasonspace", ""));
    let proxy = start(Kind::Caddy, Recipe::WithBody, &guard, &api).await;
    for (rest, status) in [
        ("Content-Length: 1000000\r\n\r\n", "413"),
        ("Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", "411"),
    ] {
        let start =
            "POST /api/chat/s/c/commands/invoke HTTP/1.1\r\nHost: a\r\nConnection: close\r\n";
        assert_eq!(&raw(&proxy.url, format!("{start}{rest}")).await[9..12], status);
    }
    assert!(api.seen().is_empty());
}

#[tokio::test]
async fn a_403_of_the_api_is_not_taken_for_a_refusal() {
    let api =
        Mock::start(async |_| Response::builder().status(403).body("not yours".into()).ok()).await;
    let guard = Daemon::decider("reasonspace", "").await;
    let proxy = start(Kind::Nginx, Recipe::Plain, &guard, &api).await;
    let heard = message(&proxy.url, "a", 0).await;
    assert_eq!((heard.status, &heard.body[..]), (403, &b"not yours"[..]));
}

/// The windows are long, so that the moment between a proxy's clock and the guard's decides nothing.
#[tokio::test]
async fn each_proxys_log_replays_to_the_refusals_that_its_clients_got() {
    let limits = "[guard.overrides.limits]
        channel = { count = 4, window = '1h' }
        space = { count = 9, window = '1h', counts = 'attempts' }
        api = { count = 25, window = '1h', block = '2h' }";
    // A guard that proxies would refund the calls that get a 401.
    let api = Mock::start(async |seen| {
        Response::builder().status([200, 200, 401][seen.number % 3]).body("{}".into()).ok()
    });
    let api = api.await;
    for kind in [Kind::Nginx, Kind::Caddy, Kind::Traefik] {
        let guard = Daemon::decider("reasonspace", &format!("{TOKENS}{limits}")).await;
        let proxy = start(kind, Recipe::Logged, &guard, &api).await;
        let (mut rng, mut live) = (fastrand::Rng::with_seed(7), BTreeMap::<_, u64>::new());
        for _ in 0..150 {
            let (token, channel) = (["a", "b", "c"][rng.usize(..3)], rng.usize(..3));
            let heard = match rng.bool() {
                true => message(&proxy.url, token, channel).await,
                false => call(&proxy.url, "GET /api/bot/commands?q=%22", token, Value::Null).await,
            };
            if let Some(detail) = heard.json()["detail"].as_str() {
                let (limit, bot) = match detail.split([':', ' ']).collect::<Vec<_>>()[..] {
                    ["msg", "ch", bot, ..] => ("channel", bot),
                    ["msg", "sp", bot, ..] => ("space", bot),
                    [limit, bot, ..] => (limit, bot),
                    _ => panic!("{detail}"),
                };
                *live.entry(format!("{bot} {limit}")).or_default() += 1;
            }
        }
        let log = proxy.file("access.log");
        until(async || fs::read_to_string(&log).unwrap().matches("/api/bot/").count() >= 150).await;

        let command = format!(
            "replay --decide-only --profile reasonspace --config botpace.toml --json {}",
            log.display()
        );
        let report: Value = guard.cli(&command).await.unwrap().parse().unwrap();
        let replayed = report["refusals"].as_array().unwrap().iter().map(|it| {
            let [bot, limit] = ["caller", "limit"].map(|key| it[key].as_str().unwrap());
            (format!("{bot} {limit}"), it["refused"].as_u64().unwrap())
        });
        assert_eq!(replayed.collect::<BTreeMap<_, _>>(), live, "{kind:?}");
        assert!(live.len() > 6 && report["limits"][2]["calls"] == 150, "{live:?}");
    }
}
