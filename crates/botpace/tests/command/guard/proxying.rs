use std::convert::Infallible;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, stream};
use http::{Request, Response};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::post_as;
use crate::support::{Daemon, Mock, raw, relays, send, until};

async fn connect(guard: &Daemon, request: &str) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(guard.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    BufReader::new(stream)
}

async fn read_until(stream: &mut BufReader<TcpStream>, wanted: &str) {
    let mut line = String::new();
    while !line.contains(wanted) {
        assert!(stream.read_line(&mut line).await.unwrap() > 0, "no {wanted} in {line}");
    }
}

#[tokio::test]
async fn a_call_and_its_response_pass_unchanged() {
    let api = Mock::start(async |_| {
        let response = Response::builder().status(303).header("location", "/there");
        response.header("set-cookie", "a=1").header("set-cookie", "b=2").body("see".into()).ok()
    });
    let api = api.await;
    let guard = Daemon::guard("pachca", &format!("{}/prefix", api.url), "").await;
    let (path, body) =
        ("/api/shared//v1/%6dessages?a=%20&a", r#"{ "message" : {"entity_id":"7"} }"#);
    let request = Request::post(format!("{}{path}", guard.url)).header("x-mine", "kept");
    let heard = send(request.header("accept-encoding", "br").body(body.to_owned()).unwrap()).await;

    assert_eq!(
        (heard.status, heard.header("location"), &heard.body[..]),
        (303, "/there", &b"see"[..])
    );
    assert_eq!(heard.headers.get_all("set-cookie").iter().count(), 2);
    let seen = api.seen().remove(0);
    assert_eq!((seen.head.uri.to_string(), seen.tail), (format!("/prefix{path}"), body.into()));
    assert_eq!(seen.head.headers["x-mine"], "kept");
    assert_eq!(seen.head.headers["x-forwarded-host"], guard.url.trim_start_matches("http://"));
    // The guard has to read this reply, to learn its chat.
    assert!(!seen.head.headers.contains_key("accept-encoding"));
}

#[tokio::test]
async fn no_trick_of_framing_reaches_another_host_or_protocol_or_cuts_a_body() {
    let (api, elsewhere) = (Mock::accepting().await, Mock::accepting().await);
    let guard = Daemon::guard("pachca", &api.url, "").await;
    let ask = async |line: &str, rest: &str| {
        raw(&guard.url, format!("{line} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n{rest}")).await
    };
    ask(&format!("GET {}/x", elsewhere.url), "Upgrade: h2c\r\n\r\n").await;
    let chunked = "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n";
    ask("POST /x", chunked).await;
    let tunnel =
        ask(&format!("CONNECT {}", elsewhere.url.trim_start_matches("http://")), "\r\n").await;

    let seen = api.seen();
    assert!(tunnel.starts_with("HTTP/1.1 400") && elsewhere.seen().is_empty());
    assert_eq!((seen.len(), &seen[1].tail[..]), (2, &b"abc"[..]));
    assert!(!seen[0].head.headers.contains_key("upgrade"));
}

#[tokio::test]
async fn an_upload_streams_to_the_api_before_it_is_whole() {
    let early = relays::listen(async |stream| {
        let mut stream = BufReader::new(stream);
        read_until(&mut stream, "first piece").await;
        stream.write_all(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n").await.unwrap();
        _ = stream.read_to_end(&mut Vec::new()).await;
    });
    let guard = Daemon::guard("pachca", &format!("http://{}", early.await), "").await;
    let start = "POST /api/shared/v1/uploads HTTP/1.1\r\nContent-Length: 9999\r\n\r\nfirst piece\n";
    read_until(&mut connect(&guard, start).await, "202 Accepted").await;
}

#[tokio::test]
async fn an_event_stream_flows_at_once_outlasts_silence_and_ends_at_a_shutdown() {
    let api = Mock::start(async |_| {
        let events = stream::iter([0, 300]).then(async |ms| {
            tokio::time::sleep(std::time::Duration::from_millis(ms)).await;
            Ok::<_, Infallible>(Bytes::from(format!("data: after {ms}\n\n")))
        });
        let body = Body::from_stream(events.chain(stream::pending()));
        Response::builder().header("content-type", "text/event-stream").body(body).ok()
    });
    let api = api.await;
    let config = "timeouts = { body = '100ms', shutdown = '1h' }";
    let mut guard = Daemon::guard("reasonspace", &api.url, config).await;
    let mut stream = connect(&guard, "GET /api/bot/events HTTP/1.1\r\n\r\n").await;
    read_until(&mut stream, "data: after 0").await;
    read_until(&mut stream, "data: after 300").await;
    guard.stop().await;
}

#[tokio::test]
async fn a_websocket_is_counted_once_passes_both_ways_and_gets_the_shutdown_time() {
    let echo = relays::listen(async |stream| {
        let (sink, messages) = tokio_tungstenite::accept_async(stream).await.unwrap().split();
        _ = messages.forward(sink).await;
    });
    let config = "guard.overrides.limits.api.count = 1\ntimeouts.shutdown = '1h'";
    let mut guard = Daemon::guard("reasonspace", &format!("http://{}", echo.await), config).await;
    let url = format!("{}/api/bot/gateway", guard.url.replace("http", "ws"));
    let (mut socket, _) = tokio_tungstenite::connect_async(&url).await.unwrap();
    for message in
        [Message::text("привет"), Message::binary(vec![7; 300_000]), Message::text("end")]
    {
        socket.send(message.clone()).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap() == message);
    }
    let second = tokio_tungstenite::connect_async(&url).await;
    assert!(matches!(second, Err(Error::Http(response)) if response.status() == 429));

    guard.signal("TERM").await;
    until(async || TcpStream::connect(guard.url.trim_start_matches("http://")).await.is_err())
        .await;
    socket.send(Message::text("still here")).await.unwrap();
    assert!(socket.next().await.unwrap().unwrap() == Message::text("still here"));
    drop(socket);
    assert!(guard.exit().await.success());
}

#[tokio::test]
async fn an_api_that_fails_is_reported_in_the_profiles_shape() {
    let dropping = Mock::start(async |_| None).await;
    let guard = Daemon::guard("reasonspace", &dropping.url, "").await;
    let heard = post_as(&guard.url, "a").await;
    assert_eq!((heard.status, dropping.seen().len()), (504, 1));
    assert_eq!(heard.json()["detail"], "Gateway Timeout: the API did not answer");
}
