use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Siege, soon};
use crate::support::relays::listen;
use crate::support::{Daemon, Mock, TOKEN, post, raw, send_text};

#[tokio::test]
async fn an_upstream_that_hangs_for_one_bot_holds_up_no_other() {
    for siege in Siege::both("timeouts.response = '3s'").await {
        let url = format!("{}/bot5:hang/sendMessage", siege.daemon.url);
        let calls =
            (1..=20).map(|chat| soon(post(&url, json!({ "chat_id": chat, "text": "stuck" }))));
        let meanwhile = async {
            siege.until_it_has_sent("stuck").await;
            siege.assert_serves_others().await;
        };
        let (heard, ()) = tokio::join!(join_all(calls), meanwhile);
        assert!(heard.iter().all(|it| it.status == 504), "{heard:?}");
        assert_eq!(siege.copies_of("stuck"), 20);
        siege.assert_unharmed().await;
    }
}

#[tokio::test]
async fn an_upstream_that_answers_garbage() {
    let whole = |status: &str, body: &str| {
        let length = body.len();
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
    };
    let wait = |seconds: &str| {
        whole("429 Wait", &format!(r#"{{"parameters":{{"retry_after":{seconds}}}}}"#))
    };
    // What it says, what it then says without end, and the status that the caller gets.
    let answers = [
        ("\u{16}\u{3}\u{1} no HTTP at all".to_owned(), "", 504),
        ("HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n".to_owned(), "", 504),
        ("HTTP/1.1 200 OK\r\n".to_owned(), "Again: and again\r\n", 504),
        (String::new(), "HTTP/1.1 100 Continue\r\n\r\n", 504),
        (whole("200 OK", "<html>"), "", 200),
        (whole("429 Wait", &"[".repeat(1 << 20)), "", 429),
        (wait("-5"), "", 429),
        (wait("\"soon\""), "", 429),
        (wait("1e300"), "", 429),
    ];
    let (script, asked) = (Arc::new(answers.clone()), Arc::new(AtomicUsize::new(0)));
    let turn = asked.clone();
    let broken = listen(move |mut stream| {
        let (start, endless, _) = script[turn.fetch_add(1, Ordering::SeqCst)].clone();
        async move {
            let mut request = Vec::new();
            while !request.ends_with(b"}") {
                request.push(stream.read_u8().await.unwrap());
            }
            _ = stream.write_all(start.as_bytes()).await;
            while !endless.is_empty() && stream.write_all(endless.as_bytes()).await.is_ok() {}
        }
    });
    let platform = format!("profile = 'telegram', upstream = 'http://{}'", broken.await);
    let siege =
        Siege::gateway(&format!("timeouts.response = '3s'\nplatforms.broken = {{ {platform} }}"))
            .await;
    for (number, (start, _, status)) in answers.iter().enumerate() {
        let url = format!("{}/broken/wait-0s/bot{number}:a/sendMessage", siege.daemon.url);
        let heard = soon(post(&url, json!({ "chat_id": 7 }))).await;
        assert_eq!(heard.status, *status, "{start:.60}");
        assert_eq!(asked.load(Ordering::SeqCst), number + 1, "{start:.60}");
    }
    siege.assert_unharmed().await;
}

#[tokio::test]
async fn no_request_and_no_redirect_leads_to_another_host() {
    let decoy = Mock::accepting().await;
    let (elsewhere, host) = (decoy.url.clone(), decoy.url.trim_start_matches("http://"));
    let upstream = Mock::start(move |_| {
        let redirect = http::Response::builder().status(307).header("location", &elsewhere);
        std::future::ready(redirect.body("".into()).ok())
    });
    let upstream = upstream.await;
    let call = format!("/bot{TOKEN}/getMe");
    let targets = [
        "http://",
        "//",
        "/\\",
        "@",
        "/@",
        "/-/@",
        "/-///",
        "/slack//",
        "/discord/@",
        "/../",
        "/%2f%2f",
    ]
    .map(|trick| format!("{trick}{host}{call}"));
    for base in [upstream.url.clone(), format!("{}/mirror", upstream.url)] {
        for daemon in [Daemon::gateway(&base, "").await, Daemon::guard("telegram", &base, "").await]
        {
            for target in targets.iter().map(String::as_str).chain([&*call, "*", host]) {
                for method in ["GET", "CONNECT", "OPTIONS"] {
                    let request = format!(
                        "{method} {target} HTTP/1.1\r\nHost: {host}\r\nX-Forwarded-Host: {host}\r\n\
                         Connection: close\r\n\r\n"
                    );
                    assert!(soon(raw(&daemon.url, request)).await.starts_with("HTTP/1.1 "));
                }
            }
            assert_eq!(send_text(&daemon.url, 7).await.status, 307);
        }
    }
    assert!(decoy.seen().is_empty());
    assert!(
        upstream
            .seen()
            .iter()
            .all(|it| upstream.url.ends_with(it.head.headers["host"].to_str().unwrap()))
    );
}
