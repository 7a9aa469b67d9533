//! HTTP as real clients and servers speak it, through a gateway and through a guard.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::support::relays::listen;
use crate::support::{Daemon, Mock, TOKEN, get, raw, send_text, until, upload_around};

async fn gateway_and_guard(upstream: &str, config: &str) -> [Daemon; 2] {
    [Daemon::gateway(upstream, config).await, Daemon::guard("telegram", upstream, config).await]
}

/// `None` if the other end closes first.
async fn read_head(stream: &mut TcpStream) -> Option<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.ok()?);
    }
    String::from_utf8(head).ok()
}

/// A server that closes a connection once it has been idle for `idle`, behind a network on which
/// that close takes 400 ms to be seen. Also returns the count of requests that were lost to that.
async fn closing_when_idle(idle: Duration, header: &'static str) -> (String, Arc<AtomicUsize>) {
    let lost = Arc::<AtomicUsize>::default();
    let count = lost.clone();
    let address = listen(move |mut stream| {
        let lost = count.clone();
        async move {
            while let Ok(Some(_)) = timeout(idle, read_head(&mut stream)).await {
                let response = format!("HTTP/1.1 200 OK\r\n{header}Content-Length: 2\r\n\r\n{{}}");
                _ = stream.write_all(response.as_bytes()).await;
            }
            if let Ok(Some(_)) = timeout(Duration::from_millis(400), read_head(&mut stream)).await {
                lost.fetch_add(1, Ordering::SeqCst);
            }
        }
    });
    (format!("http://{}", address.await), lost)
}

#[tokio::test]
async fn no_call_is_written_to_a_connection_that_the_upstream_is_about_to_close() {
    let check = async |header| {
        let (upstream, lost) = closing_when_idle(Duration::from_secs(2), header).await;
        let callers = gateway_and_guard(&upstream, "").await.map(async |daemon| {
            for chat in 1..=5 {
                // A send by GET must never be repeated, so only avoiding the close can save it.
                let url = format!("{}/bot{TOKEN}/sendMessage?chat_id={chat}", daemon.url);
                assert_eq!(get(&url).await.status, 200);
                sleep(Duration::from_millis(2_100)).await;
            }
        });
        join_all(callers).await;
        assert_eq!(lost.load(Ordering::SeqCst), 0);
    };
    tokio::join!(check(""), check("Keep-Alive: timeout=2\r\n"));
}

#[tokio::test]
async fn a_read_is_repeated_on_a_new_connection_when_a_used_one_closes_under_it_and_a_send_is_not()
{
    let upstream = listen(async |mut stream| {
        read_head(&mut stream).await;
        _ = stream
            .write_all(b"HTTP/1.1 200 OK\r\nKeep-Alive: timeout=60\r\nContent-Length: 0\r\n\r\n")
            .await;
        read_head(&mut stream).await;
    });
    for daemon in gateway_and_guard(&format!("http://{}", upstream.await), "").await {
        let call = async |method| get(&format!("{}/bot{TOKEN}/{method}", daemon.url)).await.status;
        for _ in 0..3 {
            assert_eq!(call("getMe").await, 200);
        }
        assert_eq!(call("sendMessage?chat_id=7").await, 504);
    }
}

#[tokio::test]
async fn a_url_with_unescaped_text_is_passed_on_each_time_on_one_connection() {
    let upstream = Mock::accepting().await;
    let texts: [(&[u8], &str); 4] = [
        (b"<b>up</b>", "%3Cb%3Eup%3C/b%3E"),
        (b"\"wan\"#1", "%22wan%22%231"),
        (b"\xe4\xe0", "%E4%E0"),
        ("{да}|`".as_bytes(), "{да}|`"),
    ];
    for daemon in gateway_and_guard(&upstream.url, "").await {
        let mut stream =
            TcpStream::connect(daemon.url.trim_start_matches("http://")).await.unwrap();
        for (chat, (text, passed_on)) in (1..).zip(texts) {
            let start = format!("POST /bot{TOKEN}/sendMessage?chat_id={chat}&text=");
            let body = "GET /<body> HTTP/1.1\r\n";
            let end = format!(" HTTP/1.1\r\nContent-Length: {}\r\n\r\n", body.len());
            for piece in [start.as_bytes(), text, end.as_bytes(), body.as_bytes()] {
                stream.write_all(piece).await.unwrap();
                sleep(Duration::from_millis(20)).await;
            }
            let head = read_head(&mut stream).await.unwrap();
            assert!(head.starts_with("HTTP/1.1 200"), "{head}");
            while stream.read_u8().await.unwrap() != b'}' {}

            let seen = upstream.seen().pop().unwrap();
            assert_eq!(seen.head.uri.query().unwrap(), format!("chat_id={chat}&text={passed_on}"));
            assert_eq!(seen.tail, body);
        }
    }
}

#[tokio::test]
async fn pipelined_requests_keep_their_bodies_wherever_they_are_cut() {
    let upstream = Mock::accepting().await;
    let gateway = Daemon::gateway(&upstream.url, "").await;
    let (body, start) =
        ("GET /<body> HTTP/1.1\r\n", format!("POST /bot{TOKEN}/getMe HTTP/1.1\r\n"));
    let first = format!("{start}Content-Length: {}\r\n\r\n{body}", body.len());
    let both = format!("{first}{}", first.replace("Content", "Connection: close\r\nContent"));
    for cut in both.len() - body.len() - 6..both.len() - body.len() + 2 {
        let mut stream =
            TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(&both.as_bytes()[..cut]).await.unwrap();
        read_head(&mut stream).await.unwrap();
        stream.write_all(&both.as_bytes()[cut..]).await.unwrap();
        stream.read_to_end(&mut Vec::new()).await.unwrap();
    }
    let seen = upstream.seen();
    assert!(seen.len() == 16 && seen.iter().all(|it| it.tail == body), "{seen:?}");
}

