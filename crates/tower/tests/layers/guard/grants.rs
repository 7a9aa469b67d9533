//! Which limits a grant changes, and for how long.

use std::time::Duration;

use botpace_core::Grant;
use serde_json::json;

use super::reasonspace::send;
use super::rig::{Api, call, wait};

async fn grant(api: &Api, keys: &[(&str, &str)], limit: Option<&str>, percent: u32, seconds: u64) {
    let until = api.guard_state.now() + Duration::from_secs(seconds);
    let grant = Grant {
        profile: "reasonspace".to_owned(),
        keys: keys.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect(),
        limit: limit.map(str::to_owned),
        percent,
        reason: String::new(),
        until,
        kept_until: until,
        revision: 0,
    };
    api.guard_state.set_grant(grant).await.unwrap();
}

/// How many of 99 messages at once a bot gets into a channel.
async fn passing(api: &Api, bot: &str, channel: u32) -> usize {
    api.passing_of(99, &send(channel, channel).token(bot).identity(json!({ "bot": bot }))).await
}

#[tokio::test(start_paused = true)]
async fn a_grant_keeps_what_is_spent_and_ends_on_time() {
    let api = Api::new("reasonspace");
    assert_eq!(passing(&api, "7", 1).await, 5);
    grant(&api, &[("bot_id", "7")], None, 500, 100).await;
    assert_eq!((passing(&api, "7", 1).await, passing(&api, "8", 1).await), (20, 5));
    wait(99.5).await;
    assert_eq!(passing(&api, "7", 1).await, 25);
    wait(0.5).await;
    assert_eq!((passing(&api, "7", 1).await, api.guard_state.grants().len()), (0, 0));
    wait(0.5).await;
    assert_eq!(passing(&api, "7", 1).await, 5);
}

#[tokio::test(start_paused = true)]
async fn the_largest_grant_counts_and_one_with_the_same_keys_replaces_it() {
    let api = Api::new("reasonspace");
    grant(&api, &[("bot_id", "7")], None, 200, 60).await;
    grant(&api, &[("bot_id", "7"), ("channel", "c1")], None, 300, 60).await;
    assert_eq!((passing(&api, "7", 1).await, passing(&api, "7", 2).await), (15, 10));
    grant(&api, &[("bot_id", "7")], None, 50, 60).await;
    assert_eq!((passing(&api, "7", 3).await, api.guard_state.grants().len()), (2, 2));

    // The limit on the space is not the named one, so it still holds.
    grant(&api, &[("bot_id", "9")], Some("channel"), 10_000, 60).await;
    assert_eq!(passing(&api, "9", 1).await, 60);
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_callers_share_is_changed_only_by_name() {
    let api = Api::changed("reasonspace", "limits.channel = { per = ['channel'], shared = true }");
    grant(&api, &[("bot_id", "7")], None, 300, 60).await;
    assert_eq!(passing(&api, "7", 1).await, 5);
    grant(&api, &[("bot_id", "7")], Some("channel"), 300, 60).await;
    assert_eq!(passing(&api, "7", 1).await, 10);
}

#[tokio::test(start_paused = true)]
async fn a_bucket_gets_both_its_rate_and_its_burst_multiplied() {
    let api = Api::changed("reasonspace", "limits.api = { count = 60, burst = 4 }");
    grant(&api, &[("bot_id", "7")], None, 300, 60).await;
    let read = call("GET /api/bot/commands").identity(json!({ "bot": "7" }));
    assert_eq!(api.passing_of(99, &read).await, 12);
    wait(1.01).await;
    assert_eq!(api.passing_of(99, &read).await, 3);
}
