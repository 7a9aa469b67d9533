//! The dashboard, in headless Chromium. The steps are in `clients/node/with-dashboard.js`.

use http::Request;
use serde_json::{Value, json};

use super::{client, install};
use crate::support::{Daemon, Mock, Sandbox, TOKEN, get, install_servers, post, send};

const MARKUP: &str = "<img id=planted src onerror=document['title']=1>";

/// Before anything starts, because the page shows only the last minutes.
async fn install_browser() {
    install_servers().await;
    install().await;
}

/// Plays a scene, and gives the page's errors and its requests to other origins.
async fn faults_in(scene: &str, daemon: &Daemon, args: &[&str]) -> Vec<String> {
    let args = [&[scene, &daemon.admin], args].concat();
    serde_json::from_str(&client("node clients/node/with-dashboard.js", &args).await).unwrap()
}

async fn delivered(sandbox: &Sandbox) -> Vec<String> {
    let arrivals = sandbox.arrivals().await;
    let taken = arrivals.iter().filter(|it| it["status"] == 200);
    sorted(
        taken.map(|it| format!("{} {}", plain(&it["keys"]["chat"]), plain(&it["fields"]["text"]))),
    )
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines = Vec::from_iter(lines);
    lines.sort();
    lines
}

#[tokio::test]
async fn an_operator_previews_starts_pauses_resumes_and_cancels_a_job() {
    install_browser().await;
    let sandbox = Sandbox::tolerant().await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    assert_eq!(faults_in("lifecycle", &gateway, &[TOKEN]).await, [""; 0]);

    let jobs = get(&format!("{}/v1/jobs", gateway.admin)).await.json();
    assert_eq!(jobs["jobs"].as_array().unwrap().len(), 1, "a double click made two jobs");
    let job = gateway.until_done(1).await;
    assert_eq!((&job["name"], &job["state"]), (&json!("Sale"), &json!("cancelled")));
    let (sent, cancelled) = (gateway.count(1, "sent").await, gateway.count(1, "cancelled").await);
    assert!(sent > 0 && cancelled > 0 && sent + cancelled == 5_000, "{job}");

    let recipients = gateway.recipients(1).await;
    let chats =
        recipients.iter().filter(|it| it["state"] == "sent").map(|it| plain(&it["chat_id"]));
    let expected = sorted(chats.map(|chat| format!("{chat} Hello city {chat}")));
    assert_eq!(delivered(&sandbox).await, expected);
}

#[tokio::test]
async fn markup_stays_text_while_a_job_is_scheduled_from_a_phone() {
    install_browser().await;
    let sandbox = Sandbox::tolerant().await;
    sandbox.add("faults", json!({ "fault": "wait", "seconds": 7_200 })).await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let (url, chat) = (format!("{}/bot{TOKEN}/sendMessage", gateway.url), format!("@{MARKUP}"));
    // One call does not make a chat busy.
    for _ in 0..3 {
        assert_eq!(post(&url, json!({ "chat_id": chat, "text": "hello" })).await.status, 429);
    }
    let faults = faults_in("markup", &gateway, &[TOKEN, &chat]).await;
    assert!(matches!(&faults[..], [bad_chat] if bad_chat.contains("400")), "{faults:?}");

    let job = gateway.job(1).await;
    assert_eq!((&job["name"], &job["state"]), (&json!(chat), &json!("scheduled")));
    assert!(plain(&job["starts_at"]).contains("-07-01T00:00:00"), "not 09:00 in Tokyo: {job}");
}

#[tokio::test]
async fn behind_an_admin_token_it_reports_a_bad_list_and_sends_as_a_named_bot() {
    install_browser().await;
    let sandbox = Sandbox::tolerant().await;
    let config = "admin_token = 'sesame'\n[bots.news]\ntoken_env = 'NEWS_TOKEN'";
    let gateway =
        Daemon::gateway_with(&sandbox.url, config, |it, _| _ = it.env("NEWS_TOKEN", TOKEN)).await;
    assert_eq!(get(&format!("{}/", gateway.admin)).await.status, 401);

    let faults = faults_in("named-bot", &gateway, &["sesame"]).await;
    assert!(matches!(&faults[..], [bad_list] if bad_list.contains("400")), "{faults:?}");
    assert_eq!(delivered(&sandbox).await, ["7 Hi", "8 Hi"]);
}

#[tokio::test]
async fn a_guard_shows_its_refusals_and_nothing_of_jobs() {
    install_browser().await;
    let api = Mock::accepting().await;
    let config = "[guard.overrides.limits.channel]\ncount = 1\nwindow = '1h'";
    let guard = Daemon::guard("reasonspace", &api.url, config).await;
    for status in [200, 429] {
        let request = Request::post(format!("{}/api/bot/spaces/s/channels/c/messages", guard.url));
        let request = request.header("authorization", "Bot a").body(String::new()).unwrap();
        assert_eq!(send(request).await.status, status);
    }
    assert_eq!(faults_in("guard", &guard, &[]).await, [""; 0]);
}

#[tokio::test]
async fn it_says_when_it_is_cut_off_and_recovers_by_itself() {
    install_browser().await;
    let api = Mock::accepting().await;
    let gateway = Daemon::gateway(&api.url, "").await;
    let faults = faults_in("outage", &gateway, &[]).await;
    assert!(faults.iter().all(|it| it.contains("ERR_INTERNET_DISCONNECTED")), "{faults:?}");
}
