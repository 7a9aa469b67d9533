//! Slack and Discord through the binary: webhooks and jobs.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Daemon, Mock, Sandbox, botpace, post, send};

async fn job(gateway: &Daemon, token: &str, args: &str, list: &str) -> Value {
    fs::write(gateway.dir.path().join("list"), list).unwrap();
    let mut send = botpace(gateway.dir.path(), &format!("send --to list --json {args}"));
    let output = send.env("BOTPACE_TOKEN", token).output().await.unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn a_slack_webhook_goes_to_its_own_host_and_its_path_is_kept_secret() {
    let (api, hooks) = (Mock::accepting().await, Mock::accepting().await);
    let gateway = Daemon::gateway_with(&api.url, "", |command, _| {
        command
            .args(["--upstream", &format!("slack.hooks={}", hooks.url)])
            .env("BOTPACE_LOG", "debug");
    });
    let gateway = gateway.await;
    let url = format!("{}/slack/queue/services/T1/B1/s3cret", gateway.url);
    assert_eq!(post(&url, json!({ "text": "alert" })).await.body, "ok");
    assert_eq!(gateway.until_done(1).await["sent"], 1);
    assert_eq!((api.seen().len(), hooks.seen()[0].head.uri.path()), (0, "/services/T1/B1/s3cret"));
    assert!(
        !gateway.log().contains("s3cret") && !gateway.status().await.to_string().contains("s3cret")
    );
}

#[tokio::test]
async fn a_job_on_slack_fails_the_recipients_that_a_200_turns_down() {
    let sandbox = Sandbox::with_file("--profile slack", "").await;
    sandbox.add("faults", json!({ "fault": "blocked", "when": { "channel": "C2" } })).await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let list = "id,name\nC1,<!channel>\nC2,b\n#general,c\n";
    let ended = job(&gateway, "xoxb-1", "--platform slack --text {{name}}", list).await;
    assert_eq!([&ended["sent"], &ended["failed"]], [2, 1], "{ended}");
    assert!(gateway.cli("jobs export 1").await.unwrap().contains("not_in_channel"));
    assert!(sandbox.arrivals().await.iter().any(|it| it["fields"]["text"] == "&lt;!channel&gt;"));

    let ended = job(&gateway, "wrong", "--platform slack --text a", "C3\n").await;
    assert_eq!((&ended["state"], &ended["failed"]), (&json!("paused"), &json!(0)), "{ended}");
}

#[tokio::test]
async fn jobs_on_discord_reach_channels_and_webhooks_and_can_be_deleted() {
    let sandbox = Sandbox::with_file("--profile discord", "").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let send = "--platform discord --text {{name}}";
    assert_eq!(job(&gateway, "a", send, "id,name\n1,@everyone\n2,b\n").await["sent"], 2);
    assert_eq!(job(&gateway, "5/s3cret", send, "id,name\nwebhook,c\n").await["sent"], 1);
    for id in [1, 2] {
        gateway.cli(&format!("jobs delete-sent {id}")).await.unwrap();
        gateway.until_done(id + 2).await;
    }
    let arrivals = sandbox.arrivals().await;
    let statuses: Vec<_> = arrivals.iter().map(|it| it["status"].clone()).collect();
    assert_eq!(statuses, [200, 200, 200, 204, 204, 204]);
    assert!(arrivals.iter().any(|it| it["fields"]["content"] == "@\u{200b}everyone"));
}

#[tokio::test]
async fn a_spent_learned_limit_and_a_missing_webhook_outlive_a_crash() {
    let slow = "extends = 'discord'\nlimits.route = { count = 1, window = '1h' }";
    let sandbox = Sandbox::with_file("--profile file.toml", slow).await;
    let mut gateway = Daemon::gateway(&sandbox.url, "").await;
    for expected in [[204, 404], [429, 404]] {
        for (token, status) in ["there", "revoked"].into_iter().zip(expected) {
            let url = format!("{}/discord/api/webhooks/5/{token}", gateway.url);
            assert_eq!(post(&url, json!({ "content": "a" })).await.status, status);
        }
        gateway.kill().await;
        gateway.restart().await;
    }
    assert_eq!(sandbox.arrivals().await.len(), 2);
}

#[tokio::test]
async fn an_error_in_a_200_fails_a_queued_post_whose_sender_accepts_brotli() {
    let sandbox = Sandbox::with_file("--profile slack", "").await;
    sandbox.add("faults", json!({ "fault": "blocked" })).await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let post_to = |base: &str, encodings: &str| {
        let request = http::Request::post(format!("{base}/api/chat.postMessage?channel=C1&text=a"));
        let request = request.header("authorization", "Bearer xoxb-1");
        send(request.header("accept-encoding", encodings).body(String::new()).unwrap())
    };
    let direct = post_to(&sandbox.url, "gzip, br").await;
    let mut unpacked = Vec::new();
    brotli::BrotliDecompress(&mut &direct.body[..], &mut unpacked).unwrap();
    assert!(String::from_utf8(unpacked).unwrap().contains("not_in_channel"));

    let live = post_to(&format!("{}/slack", gateway.url), "gzip, br, zstd").await;
    assert_eq!(live.header("content-encoding"), "gzip");
    post_to(&format!("{}/slack/queue", gateway.url), "br").await;
    assert_eq!(gateway.until_done(1).await["failed"], 1);
}

#[tokio::test]
async fn a_discord_job_settles_lost_answers_with_its_nonce() {
    let sandbox = Sandbox::with_file("--profile discord", "").await;
    sandbox.add("faults", json!({ "fault": "lost", "times": 2 })).await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    assert_eq!(job(&gateway, "a", "--platform discord --text hi", "1\n").await["sent"], 1);
    assert_eq!(sandbox.arrivals().await.len(), 3);
    assert_eq!(sandbox.discord_messages(1).await.len(), 1);
}

#[tokio::test]
async fn every_call_of_a_discord_webhook_job_has_a_user_agent_and_no_authorization() {
    let upstream = Mock::start(async |seen| match seen.head.method {
        http::Method::DELETE => http::Response::builder().status(204).body("".into()).ok(),
        _ => Some(http::Response::new(r#"{"id":"9"}"#.into())),
    })
    .await;
    let gateway = Daemon::gateway(&upstream.url, "").await;
    job(&gateway, "5/s3cret", "--platform discord --text hi", "webhook\n").await;
    for (id, change) in [(2, "edit-sent 1 --text ho"), (3, "delete-sent 1")] {
        gateway.cli(&format!("jobs {change}")).await.unwrap();
        gateway.until_done(id).await;
    }
    let headers: Vec<_> = upstream.seen().into_iter().map(|it| it.head.headers).collect();
    assert_eq!(headers.len(), 3);
    for headers in headers {
        assert!(headers["user-agent"].as_bytes().starts_with(b"DiscordBot ("));
        assert!(!headers.contains_key("authorization"));
    }
}

#[tokio::test]
async fn the_sandbox_has_discords_hidden_limit_on_renames_and_its_401_for_bots() {
    let sandbox = Sandbox::with_file("--profile discord", "").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let call = async |method: &str, path: &str, body: Value| {
        let request = http::Request::builder().method(method).header("authorization", "Bot a");
        let request = request.uri(format!("{}/discord/api/v10/{path}", gateway.url));
        send(request.header("content-type", "application/json").body(body.to_string()).unwrap())
            .await
            .status
    };
    assert_eq!(call("GET", "oauth2/@me", json!({})).await, 401);
    for (name, status) in [("a", 200), ("b", 200), ("c", 429), ("d", 429)] {
        assert_eq!(call("PATCH", "channels/1", json!({ "name": name })).await, status);
    }
    assert_eq!(call("PATCH", "channels/1", json!({ "rate_limit_per_user": 5 })).await, 200);
    assert_eq!(sandbox.arrivals().await.len(), 5);
}
