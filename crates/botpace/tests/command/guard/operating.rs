use std::fs;

use http::{Request, Response};
use serde_json::{Value, json};

use super::{TWO_AN_HOUR, passing, post_as};
use crate::support::{Daemon, Heard, Mock, botpace, examples, get, post, run, send};

#[tokio::test]
async fn a_reload_keeps_the_counters_and_a_broken_config_changes_nothing() {
    let config =
        |count| format!("[guard.overrides.limits.channel]\ncount = {count}\nwindow = '1m'");
    let api = Mock::accepting().await;
    let guard = Daemon::guard("reasonspace", &api.url, &config(10)).await;
    assert_eq!(passing(20, |_| post_as(&guard.url, "a")).await, 10);
    guard.reload(&config(12), "reloaded").await;
    assert_eq!(passing(20, |_| post_as(&guard.url, "a")).await, 2);

    guard.reload(&config(-1), "botpace.toml:2: guard.overrides.limits.channel.count").await;
    assert_eq!(passing(20, |_| post_as(&guard.url, "a")).await, 0);
    assert_eq!(passing(20, |_| post_as(&guard.url, "b")).await, 12);
}

async fn message(base: &str, kind: &str, id: u32) -> Heard {
    let request = Request::post(format!("{base}/api/shared/v1/messages"));
    let body = json!({ "message": { "entity_type": kind, "entity_id": id } }).to_string();
    let request = request.header("content-type", "application/json");
    send(request.header("authorization", "Bearer s3cret").body(body).unwrap()).await
}

/// Whole hours, rounded up.
fn hours(heard: &Heard) -> u64 {
    heard.header("retry-after").parse::<u64>().unwrap().div_ceil(3600)
}

