//! The SDKs of Pachca, ReasonSpace, Slack and Discord.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{client, install};
use crate::support::{Daemon, Sandbox, get};

async fn sdk(platform: &str, command: &str, base: &str) -> Value {
    install().await;
    client(&python(platform), &[command, base]).await.parse().unwrap()
}

fn python(platform: &str) -> String {
    format!("target/clients/venv/bin/python clients/python/with_{platform}.py")
}

/// Runs a program through a gateway with these URL options, and checks what it echoes and that no
/// 429 was drawn.
async fn offer(
    (platform, program): (&str, &str),
    options: &str,
    config: &str,
    each: usize,
) -> (Daemon, Vec<String>, Vec<Value>) {
    install().await;
    let flags = format!("--profile {platform} --latency 20ms --jitter 5ms");
    let sandbox = Sandbox::with_file(&flags, "").await;
    let gateway = Daemon::gateway(&sandbox.url, config).await;
    let base = format!("{}/{platform}{options}", gateway.url);
    let command = if each == 8 { "forty" } else { "fifty" };
    let echoed: Value = client(program, &[command, &base]).await.parse().unwrap();
    let offered: Vec<_> =
        (1..=5).flat_map(|chat| (0..each).map(move |n| format!("{chat}-{n}"))).collect();
    assert_eq!(echoed, json!(offered));
    let arrivals = sandbox.arrivals().await;
    assert!(arrivals.iter().all(|arrival| arrival["status"] != 429), "{arrivals:?}");
    (gateway, offered, arrivals)
}

