//! The official SDKs of Pachca and ReasonSpace.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{client, install};
use crate::support::{Daemon, Sandbox};

async fn sdk(platform: &str, command: &str, base: &str) -> Value {
    install().await;
    let program = format!("target/clients/venv/bin/python clients/python/with_{platform}.py");
    client(&program, &[command, base]).await.parse().unwrap()
}

/// The microsecond at which each of 50 messages arrived, in the whole and by chat.
async fn fifty(platform: &str, text_of: fn(&Value) -> Value) -> (Vec<u64>, Vec<Vec<u64>>) {
    let flags = format!("--profile {platform} --latency 20ms --jitter 5ms");
    let sandbox = Sandbox::with_file(&flags, "").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let echoed = sdk(platform, "fifty", &format!("{}/{platform}", gateway.url)).await;
    let offered: Vec<_> =
        (1..=5).flat_map(|chat| (0..10).map(move |n| format!("{chat}-{n}"))).collect();
    assert_eq!(echoed, json!(offered));

    let arrivals = sandbox.arrivals().await;
    assert!(arrivals.iter().all(|arrival| arrival["status"] != 429), "{arrivals:?}");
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
    let (all, by_chat) = fifty("pachca", text_of).await;
    assert_at_most(30, 5, &all);
    by_chat.iter().for_each(|times| assert_at_most(4, 1, times));
}

/// Fifty are too few to cross the space's 60 a minute.
#[tokio::test]
async fn reasonspaces_sdk_sends_fifty_messages_once_each_within_the_limits() {
    let (_, by_chat) = fifty("reasonspace", |fields| fields["content"].clone()).await;
    by_chat.iter().for_each(|times| assert_at_most(5, 1, times));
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
async fn both_sdks_take_the_acknowledgement_of_a_queued_call() {
    let queue = async |platform| {
        let sandbox = Sandbox::with_file(&format!("--profile {platform}"), "").await;
        let gateway = Daemon::gateway(&sandbox.url, "").await;
        let echoed = sdk(platform, "fifty", &format!("{}/{platform}/queue", gateway.url)).await;
        assert_eq!(echoed.as_array().unwrap().len(), 50);
        assert_eq!(gateway.until_done(1).await["sent"], 50);
    };
    tokio::join!(queue("pachca"), queue("reasonspace"));
}
