//! The dashboard, in headless Chromium. The scenes are in `clients/node/dashboard/`.

use serde_json::json;

use super::{client, install};
use crate::support::{Daemon, Mock, Sandbox, TOKEN, install_servers, post};

/// Before anything starts, because some figures cover only the last minute.
pub(super) async fn install_browser() {
    install_servers().await;
    install().await;
}

/// Also fails if the page has an error, or makes a request to another origin.
async fn play(scene: &str, daemon: &Daemon, sandboxes: &[&str]) {
    let args = [&[scene, &daemon.admin, &daemon.url], sandboxes].concat();
    assert_eq!(client("node clients/node/with-dashboard.js", &args).await.trim(), "[]");
}

async fn play_with_known_tokens(scene: &str) {
    install_browser().await;
    let sandbox = Sandbox::with_file(&format!("--tokens {TOKEN},222:other"), "").await;
    play(scene, &Daemon::gateway(&sandbox.url, "").await, &[&sandbox.url]).await;
}

#[tokio::test]
async fn a_photo_with_a_button_is_checked_tested_sent_once_retried_edited_and_deleted() {
    play_with_known_tokens("photoWithButton").await;
}

#[tokio::test]
async fn an_audience_is_imported_changed_exported_and_sent_a_copied_post() {
    play_with_known_tokens("audienceAndCopy").await;
}

#[tokio::test]
async fn a_running_job_is_paused_corrected_and_cancelled() {
    play_with_known_tokens("steering").await;
}

#[tokio::test]
async fn a_refused_token_rejected_markup_and_an_outage_are_mended_in_place() {
    play_with_known_tokens("mending").await;
}

#[tokio::test]
async fn times_schedules_and_a_plan_are_set_in_the_users_zone_and_shown_by_day() {
    play_with_known_tokens("planning").await;
}

#[tokio::test]
async fn bots_in_trouble_say_what_is_wrong_and_freezes_are_counted_found_and_lifted() {
    install_browser().await;
    let (telegram, reasonspace) =
        (Sandbox::tolerant().await, Sandbox::with_file("--profile reasonspace", "").await);
    let redirect = format!("--upstream=reasonspace={}", reasonspace.url);
    let gateway = Daemon::gateway_with(&telegram.url, "", |it, _| _ = it.arg(redirect)).await;
    play("troubledBots", &gateway, &[&telegram.url, &reasonspace.url]).await;
}

#[tokio::test]
async fn every_figure_agrees_with_the_sandbox_before_and_after_a_restart() {
    install_browser().await;
    let sandbox = Sandbox::tolerant().await;
    let mut gateway = Daemon::gateway(&sandbox.url, "").await;
    play("beforeRestart", &gateway, &[&sandbox.url]).await;
    gateway.stop().await;
    gateway.restart().await;
    play("afterRestart", &gateway, &[&sandbox.url]).await;
}

#[tokio::test]
async fn a_guard_shows_every_refusal_by_caller_and_limit_and_lifts_a_penalty() {
    const PROFILE: &str = r#"
        format = 1
        name = "notes"
        as_of = "2027-01-01"
        bot = ["token"]
        keys.token = { from = ["header:authorization"], pattern = ' (\S+)', secret = true }
        keys.board = { from = ["path:board"] }
        limits.board = { per = ["board"], shared = true, count = 3, window = "1h" }
        limits.reports = { count = 1, window = "1h", block = "2h" }
        routes.note = { on = ["POST /boards/{board}"], limits = ["board"] }
        routes.report = { on = ["POST /reports"], limits = ["reports"] }
    "#;
    const CONFIG: &str = "guard.identity.tokens = [{ token = 'first', workspace = 'acme' }, \
        { token = 'second', workspace = 'globex' }, { token = 'third', workspace = 'initech' }]";
    install_browser().await;
    let (api, files) = (Mock::accepting().await, [("notes.toml", PROFILE)]);
    play("guard", &Daemon::guard_with("--profile notes.toml", &api.url, CONFIG, &files).await, &[])
        .await;
}

#[tokio::test]
async fn a_grant_is_made_and_removed_and_a_counter_is_reset() {
    const CONFIG: &str = "guard.identity.tokens = [{ token = 'a', bot = 42 }]
        guard.overrides.limits.channel = { count = 2, window = '1h' }";
    install_browser().await;
    let api = Mock::accepting().await;
    play("grants", &Daemon::guard("reasonspace", &api.url, CONFIG).await, &[]).await;
}

#[tokio::test]
async fn behind_an_admin_token_a_phone_shows_every_view_readably_and_markup_as_text() {
    install_browser().await;
    let sandbox = Sandbox::tolerant().await;
    sandbox
        .add(
            "faults",
            json!({ "fault": "wait", "seconds": 7_200, "when": { "method": "sendMessage" } }),
        )
        .await;
    let config = "admin_token = 'sesame'\n[bots.news]\ntoken_env = 'NEWS_TOKEN'";
    let gateway =
        Daemon::gateway_with(&sandbox.url, config, |it, _| _ = it.env("NEWS_TOKEN", TOKEN)).await;
    let call = json!({ "chat_id": "@<img/id='planted'/src/onerror=document['title']=1>", "text": "hello" });
    // One call does not make a chat busy.
    for _ in 0..3 {
        let heard = post(&format!("{}/bot{TOKEN}/sendMessage", gateway.url), call.clone()).await;
        assert_eq!(heard.status, 429);
    }
    play("phone", &gateway, &[]).await;
}
