//! Signals, crashes, hang-ups and caps.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::support::{Daemon, Mock, TOKEN, accept, flood, get, raw, send_text, until};

/// A group's budget that takes no time to spend, and does not come back during a test.
fn group_limit(count: u32) -> String {
    format!(
        "[platforms.telegram.overrides.limits]\nchat.count = 100\ngroup = {{ count = {count}, window = '1h' }}"
    )
}

async fn how_many_pass(gateway: &Daemon) -> usize {
    let mut passed = 0;
    while send_text(&gateway.url, -7).await.status == 200 {
        passed += 1;
    }
    passed
}

#[tokio::test]
async fn freezes_and_long_windows_survive_kill_9() {
    let mock =
        Mock::start(async |seen| if seen.number == 3 { flood(7_200) } else { accept() }).await;
    let mut gateway = Daemon::gateway(&mock.url, &group_limit(5)).await;
    for _ in 0..3 {
        assert_eq!(send_text(&gateway.url, -7).await.status, 200);
    }
    assert_eq!(send_text(&gateway.url, 1).await.status, 429);
    gateway.kill().await;
    gateway.restart().await;

    let frozen = send_text(&gateway.url, 1).await;
    assert_eq!(frozen.verdict(), "429 freeze");
    assert!((7_100..=7_200).contains(&frozen.header("retry-after").parse::<u32>().unwrap()));
    assert_eq!(how_many_pass(&gateway).await, 2);

    // With no freeze to hurry it, the journal catches up within a second.
    sleep(Duration::from_secs(2)).await;
    gateway.kill().await;
    gateway.restart().await;
    assert_eq!((how_many_pass(&gateway).await, mock.seen().len()), (0, 6));
}

#[tokio::test]
async fn a_reload_keeps_the_counters_and_a_bad_one_keeps_the_old_config() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, &group_limit(10)).await;
    assert_eq!(how_many_pass(&gateway).await, 10);
    gateway.reload(&group_limit(12), "reloaded").await;
    assert_eq!(how_many_pass(&gateway).await, 2);

    gateway.reload(&group_limit(99).replace("window", "windw"), "botpace.toml:3").await;
    assert_eq!(how_many_pass(&gateway).await, 0);
    assert_eq!(send_text(&gateway.url, -8).await.status, 200);
}

#[tokio::test]
async fn sigterm_finishes_calls_in_flight_and_answers_the_waiting_with_a_429() {
    let go_on = Arc::new(Notify::new());
    let signal = go_on.clone();
    let mock = Mock::start(move |_| {
        let signal = signal.clone();
        async move {
            signal.notified().await;
            accept()
        }
    });
    let mock = mock.await;
    let mut gateway = Daemon::gateway(&mock.url, "").await;
    let flying = tokio::spawn(send_text(&gateway.url, 1));
    let poll = tokio::spawn(get(&format!("{}/bot{TOKEN}/getUpdates", gateway.url)));
    until(async || mock.seen().len() == 2).await;
    let waiting = tokio::spawn(send_text(&gateway.url, 1));
    gateway.until_it_holds(3).await;

    gateway.signal("TERM").await;
    for refused in [waiting, poll] {
        assert_eq!(refused.await.unwrap().verdict(), "429 shutdown");
    }
    assert_eq!(get(&format!("{}/readyz", gateway.admin)).await.status, 503);
    go_on.notify_waiters();
    assert_eq!(flying.await.unwrap().status, 200);
    assert!(gateway.exit().await.success());
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test]
async fn callers_that_keep_hanging_up_are_never_sent_and_the_log_says_once_what_to_change() {
    let mock = Mock::accepting().await;
    let gateway =
        Daemon::gateway(&mock.url, "platforms.telegram.overrides.limits.chat.window = '30s'").await;
    assert_eq!(send_text(&gateway.url, 1).await.status, 200);
    let impatient = (0..6).map(|_| timeout(Duration::from_secs(2), send_text(&gateway.url, 1)));
    assert!(futures_util::future::join_all(impatient).await.iter().all(Result::is_err));

    gateway.until_it_holds(0).await;
    assert_eq!(mock.seen().len(), 1);
    assert_eq!(
        gateway.log().matches("read timeout, or add `/wait-").count(),
        1,
        "{}",
        gateway.log()
    );
}

#[tokio::test]
async fn two_gateways_cannot_share_a_data_directory() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(&mock.url, "").await;
    let second = format!(
        "serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --upstream telegram={}",
        mock.url
    );
    let error = gateway.cli(&second).await.unwrap_err();
    assert!(error.contains(&format!("another botpace (process {})", gateway.pid())), "{error}");
}

#[tokio::test]
async fn a_connection_over_the_cap_gets_a_429_and_is_counted() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, "caps.connections = 1").await;
    let idle = TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap();
    assert_eq!(send_text(&gateway.url, 1).await.verdict(), "429 connections");
    assert_eq!(gateway.status().await["caps_reached"]["connections"], 1);
    drop(idle);
    until(async || send_text(&gateway.url, 1).await.status == 200).await;
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_off() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(&mock.url, "timeouts = { idle = '1s', body = '1s' }").await;
    let start = format!("POST /bot{TOKEN}/sendMessage HTTP/1.1\r\nContent-Length: 9\r\n");
    let (in_head, in_body) =
        tokio::join!(raw(&gateway.url, &start), raw(&gateway.url, format!("{start}\r\nhalf")));
    assert_eq!(in_head, "");
    assert!(
        in_body.starts_with("HTTP/1.1 400") && in_body.contains("did not arrive whole"),
        "{in_body}"
    );
    assert!(mock.seen().is_empty());
}
