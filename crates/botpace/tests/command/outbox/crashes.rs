use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::{Daemon, Mock, Sandbox, accept, relays, send_text, until};

const FAST: &str = "[platforms.telegram.overrides]\nlimits.overall.count = 100\n";

fn chat_of(body: &[u8]) -> String {
    serde_json::from_slice::<Value>(body).unwrap()["chat_id"].to_string()
}

/// Every other kill comes while the platform holds back its answers, so that the calls in flight
/// can be counted exactly. The others come at any moment.
#[tokio::test]
async fn twenty_kills_lose_nothing_and_double_nothing() {
    const RECIPIENTS: u64 = 3_000;
    let (is_stalling, stalled) = (Arc::<AtomicBool>::default(), Arc::<AtomicU64>::default());
    let shared = (is_stalling.clone(), stalled.clone());
    let mock = Mock::start(move |_| {
        let (is_stalling, stalled) = shared.clone();
        async move {
            if is_stalling.load(Ordering::SeqCst) {
                stalled.fetch_add(1, Ordering::SeqCst);
                std::future::pending::<()>().await;
            }
            sleep(Duration::from_millis(30)).await;
            accept()
        }
    });
    let mock = mock.await;
    let mut gateway = Daemon::gateway(&mock.url, FAST).await;
    let twice: Vec<_> = (1..=RECIPIENTS).chain(1..=100).collect();
    let job = gateway.submit(0, json!({ "recipients": twice })).await;
    let (mut random, mut queued, mut unknown) = (fastrand::Rng::with_seed(5), Vec::new(), 0);

    for kill in 0..20 {
        for _ in 0..3 {
            let chat = 1_000_000 + queued.len() as i64;
            assert_eq!(send_text(&format!("{}/queue", gateway.url), chat).await.status, 200);
            queued.push(chat.to_string());
        }
        sleep(Duration::from_millis(random.u64(..200))).await;
        let in_flight = if kill % 2 == 0 {
            is_stalling.store(true, Ordering::SeqCst);
            let mut steady = 0;
            until(async || {
                let calls = gateway.status().await["calls"].as_u64().unwrap();
                steady = if calls == stalled.load(Ordering::SeqCst) { steady + 1 } else { 0 };
                steady == 15
            })
            .await;
            gateway.kill().await;
            is_stalling.store(false, Ordering::SeqCst);
            stalled.swap(0, Ordering::SeqCst)
        } else {
            // What is settled after this look can have been in flight, and a few were just leaving.
            let lately = Instant::now() - Duration::from_millis(30);
            let settled = gateway.count(job, "sent").await + unknown;
            gateway.kill().await;
            let seen: Vec<_> =
                mock.seen().into_iter().filter(|it| chat_of(&it.tail).len() < 7).collect();
            let recent = seen.iter().filter(|it| it.at > lately).count() as u64;
            recent.max((seen.len() as u64).saturating_sub(settled)) + 16
        };
        assert!(
            kill < 19 || mock.seen().len() < RECIPIENTS as usize,
            "the job must outlast the kills"
        );

        gateway.restart().await;
        let sent = gateway.count(job, "sent").await;
        until(async || gateway.count(job, "sent").await > sent).await;
        let before = std::mem::replace(&mut unknown, gateway.count(job, "unknown").await);
        assert!(
            unknown - before <= in_flight,
            "kill {kill}: {before} to {unknown}, with {in_flight} in flight"
        );
    }

    let done = gateway.until_done(job).await;
    assert_eq!((&done["recipients"], &done["duplicates"]), (&json!(RECIPIENTS), &json!(100)));
    assert!(unknown > 0 && done["sent"] == RECIPIENTS - unknown, "{done}");
    gateway.until_done(job + 1).await;
    let arrived: HashSet<_> = mock.seen().iter().map(|seen| chat_of(&seen.tail)).collect();
    assert_eq!(arrived.len(), mock.seen().len(), "somebody got two copies");
    let calls = gateway.recipients(job + 1).await;
    assert_eq!(calls.iter().map(|it| it["chat_id"].as_str().unwrap()).collect::<Vec<_>>(), queued);
    for it in gateway.recipients(job).await.iter().chain(&calls) {
        let has_arrived = arrived.contains(it["chat_id"].as_str().unwrap());
        assert!(it["state"] == "unknown" || it["state"] == "sent" && has_arrived, "{it}");
    }
}

/// The proxy's handshake stands for TLS: on a dead link no new connection gets as far as a request.
#[tokio::test]
async fn an_uplink_that_falls_silent_under_kept_alive_connections_loses_only_what_it_swallowed() {
    let sandbox = Sandbox::strict("").await;
    let (proxy, asked) = relays::socks5_proxy(sandbox.address()).await;
    let (link, is_cut) = relays::cuttable(proxy).await;
    let config =
        format!("proxy = 'socks5://a:b@{link}'\ntimeouts = {{ connect = '2s', response = '4s' }}");
    let gateway = Daemon::gateway(&sandbox.url.replace("127.0.0.1", "localhost"), &config).await;
    let job = gateway.submit(200, json!({})).await;
    until(async || gateway.count(job, "sent").await >= 40).await;
    let kept_alive = asked.lock().len() as u64;
    assert!(kept_alive < 20);

    is_cut.store(true, Ordering::SeqCst);
    let base = format!("{}/queue/at-least-once", gateway.url);
    for chat in 1_001..=1_005 {
        assert_eq!(send_text(&base, chat).await.header("botpace-outcome"), "queued");
    }
    until(async || gateway.log().contains("no response came")).await;
    let connections = asked.lock().len() as u64;
    is_cut.store(false, Ordering::SeqCst);

    let (done, alerts) = (gateway.until_done(job).await, gateway.until_done(job + 1).await);
    let unknown = done["unknown"].as_u64().unwrap();
    assert!(
        unknown <= connections && done["sent"] == 200 - unknown && alerts["sent"] == 5,
        "{done}"
    );
    let arrivals = sandbox.arrivals().await;
    let chats: HashSet<_> = arrivals.iter().map(|it| it["keys"]["chat"].to_string()).collect();
    assert!(chats.len() == arrivals.len() && chats.len() as u64 >= 205 - unknown);
}
