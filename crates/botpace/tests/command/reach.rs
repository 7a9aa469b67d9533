//! Each way to a platform carries sends, long polls and downloads.

use std::fs;

use serde_json::json;
use tokio::sync::watch;

use crate::support::{
    Daemon, Mock, Sandbox, TOKEN, botpace, get, raw, relays, run, send, send_text, until, upload,
};

/// Only a proxy can make anything of this name.
const HIDDEN: &str = "telegram.invalid";

async fn tour(gateway: &Daemon, sandbox: &Sandbox) {
    let bot = format!("{}/bot{TOKEN}", gateway.url);
    let user = async {
        sandbox.until_polled().await;
        sandbox.add("updates", json!({ "chat_id": 7, "text": "hi" })).await;
    };
    let (updates, ()) = tokio::join!(get(&format!("{bot}/getUpdates?timeout=50")), user);
    assert_eq!(updates.json()["result"][0]["message"]["text"], "hi");
    assert_eq!(send_text(&gateway.url, 7).await.json()["result"]["text"], "hello");

    let content = bytes::Bytes::from(vec![7; 500_000]);
    let sent = upload(&format!("{bot}/sendDocument"), "document", 8, content.clone()).await.json();
    let id = sent["result"]["document"]["file_id"].as_str().unwrap();
    let file = get(&format!("{bot}/getFile?file_id={id}")).await.json();
    let path = file["result"]["file_path"].as_str().unwrap();
    assert!(get(&format!("{}/file/bot{TOKEN}/{path}", gateway.url)).await.body == content);
}

#[tokio::test]
async fn through_a_socks5_proxy_from_the_config() {
    let sandbox = Sandbox::strict("").await;
    let (proxy, asked) = relays::socks5_proxy(sandbox.address()).await;
    let config = format!("proxy = 'socks5://me:p%40ss@{proxy}'");
    tour(&Daemon::gateway(&format!("http://{HIDDEN}"), &config).await, &sandbox).await;
    assert_eq!(asked.lock()[0], "me:p@ss@telegram.invalid:80");
}

#[tokio::test]
async fn through_an_http_proxy_that_tunnels_tls() {
    let sandbox = Sandbox::strict("").await;
    let (terminator, authority) = relays::tls(HIDDEN, sandbox.address()).await;
    let (proxy, asked) = relays::http_proxy(terminator).await;
    let upstream = format!("https://{HIDDEN}");
    let gateway = Daemon::gateway_with(&upstream, "", |command, dir| {
        fs::write(dir.join("ca.pem"), authority).unwrap();
        command
            .env("SSL_CERT_FILE", "ca.pem")
            .env("HTTPS_PROXY", format!("http://me:pass@{proxy}"));
    });
    tour(&gateway.await, &sandbox).await;
    let head = asked.lock()[0].clone();
    assert!(
        head.starts_with("CONNECT telegram.invalid:443") && head.contains("Basic bWU6cGFzcw=="),
        "{head}"
    );
}

#[tokio::test]
async fn through_an_http_proxy_that_forwards_plain_requests() {
    let sandbox = Sandbox::strict("").await;
    let (proxy, asked) = relays::http_proxy(sandbox.address()).await;
    let upstream = format!("http://{HIDDEN}");
    let gateway = Daemon::gateway_with(&upstream, "", |command, _| {
        command.env("all_proxy", format!("me:pass@{proxy}"));
    });
    tour(&gateway.await, &sandbox).await;
    let head = asked.lock()[0].clone();
    assert!(
        head.starts_with("GET http://telegram.invalid/bot") && head.contains("Basic bWU6cGFzcw=="),
        "{head}"
    );
}

#[tokio::test]
async fn through_a_mirror_with_a_path_prefix() {
    let sandbox = Sandbox::strict("").await;
    let mirror = relays::mirror(sandbox.address()).await;
    tour(&Daemon::gateway(&format!("http://{mirror}/mirror/telegram/"), "").await, &sandbox).await;
}

#[tokio::test]
async fn a_certificate_from_another_authority_is_not_trusted() {
    let sandbox = Sandbox::strict("").await;
    let (address, _) = relays::tls("localhost", sandbox.address()).await;
    let (_, other_authority) = relays::tls("localhost", sandbox.address()).await;
    let upstream = format!("https://localhost:{}", address.port());
    let gateway = Daemon::gateway_with(&upstream, "", |command, dir| {
        fs::write(dir.join("ca.pem"), other_authority).unwrap();
        command.args(["--ca-file", "ca.pem"]);
    });
    let heard = send_text(&gateway.await.never_holding(), 7).await;
    assert_eq!((heard.status, heard.header("botpace-outcome")), (502, "not-sent"));
    assert!(heard.description().contains("certificate"), "{}", heard.description());
    assert!(sandbox.arrivals().await.is_empty());
}

