//! A port that systemd holds open. The test stands in for systemd, and passes the socket as it does.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::support::{Daemon, Mock, Seen, TOKEN, accept, confine, get, send_text, until};

async fn gateway_on(socket: &TcpListener, upstream: &Mock, config: &str) -> Daemon {
    let pass = |command: &mut Command, _: &Path| {
        confine(command, "exec 3<&0 </dev/null; export LISTEN_FDS=1 LISTEN_PID=$$");
        command.stdin(OwnedFd::from(socket.try_clone().unwrap()));
    };
    Daemon::gateway_with(&upstream.url, config, pass).await
}

fn send_to(chat: i64) -> String {
    format!("GET /bot{TOKEN}/sendMessage?chat_id={chat}&text=hi HTTP/1.1\r\nHost: x\r\n\r\n")
}

#[tokio::test]
async fn calls_that_come_during_a_restart_wait_and_arrive_once() {
    let answers = Arc::new(Semaphore::new(0));
    let allowed = answers.clone();
    let mock = Mock::start(move |_| {
        let allowed = allowed.clone();
        async move { allowed.acquire().await.ok().and_then(|_| accept()) }
    });
    let (mock, socket) = (mock.await, TcpListener::bind("127.0.0.1:0").unwrap());
    let address = socket.local_addr().unwrap();
    let mut gateway = gateway_on(&socket, &mock, "").await;
    assert_eq!(gateway.url, format!("http://{address}"));
    let slow = tokio::spawn(send_text(&gateway.url, 1));
    until(async || mock.seen().len() == 1).await;

    gateway.signal("TERM").await;
    until(async || get(&format!("{}/readyz", gateway.admin)).await.status == 503).await;
    let call = |chat| tokio::spawn(send_text(&format!("http://{address}"), chat));
    let while_stopping = call(2);
    // This caller gives up while it waits in the socket's queue, and may try again by itself.
    let mut impatient = TcpStream::connect(address).await.unwrap();
    impatient.write_all(send_to(99).as_bytes()).await.unwrap();
    drop(impatient);
    answers.add_permits(1);
    assert!(gateway.exit().await.success());
    let while_stopped = call(3);
    gateway.restart().await;

    for call in [slow, while_stopping, while_stopped] {
        assert_eq!(call.await.unwrap().status, 200);
    }
    gateway.until_it_holds(0).await;
    let chat = |it: &Seen| serde_json::from_slice::<Value>(&it.tail).ok();
    let mut chats: Vec<_> = mock.seen().iter().map(|it| chat(it)?["chat_id"].as_i64()).collect();
    chats.sort();
    assert_eq!(chats, [Some(1), Some(2), Some(3)]);
}

#[tokio::test]
async fn a_connection_that_was_accepted_just_before_the_stop_gets_an_answer() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(&mock.url, "").await;
    let mut early = TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap();
    // Connections are accepted in order, so the first is in once this one has been served.
    assert_eq!(send_text(&gateway.url, 1).await.status, 200);
    gateway.signal("TERM").await;
    until(async || gateway.log().contains("stopping")).await;

    early.write_all(send_to(2).as_bytes()).await.unwrap();
    let mut response = String::new();
    early.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 429") && response.contains("shutdown"), "{response}");
}

#[tokio::test]
async fn messages_that_waited_for_the_start_keep_their_order_and_abandoned_ones_are_dropped() {
    let (mock, socket) = (Mock::accepting().await, TcpListener::bind("127.0.0.1:0").unwrap());
    let mut waiting = Vec::new();
    for number in 0..60 {
        let is_abandoned = number % 3 == 0;
        let body = format!(r#"{{"chat_id":7,"text":"{number}"}}"#);
        let request = format!(
            "POST {}/bot{TOKEN}/sendMessage HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n\
             Content-Length: {}\r\n\r\n{body}",
            if is_abandoned { "/queue" } else { "" },
            body.len()
        );
        let mut stream = TcpStream::connect(socket.local_addr().unwrap()).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        waiting.extend((!is_abandoned).then_some(stream));
    }
    let gateway =
        gateway_on(&socket, &mock, "platforms.telegram.overrides.limits.chat.count = 100").await;
    until(async || mock.seen().len() >= waiting.len()).await;

    let text = |it: Seen| serde_json::from_slice::<Value>(&it.tail).unwrap()["text"].clone();
    let expected: Vec<_> = (0..60).filter(|it| it % 3 != 0).map(|it| it.to_string()).collect();
    assert_eq!(Vec::from_iter(mock.seen().into_iter().map(text)), expected);
    assert_eq!(gateway.cli("jobs list --json").await.unwrap().matches("queue").count(), 0);
}