async fn root_chat_7() -> Mock {
    Mock::start(async |_| Some(Response::new(r#"{"data":{"root_chat_id":7}}"#.into()))).await
}

#[tokio::test]
async fn a_penalty_its_ladder_and_a_long_window_survive_a_kill_until_it_is_lifted() {
    let api = root_chat_7().await;
    let config = "guard.overrides.limits.daily = { count = 2, window = '30m' }";
    let mut guard = Daemon::guard("pachca", &api.url, config).await;
    assert_eq!(message(&guard.url, "thread", 9).await.status, 200);
    assert_eq!(message(&guard.url, "discussion", 7).await.status, 200);
    assert_eq!(hours(&message(&guard.url, "discussion", 7).await), 1);
    guard.kill().await;
    assert!(guard.cli("freezes list --profile pachca").await.unwrap().contains("daily  7 "));

    guard.restart().await;
    assert_eq!(hours(&message(&guard.url, "thread", 9).await), 2);
    let usage = async |guard: &Daemon| -> Value {
        let keys = json!({ "token": "s3cret", "chat": 7 });
        post(&format!("{}/v1/usage", guard.admin), keys).await.json()["limits"].take()
    };
    let limits = usage(&guard).await;
    assert_eq!((&limits["daily"]["used"], &limits["daily"]["remaining"]), (&json!(2), &json!(0)));
    assert!(limits["daily"]["penalty_seconds_left"].as_u64() > Some(7_000));
    // A crash may lose the last of the three attempts before it.
    assert!([3, 4].contains(&limits["overload"]["used"].as_u64().unwrap()));

    assert!(
        guard.cli("freezes lift --profile pachca --chat 7").await.unwrap().ends_with("Lifted 1.\n")
    );
    guard.kill().await;
    guard.restart().await;
    assert_eq!(usage(&guard).await["daily"]["used"], 0);
    assert_eq!(message(&guard.url, "discussion", 7).await.status, 200);

    let state = guard.dir.path().join(".local/state/botpace/guard-pachca");
    for file in fs::read_dir(state).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        assert!(!bytes.windows(6).any(|it| it == b"s3cret"));
    }
}

#[tokio::test]
async fn the_gateway_keeps_a_threads_link_to_its_paused_chat_across_a_kill() {
    let api = root_chat_7().await;
    let guard = Daemon::guard("pachca", &api.url, "guard.overrides.limits.daily.count = 1").await;
    let mut gateway = Daemon::gateway(&guard.url, "").await;
    let base = |gateway: &Daemon| format!("{}/pachca", gateway.url);
    assert_eq!(message(&base(&gateway), "thread", 9).await.status, 200);
    assert_eq!(hours(&message(&base(&gateway), "discussion", 7).await), 24);
    gateway.kill().await;
    gateway.restart().await;
    assert_eq!(message(&base(&gateway), "thread", 9).await.verdict(), "429 freeze");
    assert_eq!(guard.status().await["refused"], json!({ "daily": 1 }));
}

#[tokio::test]
async fn usage_is_found_by_fingerprint_and_a_misspelt_key_is_named() {
    let api = Mock::accepting().await;
    let guard = Daemon::guard("reasonspace", &api.url, TWO_AN_HOUR).await;
    passing(2, |_| post_as(&guard.url, "a")).await;
    let detail = post_as(&guard.url, "a").await.json()["detail"].as_str().unwrap().to_owned();
    let url = format!("{}/v1/usage?fingerprint={}", guard.admin, detail.split(':').nth(2).unwrap());

    let limits = get(&format!("{url}&channel=c")).await.json()["limits"].take();
    assert_eq!(
        (&limits["channel"]["count"], &limits["api"]["remaining"]),
        (&json!(2), &json!(998))
    );
    assert!(
        limits["channel"]["next_in_seconds"].as_u64() > Some(3_000) && limits["space"].is_null()
    );
    let misspelt = get(&format!("{url}&chanel=c")).await;
    assert_eq!(misspelt.json()["error"], "there is no key `chanel`; did you mean `channel`?");

    let request = Request::get(url).header("origin", "https://elsewhere.example");
    assert_eq!(send(request.body(String::new()).unwrap()).await.status, 403);
}

#[tokio::test]
async fn the_log_is_filtered_and_an_unknown_parameter_is_an_error_on_any_route() {
    let api = Mock::accepting().await;
    let tokens =
        "guard.identity.tokens = [{ token = 'a', bot = 'b1' }, { token = 'b', bot = 'b2' }]";
    let guard = Daemon::guard("reasonspace", &api.url, &format!("{tokens}\n{TWO_AN_HOUR}")).await;
    passing(5, |_| post_as(&guard.url, "a")).await;
    passing(3, |_| post_as(&guard.url, "b")).await;
    for (query, count) in [("", 4), ("bot=b2", 1)] {
        let log = get(&format!("{}/v1/log?{query}", guard.admin)).await.json();
        assert_eq!(log["calls"].as_array().unwrap().len(), count, "{log}");
    }

    let gateway = Daemon::gateway(&api.url, "").await;
    let of_guard = ["log", "freezes", "status", "overview", "series", "grants", "usage"];
    let of_gateway = ["learned", "jobs", "jobs/1/recipients", "slots", "audiences"];
    for (daemon, routes) in [(&guard, &of_guard[..]), (&gateway, &of_gateway)] {
        for route in routes {
            let heard = get(&format!("{}/v1/{route}?colour=red", daemon.admin)).await;
            assert!(
                heard.status == 400 && heard.json()["error"].to_string().contains("colour"),
                "{heard:?}"
            );
        }
    }
}

#[tokio::test]
async fn check_says_what_stands_in_for_an_identity_and_what_is_wrong() {
    let dir = tempfile::tempdir().unwrap();
    let check = async |args: &str, config: &str| {
        fs::write(dir.path().join("g.toml"), config).unwrap();
        run(&mut botpace(dir.path(), args)).await
    };
    let report = check("check --profile pachca", "").await.unwrap();
    assert!(
        report.contains("identity workspace: no source, so each token counts as its own"),
        "{report}"
    );
    let table =
        "[guard]\nprofile = 'pachca'\nidentity.tokens = [{ token = 's3cret', workspace = 1 }]";
    let report = check("check --config g.toml", table).await.unwrap();
    assert!(
        report.contains("identity workspace: from the token table") && !report.contains("s3cret")
    );

    for (args, config, expected) in [
        ("guard --upstream http://127.0.0.1:9", "", "pass --profile"),
        (
            "check --config g.toml",
            "guard.identity.tokens = ['s3cret']",
            "tokens.0: expected a table",
        ),
        ("guard --profile pachca", "", "pass --upstream"),
        ("guard --profile pachca --upstream 127.0.0.1:9", "", "must begin with http://"),
        ("check --config g.toml", "[guard]\nprofile = 'pacha'", "did you mean `pachca`?"),
        ("check --config g.toml", "[guard]\non_failure = 'opne'", "g.toml:2: guard.on_failure"),
        ("check --config g.toml", "[guard]\ntrusted_proxies = ['proxy']", "no address or range"),
        (
            "check --profile pachca --config g.toml",
            "guard.identity.headers.bot = 'x'",
            "trusted_proxies",
        ),
        (
            "check --profile pachca --config g.toml",
            "guard.identity.tokens = [{ token_env = 'NO' }]",
            "not set",
        ),
    ] {
        let error = check(args, config).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn the_manuals_profile_and_look_up_count_by_team_and_plan() {
    let page = include_str!("../../../../../docs/guard.md");
    let [profile, config, ref others @ ..] = examples(page)[..] else { panic!() };
    let api = Mock::start(async |seen| {
        let plan = if seen.head.headers["authorization"] == "Bearer rich" { "pro" } else { "free" };
        Some(Response::new(json!({ "team": { "id": plan, "plan": plan } }).to_string().into()))
    });
    let api = api.await;
    let note = |guard: &Daemon, token: &str, board: usize| {
        let request = Request::post(format!("{}/boards/{board}/notes", guard.url));
        send(
            request.header("authorization", format!("Bearer {token}")).body(String::new()).unwrap(),
        )
    };

    let files = [("notes.toml", profile)];
    let guard = Daemon::guard_with("", &api.url, config, &files).await;
    assert_eq!(passing(120, |n| note(&guard, &format!("token{}", n % 3), n)).await, 100);
    assert_eq!(passing(120, |n| note(&guard, "rich", n)).await, 120);
    for more in others {
        fs::write(guard.dir.path().join("more.toml"), format!("{config}\n{more}")).unwrap();
        let mut check = botpace(guard.dir.path(), "check --config more.toml");
        run(check.env("PARTNER_TOKEN", "p")).await.unwrap();
    }
}