#[tokio::test]
async fn a_client_that_takes_the_gateway_for_a_proxy_is_told_about_the_base_url() {
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    for start in [format!("CONNECT {HIDDEN}:443"), format!("GET http://{HIDDEN}/bot{TOKEN}/getMe")]
    {
        let response =
            raw(&gateway.url, format!("{start} HTTP/1.1\r\nConnection: close\r\n\r\n")).await;
        let (status_line, rest) = response.split_once("\r\n").unwrap();
        assert!(
            status_line.starts_with("HTTP/1.1 400 ") && status_line.contains("base URL"),
            "{response}"
        );
        assert!(rest.contains(r#""error_code":400"#) && rest.contains("base URL"), "{response}");
    }
    assert!(sandbox.arrivals().await.is_empty());
}

#[tokio::test]
async fn a_proxy_variable_is_used_as_people_write_it() {
    let sandbox = Sandbox::strict("").await;
    for password in ["a^b", "se@cret", "a/b#c?d", "a b"] {
        let (proxy, asked) = relays::socks5_proxy(sandbox.address()).await;
        let upstream = format!("http://{HIDDEN}");
        let gateway = Daemon::gateway_with(&upstream, "", |command, _| {
            command.env("ALL_PROXY", format!("socks://me:{password}@{proxy}/"));
        });
        let gateway = gateway.await;
        assert_eq!(get(&format!("{}/bot{TOKEN}/getMe", gateway.url)).await.status, 200);
        assert_eq!(asked.lock()[0], format!("me:{password}@telegram.invalid:80"));
    }
}

#[tokio::test]
async fn check_names_a_proxy_that_cannot_be_used_and_prints_no_part_of_a_password() {
    let dir = tempfile::tempdir().unwrap();
    let check = async |flags: &str, variables: &[(&str, &str)]| {
        let args = format!("check --upstream telegram=http://127.0.0.1:9 {flags}");
        let printed = run(botpace(dir.path(), &args).envs(variables.iter().copied())).await;
        assert!(!format!("{printed:?}").contains("cret"), "{printed:?}");
        printed.map(|text| text.lines().find(|line| line.contains(":9")).unwrap().to_owned())
    };
    let through = check("--proxy http://u:se@cret@proxy.invalid:3128", &[]).await.unwrap();
    assert!(through.ends_with("through http://proxy.invalid:3128/"), "{through}");

    for bad in ["ftp://u:secret@proxy.invalid", "http://u:secret", "http://u:secret@"] {
        let error = check("", &[("all_proxy", bad)]).await.unwrap_err();
        assert!(error.contains("the proxy in all_proxy cannot be used"), "{error}");
    }
    for (list, is_skipped) in
        [("*", true), ("a, 127.0.0.1:9", true), ("127.0.0.0/8", true), ("127.0.0.1:10", false)]
    {
        let line = check("", &[("HTTP_PROXY", "proxy.invalid:3128"), ("NO_PROXY", list)]).await;
        assert_eq!(!line.unwrap().contains("through"), is_skipped, "{list}");
    }
}

#[tokio::test]
async fn a_call_that_was_still_connecting_does_not_go_into_a_pause_that_began_meanwhile() {
    let [connections, gate] = [(); 2].map(|()| watch::Sender::new(0));
    let seen = connections.clone();
    let upstream = Mock::start(move |_| {
        let mut seen = seen.subscribe();
        async move {
            seen.wait_for(|connections| *connections == 2).await.unwrap();
            let body = json!({ "global": true, "retry_after": 600 }).to_string();
            http::Response::builder().status(429).body(body.into()).ok()
        }
    })
    .await;
    let (tls, authority) = relays::tls("127.0.0.1", upstream.url[7..].parse().unwrap()).await;
    let opened = gate.clone();
    // The second connection's handshake waits for the gate.
    let slow = relays::listen(move |mut near| {
        let (place, mut gate) = (*connections.borrow(), opened.subscribe());
        connections.send_replace(place + 1);
        async move {
            gate.wait_for(|open_up_to| *open_up_to >= place).await.unwrap();
            let mut far = tokio::net::TcpStream::connect(tls).await.unwrap();
            _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
        }
    })
    .await;
    let write =
        |_: &mut _, dir: &std::path::Path| std::fs::write(dir.join("ca.pem"), authority).unwrap();
    let gateway =
        Daemon::gateway_with(&format!("https://{slow}"), "ca_file = 'ca.pem'", write).await;
    let calls = [1, 2].map(|channel| {
        let url = format!("{}/discord/api/v10/channels/{channel}/messages", gateway.url);
        let request = http::Request::post(url).header("authorization", "Bot a");
        tokio::spawn(send(request.body(String::new()).unwrap()))
    });
    until(async || calls.iter().any(|call| call.is_finished())).await;
    gate.send_replace(9);
    for call in calls {
        assert_ne!(call.await.unwrap().header("botpace-outcome"), "unknown");
    }
    assert_eq!(upstream.seen().len(), 1);
}