/// The microsecond at which each message arrived, in the whole and by chat. Each did so once.
fn times_of(
    (_, offered, arrivals): (Daemon, Vec<String>, Vec<Value>),
    text_of: fn(&Value) -> Value,
) -> (Vec<u64>, Vec<Vec<u64>>) {
    let sends = arrivals.iter().filter(|arrival| arrival["route"] == "send");
    let (mut texts, mut times, mut by_chat) =
        (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for send in sends {
        let (text, at) = (text_of(&send["fields"]), send["at_us"].as_u64().unwrap());
        let text = text.as_str().unwrap().to_owned();
        by_chat.entry(text[..1].to_owned()).or_default().push(at);
        times.push(at);
        texts.push(text);
    }
    texts.sort();
    assert_eq!(texts, offered);
    (times, by_chat.into_values().collect())
}

#[track_caller]
fn assert_at_most(count: usize, seconds: u64, times: &[u64]) {
    let is_spread = |run: &[u64]| run[count] - run[0] >= seconds * 1_000_000;
    assert!(times.len() > count && times.windows(count + 1).all(is_spread), "{times:?}");
}

#[tokio::test]
async fn pachcas_sdk_sends_fifty_messages_once_each_within_the_limits() {
    let text_of = |fields: &Value| {
        fields["message"].as_str().unwrap().parse::<Value>().unwrap()["content"].take()
    };
    let (all, by_chat) = times_of(offer(("pachca", &python("pachca")), "", "", 10).await, text_of);
    assert_at_most(30, 5, &all);
    by_chat.iter().for_each(|times| assert_at_most(4, 1, times));
}

/// Fifty are too few to cross the space's 60 a minute.
#[tokio::test]
async fn reasonspaces_sdk_sends_fifty_messages_once_each_within_the_limits() {
    let run = offer(("reasonspace", &python("reasonspace")), "", "", 10).await;
    let (_, by_chat) = times_of(run, |fields| fields["content"].clone());
    by_chat.iter().for_each(|times| assert_at_most(5, 1, times));
}

#[tokio::test]
async fn slacks_sdk_sends_forty_messages_once_each_within_the_limits() {
    let run = offer(("slack", &python("slack")), "", "", 8).await;
    for times in times_of(run, |fields| fields["text"].clone()).1 {
        // Three at once, and then one more for each second.
        (3..8).for_each(|count| assert_at_most(count, count as u64 - 2, &times));
    }
}

fn discords_libraries() -> [String; 2] {
    [python("discord"), "node clients/node/with-discord.js".to_owned()]
}

/// Forty are too few to cross the global 50 a second.
#[tokio::test]
async fn discords_libraries_send_forty_messages_once_each_within_the_limits() {
    let runs = discords_libraries().map(async |program| {
        let run = offer(("discord", &program), "", "", 8).await;
        let (_, by_chat) = times_of(run, |fields| fields["content"].clone());
        by_chat.iter().for_each(|times| assert_at_most(5, 5, times));
    });
    join_all(runs).await;
}

#[tokio::test]
async fn discords_libraries_sit_out_the_gateways_own_429s() {
    // Neither library knows of this limit, so each must be refused.
    let unknown_to_them = "[platforms.discord.overrides.limits.few]
        per = ['channel']\ncount = 2\nwindow = '2s'\neverywhere = true";
    let runs = discords_libraries().map(async |program| {
        let run = offer(("discord", &program), "/wait-500ms", unknown_to_them, 8).await;
        let metrics = get(&format!("{}/metrics", run.0.admin)).await.body;
        assert!(String::from_utf8_lossy(&metrics).contains("own_refusals_total{limit=\"few\""));
        times_of(run, |fields| fields["content"].clone());
    });
    join_all(runs).await;
}

#[tokio::test]
async fn slacks_sdk_parses_errors_and_the_guards_refusals() {
    let config = "guard.overrides.limits.method.count = 2";
    let (missing, limited) = (json!(["message_not_found", null]), json!(["ratelimited", "60"]));
    let expected = json!({ "errors": [missing, missing, limited, limited], "webhook": "ok" });
    assert_eq!(refusals("slack", config).await.0, expected);
}

async fn refusals(platform: &str, config: &str) -> (Value, Value) {
    let api = Sandbox::with_file(&format!("--profile {platform}"), "").await;
    let guard = Daemon::guard(platform, &api.url, config).await;
    (sdk(platform, "refusals", &guard.url).await, guard.status().await)
}

#[tokio::test]
async fn pachcas_sdk_parses_the_guards_refusals() {
    let config =
        "[guard.overrides.limits]\ndaily.count = 2\ninvitations.count = 1\nreads.count = 3";
    let (mut report, status) = refusals("pachca", config).await;
    assert!(report["invitation"]["payload"]["reset_at"].take().is_string());
    let payload = json!({ "remaining": 0, "reset_at": null });
    let expected = json!({
        "reads": 15,
        "daily": { "key": "system", "code": "rate_limit", "payload": null },
        "invitation": { "key": "system", "code": "daily_invites_limit", "payload": payload },
    });
    assert_eq!(report, expected);
    assert!(status["refused"]["reads"].as_u64() > Some(0) && status["refused"]["daily"] == 1);
}

#[tokio::test]
async fn reasonspaces_sdk_parses_the_guards_refusals() {
    let config = "
        guard.identity.tokens = [{ token = 'bot_s3cret', bot = 'b1' }]
        guard.overrides.limits = { space.count = 2, api.count = 6 }";
    let expected = json!({
        "texts": ["second", "first"],
        "events": { "events": [], "next_after": 0 },
        "space": { "detail": "msg:sp:b1:s1 > 2/60s", "retry_after": 60.0 },
        "members": { "detail": "api:b1 > 6/60s", "retry_after": null },
    });
    assert_eq!(refusals("reasonspace", config).await.0, expected);
}

#[tokio::test]
async fn the_sdks_take_the_acknowledgement_of_a_queued_call() {
    let queue = async |platform, command, count| {
        let sandbox = Sandbox::with_file(&format!("--profile {platform}"), "").await;
        let gateway = Daemon::gateway(&sandbox.url, "").await;
        let echoed = sdk(platform, command, &format!("{}/{platform}/queue", gateway.url)).await;
        assert_eq!(echoed.as_array().unwrap().len(), count);
        assert_eq!(gateway.until_done(1).await["sent"], count);
    };
    tokio::join!(
        queue("pachca", "fifty", 50),
        queue("reasonspace", "fifty", 50),
        queue("slack", "forty", 40),
        queue("discord", "forty", 40)
    );
}

/// One test runs them side by side, because each has to sit out up to a real minute.
#[tokio::test]
async fn the_python_sdks_deliver_a_burst_that_outlasts_their_timeouts() {
    let outlast = async |platform, count: usize, timeout_seconds: u64| {
        let sandbox = Sandbox::with_file(&format!("--profile {platform} --latency 20ms"), "").await;
        let gateway = Daemon::gateway(&sandbox.url, "").await;
        let echoed = sdk(platform, "outlast", &format!("{}/{platform}", gateway.url)).await;
        assert_eq!(echoed, json!(Vec::from_iter((0..count).map(|it| it.to_string()))));

        let mut arrivals = sandbox.arrivals().await;
        assert!(arrivals.iter().all(|it| it["status"] != 429), "{platform}: {arrivals:?}");
        arrivals.retain(|it| it["route"] == "send");
        assert_eq!(arrivals.len(), count, "{platform}");
        let texts: BTreeSet<_> = arrivals.iter().map(|it| it["fields"].to_string()).collect();
        let [first, last] = [0, count - 1].map(|it| arrivals[it]["at_us"].as_u64().unwrap());
        assert!(texts.len() == count && last - first > timeout_seconds * 1_000_000, "{platform}");
        // The SDKs repeat a call after a 429 or a timeout, which would hide either.
        let metrics = get(&format!("{}/metrics", gateway.admin)).await.body;
        let metrics = String::from_utf8_lossy(&metrics);
        let mut detours =
            metrics.lines().filter(|it| it.contains("\"refused\"") || it.contains("\"abandoned\""));
        assert!(detours.all(|line| line.ends_with(" 0")), "{metrics}");
    };
    tokio::join!(
        outlast("pachca", 40, 5),
        outlast("reasonspace", 70, 15),
        outlast("slack", 40, 30)
    );
}

#[tokio::test]
async fn the_sdks_take_the_acknowledgement_of_a_streamed_edit() {
    let stream = async |platform| {
        let sandbox =
            Sandbox::with_file(&format!("--profile {platform} --latency 200ms"), "").await;
        let gateway = Daemon::gateway(&sandbox.url, "").await;
        let echoed = sdk(platform, "stream", &format!("{}/{platform}/stream", gateway.url)).await;
        assert_eq!(echoed, json!(["0", "1", "2", "3", "4"]), "{platform}");
        gateway.until_it_holds(0).await;
        let metrics = get(&format!("{}/metrics", gateway.admin)).await.body;
        let metrics = String::from_utf8_lossy(&metrics);
        assert!(
            metrics.lines().any(|it| it.contains("\"merged\"") && !it.ends_with(" 0")),
            "{metrics}"
        );
    };
    tokio::join!(stream("pachca"), stream("slack"), stream("discord"));
}

#[tokio::test]
async fn a_message_from_discord_py_arrives_once_whether_or_not_a_502_hid_its_delivery() {
    for fault in ["error", "lost"] {
        let sandbox = Sandbox::with_file("--profile discord", "").await;
        let fault = json!({ "fault": fault, "times": 1, "when": { "method": "POST" } });
        sandbox.add("faults", fault).await;
        let gateway = Daemon::gateway(&sandbox.url, "").await;
        assert_eq!(sdk("discord", "one", &format!("{}/discord", gateway.url)).await, "hello");
        assert_eq!(sandbox.discord_messages(1).await.len(), 1);
    }
}

#[tokio::test]
async fn the_manuals_webhook_recipe_for_discord_py_goes_through_the_gateway() {
    install().await;
    let sandbox = Sandbox::with_file("--profile discord", "").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let blocks = include_str!("../../../../../docs/clients.md").split("```python\n");
    let recipe =
        blocks.filter_map(|it| Some(it.split_once("```")?.0)).find(|it| it.contains("from_url"));
    let recipe = recipe.unwrap().replace("http://127.0.0.1:8480", &gateway.url);
    // The library takes only Discord's own URL. The dead proxy keeps a broken recipe from reaching
    // it.
    let url = format!("https://discord.com/api/webhooks/123456789012345678/{}", "a".repeat(68));
    let program = format!("import discord\nurl = '{url}'\n{recipe}");
    client("HTTPS_PROXY=http://127.0.0.1:1 target/clients/venv/bin/python -c", &[&program]).await;
    let arrivals = sandbox.arrivals().await;
    assert!(arrivals.len() == 1 && arrivals[0]["route"] == "webhook", "{arrivals:?}");
}
