use std::io::{self, Write};
use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use flate2::write::GzEncoder;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::sync::Notify;

use crate::support::{
    Daemon, Mock, Seen, TOKEN, accept, flood, raw, send, send_text, upload_around,
};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn a_call_and_its_response_pass_unchanged_but_for_hop_by_hop_headers() {
    let mock = Mock::start(async |_| {
        let response = Response::builder().status(418).header("x-two", "a").header("x-two", "b");
        response.header("keep-alive", "timeout=5").body("not even JSON".into()).ok()
    });
    let mock = mock.await;
    let gateway = Daemon::gateway(&mock.url, "").await;
    let target = "/bot123456%3Aabc/test/SeNdMeSsAgE?text=a+b%2Fc&&x";
    let response = raw(
        &gateway.url,
        format!(
            "PUT /telegram/bulk/wait-9s{target} HTTP/1.1\r\nHost: gateway\r\nX-Mine: 1\r\nX-Mine: 2\r\n\
             Connection: close, X-Hop\r\nX-Hop: 1\r\nTE: trailers\r\nExpect: 100-continue\r\n\
             Transfer-Encoding: chunked\r\n\r\n3\r\n{{ \"\r\n2\r\n\r\n\r\n0\r\n\r\n"
        ),
    );
    let response = response.await;

    let Seen { head, tail, .. } = mock.seen().remove(0);
    assert_eq!((head.method.as_str(), head.uri.to_string().as_str()), ("PUT", target));
    assert_eq!(tail, "{ \"\r\n");
    let mut headers: Vec<_> =
        head.headers.iter().map(|(name, it)| format!("{name}: {}", it.to_str().unwrap())).collect();
    headers.sort();
    let host = format!("host: {}", mock.url.trim_start_matches("http://"));
    assert_eq!(headers, ["content-length: 5", &host, "x-mine: 1", "x-mine: 2"]);

    assert!(
        response.contains("HTTP/1.1 418 ") && response.ends_with("\r\n\r\nnot even JSON"),
        "{response}"
    );
    assert!(
        response.contains("x-two: a\r\nx-two: b") && !response.contains("keep-alive"),
        "{response}"
    );
}

#[tokio::test]
async fn every_encoding_of_a_call_spends_the_same_chats_budget() {
    let mock = Mock::accepting().await;
    let gateway =
        Daemon::gateway(&mock.url, "platforms.telegram.overrides.limits.chat.window = '1h'").await;
    assert_eq!(send_text(&gateway.url, 7).await.status, 200);

    let (json, form) = ("application/json", "application/x-www-form-urlencoded");
    let multipart = upload_around("photo", 7).join(&"x".repeat(200_000)).into_bytes();
    for (verb, query, content_type, encoding, body) in [
        ("GET", "?chat_id=7", json, "identity", Vec::new()),
        ("POST", "?chat_id=7", json, "identity", br#"{"chat_id":8}"#.to_vec()),
        ("GET", "", form, "identity", b"chat_id=7".to_vec()),
        ("POST", "", json, "gzip", gzip(br#"{"chat_id":"7"}"#)),
        ("POST", "", "multipart/form-data; boundary=cut", "gzip", gzip(&multipart)),
        ("POST", "", "multipart/form-data; boundary=cut", "identity", multipart),
    ] {
        let request = Request::builder()
            .method(verb)
            .uri(format!("{}/bot{TOKEN}/sendPhoto{query}", gateway.url));
        let request =
            request.header("content-type", content_type).header("content-encoding", encoding);
        let heard = send(request.body(Full::new(Bytes::from(body))).unwrap()).await;
        assert_eq!(heard.verdict(), "429 chat", "{verb} {query} {content_type} {encoding}");
    }
    assert_eq!(mock.seen().len(), 1);
}

#[tokio::test]
async fn a_compressed_refusal_is_understood_and_passed_on_as_it_came() {
    let packed = gzip(br#"{"ok":false,"parameters":{"retry_after":4000}}"#);
    let body = packed.clone();
    let mock = Mock::start(move |_| {
        let response = Response::builder().status(429).header("content-encoding", "gzip");
        std::future::ready(response.body(body.clone().into()).ok())
    });
    let gateway = Daemon::gateway(&mock.await.url, "").await;
    assert_eq!(send_text(&gateway.url, 7).await.body, packed);
    assert_eq!(send_text(&gateway.url, 7).await.verdict(), "429 freeze");
}

#[tokio::test]
async fn a_download_streams() {
    let first_part_read = Arc::new(Notify::new());
    let signal = first_part_read.clone();
    let mock = Mock::start(move |_| {
        let signal = signal.clone();
        let rest = stream::once(async move {
            signal.notified().await;
            "the rest"
        });
        let parts = stream::iter(["the start"]).chain(rest).map(Ok::<_, io::Error>);
        std::future::ready(Some(Response::new(Body::from_stream(parts))))
    });
    let gateway = Daemon::gateway(&mock.await.url, "").await;
    let url = format!("{}/file/bot{TOKEN}/a/b.mp4", gateway.url).parse().unwrap();
    let client = Client::builder(TokioExecutor::new()).build_http::<String>();
    let mut body = client.get(url).await.unwrap().into_body();

    assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), "the start");
    first_part_read.notify_one();
    assert_eq!(body.collect().await.unwrap().to_bytes(), "the rest");
}

#[tokio::test]
async fn a_lost_connection_or_a_silent_upstream_leaves_a_send_unknown_and_unrepeated() {
    let mock = Mock::start(
        async |seen| if seen.number == 0 { None } else { std::future::pending().await },
    )
    .await;
    let gateway = Daemon::gateway(&mock.url, "timeouts.response = '1s'").await;
    for chat in [1, 2] {
        let heard = send_text(&gateway.url, chat).await;
        assert_eq!((heard.status, heard.header("botpace-outcome")), (504, "unknown"));
        assert_eq!(heard.json()["error_code"], 504);
    }
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test]
async fn the_token_is_in_no_log_error_page_or_file() {
    let mock = Mock::start(async |seen| match seen.number {
        0 => flood(4_000),
        1 => None,
        _ => accept(),
    });
    let mock = mock.await;
    let gateway = Daemon::gateway_with(&mock.url, "log_format = 'json'", |command, _| {
        command.env("BOTPACE_LOG", "trace").args(["--data-dir", "data"]);
    });
    let gateway = gateway.await;
    let mut said = Vec::new();
    for (prefix, chat) in
        [("", 1), ("", 1), ("", 2), ("", -3), ("/nonsense", 4), (&format!("/wait-bot{TOKEN}"), 4)]
    {
        said.push(format!("{:?}", send_text(&format!("{}{prefix}", gateway.url), chat).await));
    }
    said.extend([gateway.cli("freezes list --data-dir data").await.unwrap(), gateway.log()]);
    for file in gateway.dir.path().join("data").read_dir().unwrap() {
        said.push(
            String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned(),
        );
    }
    assert!(said.iter().all(|text| !text.contains("s3cret")));

    let lines: Vec<serde_json::Value> =
        gateway.log().lines().map(|line| line.parse().unwrap()).collect();
    assert!(lines.iter().any(|line| line["bot"] == "123456" && line["wait_s"] == 4_000.0));
}