#[tokio::test]
async fn a_request_that_cannot_be_read_is_told_why_and_logged_without_its_token() {
    let upstream = Mock::accepting().await;
    let start = format!("GET /bot{TOKEN}/sendMessage?text=");
    for daemon in gateway_and_guard(&upstream.url, "").await {
        for (request, status, cause) in [
            (format!("{start}wan is up HTTP/1.1\r\n\r\n"), "400", "write a space as %20"),
            (format!("{start}a HTTP/1.1\r\nno colon\r\n\r\n"), "400", "header"),
            (format!("{start}{} HTTP/1.1\r\n\r\n", "a".repeat(70_000)), "414", "URI too long"),
            (format!("{start}{} HTTP/1.1\r\n\r\n", "a".repeat(900_000)), "431", "too large"),
            ("\u{16}\u{3}\u{1}".to_owned(), "400", "use http://"),
        ] {
            let response = raw(&daemon.url, request).await;
            let (head, body) = response.split_once("\r\n\r\n").unwrap();
            assert!(head[9..].starts_with(status) && body.contains(cause), "{response}");
            assert!(daemon.log().contains(cause), "{}", daemon.log());
        }
        assert!(!daemon.log().contains("s3cret"));
    }
    assert!(upstream.seen().is_empty());
}

#[tokio::test]
async fn an_early_413_reaches_a_caller_that_writes_its_whole_upload_first() {
    let upstream = listen(async |mut stream| {
        read_head(&mut stream).await;
        _ = stream.write_all(b"HTTP/1.1 413 Too Large\r\nContent-Length: 7\r\n\r\ntoo big").await;
    });
    let upstream = format!("http://{}", upstream.await);
    // Pachca's profile reads nothing from this body, so its guard streams it.
    let streaming = Daemon::guard("pachca", &upstream, "").await;
    for daemon in gateway_and_guard(&upstream, "").await.iter().chain([&streaming]) {
        for chat in 1..=5 {
            let [before, after] = upload_around("document", chat);
            let body = [before, "a".repeat((20 << 20) + chat as usize), after].concat();
            let request = format!(
                "POST /bot{TOKEN}/sendDocument HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n\
                 Content-Type: multipart/form-data; boundary=cut\r\n\r\n{body}",
                body.len()
            );
            let response = raw(&daemon.url, request).await;
            assert!(
                response.starts_with("HTTP/1.1 413") && response.ends_with("too big"),
                "{response}"
            );
        }
    }
}

#[tokio::test]
async fn the_chunked_body_of_a_get_reaches_the_upstream() {
    let upstream = Mock::accepting().await;
    let streaming = Daemon::guard("pachca", &upstream.url, "").await;
    for daemon in gateway_and_guard(&upstream.url, "").await.iter().chain([&streaming]) {
        let request = format!(
            "GET /bot{TOKEN}/getChat HTTP/1.1\r\nConnection: close\r\nContent-Type: application/json\r\n\
             Transfer-Encoding: chunked\r\n\r\n1\r\n{{\r\n1\r\n}}\r\n0\r\n\r\n"
        );
        assert!(raw(&daemon.url, request).await.starts_with("HTTP/1.1 200"));
        assert_eq!(upstream.seen().pop().unwrap().tail, "{}");
    }
}

#[tokio::test]
async fn callers_that_hang_up_on_a_silent_upstream_leave_no_more_sockets_than_the_cap() {
    let open = Arc::<AtomicUsize>::default();
    let count = open.clone();
    let upstream = listen(move |mut stream| {
        let open = count.clone();
        async move {
            if read_head(&mut stream).await.is_some_and(|head| head.contains("sendMessage")) {
                _ = stream
                    .write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
                    .await;
                _ = stream.read_to_end(&mut Vec::new()).await;
                return;
            }
            open.fetch_add(1, Ordering::SeqCst);
            _ = stream.read_u8().await;
            open.fetch_sub(1, Ordering::SeqCst);
        }
    });
    let upstream = format!("http://{}", upstream.await);
    for mut daemon in gateway_and_guard(&upstream, "caps.connections = 20").await {
        for _ in 0..12 {
            let url = format!("{}/bot{TOKEN}/getMe", daemon.url);
            join_all((0..8).map(|_| timeout(Duration::from_millis(100), get(&url)))).await;
            // The sockets of the latest round's displaced calls may still be closing.
            assert!(open.load(Ordering::SeqCst) <= 20 + 2 * 8);
        }
        let metrics = get(&format!("{}/metrics", daemon.admin)).await.body;
        let metrics = String::from_utf8_lossy(&metrics);
        let line = metrics.lines().find(|line| line.contains("calls_in_flight")).unwrap();
        assert!(!line.ends_with(" 0"), "{line}");
        assert_eq!(send_text(&daemon.url, 7).await.status, 200);
        daemon.kill().await;
        until(async || open.load(Ordering::SeqCst) == 0).await;
    }
}
