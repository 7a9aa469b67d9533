//! A stored call that does not arrive is reported, and takes no other with it.

use std::fs;

use futures_util::{StreamExt, stream};
use http::Response;
use rusqlite::Connection;
use serde_json::json;

use crate::support::{Daemon, Mock, Redis, TOKEN, accept, flood, get, post, send_text, until};

const IN_DATA: &str = "data_dir = 'data'";

impl Daemon {
    fn outbox_file(&self) -> Connection {
        Connection::open(self.dir.path().join("data/outbox.db")).unwrap()
    }

    /// Its log, and every byte in its data directory.
    fn files(&self) -> String {
        let files = fs::read_dir(self.dir.path().join("data")).unwrap();
        let bytes: Vec<_> = files.flat_map(|it| fs::read(it.unwrap().path()).unwrap()).collect();
        self.log() + &String::from_utf8_lossy(&bytes)
    }
}

async fn echoing(status: u16) -> Mock {
    Mock::start(move |seen| async move {
        let echo = format!("Cannot POST {}", seen.head.uri);
        Response::builder().status(status).body(echo.into()).ok()
    })
    .await
}

#[tokio::test]
async fn a_lost_call_is_logged_counted_and_shown_with_its_text_but_not_its_token() {
    let upstream = echoing(400).await;
    let gateway = Daemon::gateway(&upstream.url, IN_DATA).await;
    let call = json!({ "chat_id": 7, "text": "the disk is on fire" });
    post(&format!("{}/queue/bot{TOKEN}/sendMessage", gateway.url), call).await;
    assert_eq!(gateway.until_done(1).await["failed"], 1);
    until(async || gateway.log().contains("queued calls ended without being sent")).await;

    let metrics = get(&format!("{}/metrics", gateway.admin)).await.body;
    let mut shown = String::from_utf8_lossy(&metrics).into_owned();
    assert!(shown.contains("botpace_queued_calls_total{state=\"failed\"} 1"));
    for (command, expected) in [
        ("status", "calls were LOST"),
        ("jobs list", "done (1 lost)"),
        ("jobs show 1", "the disk is on fire"),
        ("jobs export 1 --text", "the disk is on fire"),
        ("jobs export 1 --text --json", "accepted_at"),
        ("jobs export 1", "Cannot POST /bot[redacted]/sendMessage"),
    ] {
        let said = gateway.cli(&format!("{command} --data-dir data")).await.unwrap();
        assert!(said.contains(expected), "{command}: {said}");
        assert_eq!(
            said.contains("on fire"),
            command.contains("show") || command.contains("--text")
        );
        shown += &said;
    }
    assert!(!gateway.files().contains("on fire"));
    assert!(!(shown + &gateway.files()).contains("s3cret"));
}

#[tokio::test]
async fn a_token_in_a_reason_that_an_earlier_release_stored_is_removed() {
    let upstream = echoing(400).await;
    let mut gateway = Daemon::gateway(&upstream.url, IN_DATA).await;
    send_text(&format!("{}/queue", gateway.url), 7).await;
    let job = gateway.submit(1, json!({})).await;
    tokio::join!(gateway.until_done(1), gateway.until_done(job));
    gateway.stop().await;
    let as_it_was = format!(
        "UPDATE items SET data = replace(data, '[redacted]', '{TOKEN}');
         DELETE FROM settings WHERE name = 'reasons_redacted'"
    );
    gateway.outbox_file().execute_batch(&as_it_was).unwrap();
    assert!(gateway.files().contains(TOKEN));

    gateway.restart().await;
    for id in [1, job] {
        assert!(gateway.recipients(id).await[0]["reason"].to_string().contains("/bot[redacted]/"));
    }
    assert!(!gateway.files().contains("s3cret"));
}

#[tokio::test]
async fn a_damaged_record_is_set_aside_and_named_and_the_rest_goes_on() {
    let upstream = Mock::accepting().await;
    for damage in ["'{\"id\":'", "CAST(x'ff00fe' AS TEXT)"] {
        let mut gateway = Daemon::gateway(&upstream.url, IN_DATA).await;
        gateway.stop().await;
        for text in ["a", "b"] {
            let mut send =
                crate::support::botpace(gateway.dir.path(), "send --chat 1,2,3 --detach");
            send.args(["--text", text, "--data-dir", "data", "--upstream"]);
            send.arg(format!("telegram={}", upstream.url)).env("BOTPACE_TOKEN", TOKEN);
            crate::support::run(&mut send).await.unwrap();
        }
        let damage = format!(
            "UPDATE jobs SET data = {damage} WHERE id = 1;
             UPDATE items SET data = {damage} WHERE job = 2 AND number = 2"
        );
        gateway.outbox_file().execute_batch(&damage).unwrap();

        let before = upstream.seen().len();
        gateway.restart().await;
        assert_eq!(gateway.until_done(2).await["sent"], 2);
        assert!(gateway.recipients(2).await[1]["reason"].to_string().contains("damaged"));
        let queued = send_text(&format!("{}/queue", gateway.url), 7).await;
        assert_eq!(
            gateway.until_done(queued.header("botpace-job").parse().unwrap()).await["sent"],
            1
        );
        until(async || gateway.log().contains("job 1")).await;
        assert!(gateway.cli("jobs show 1 --data-dir data").await.unwrap().contains("damaged"));
        assert!(
            gateway.cli("jobs resume 1 --data-dir data").await.unwrap_err().contains("damaged")
        );
        let said = gateway.cli("jobs cancel 1 --data-dir data").await.unwrap();
        assert!(said.contains("is cancelled"), "{said}");
        assert_eq!(upstream.seen().len(), before + 3);
    }
}

#[tokio::test]
async fn a_job_whose_stored_token_is_damaged_pauses_until_it_gets_the_token_again() {
    let upstream = Mock::accepting().await;
    let mut gateway = Daemon::gateway(&upstream.url, IN_DATA).await;
    send_text(&format!("{}/queue", gateway.url), 7).await;
    gateway.until_done(1).await;
    let said = gateway.cli("jobs pause 1 --data-dir data").await.unwrap();
    assert!(said.contains("is paused"), "{said}");
    send_text(&format!("{}/queue", gateway.url), 8).await;
    gateway.stop().await;
    let damage = "UPDATE jobs SET data = json_set(data, '$.token', 'AAAA' || (data ->> '$.token'))";
    gateway.outbox_file().execute_batch(damage).unwrap();

    gateway.restart().await;
    gateway.cli("jobs resume 1 --data-dir data").await.unwrap();
    until(async || gateway.log().contains("its stored copy is damaged")).await;
    assert!(gateway.cli("status --data-dir data").await.unwrap().contains("Job 1: the token"));
    let mut replace = crate::support::botpace(gateway.dir.path(), "jobs token 1 --data-dir data");
    crate::support::run(replace.env("BOTPACE_TOKEN", TOKEN)).await.unwrap();
    assert_eq!(gateway.until_done(1).await["sent"], 2);
}

#[tokio::test]
async fn an_outage_with_two_thousand_queues_is_a_few_lines_with_counts() {
    let nobody = format!("http://127.0.0.1:{}", Redis::free_port());
    let mut gateway = Daemon::gateway(&nobody, "").await;
    let queue = |bot: u32| {
        let url = format!("{}/queue/ttl-2s/bot{bot}:a/sendMessage", gateway.url);
        post(&url, json!({ "chat_id": 7, "text": "a" }))
    };
    let started = std::time::Instant::now();
    assert!(stream::iter(1..=2_000).map(queue).buffered(50).all(async |it| it.status == 200).await);
    let unfinished = format!("{}/v1/jobs?unfinished=true&limit=1", gateway.admin);
    until(async || get(&unfinished).await.json()["jobs"] == json!([])).await;
    gateway.stop().await;

    let (log, periods) = (gateway.log(), started.elapsed().as_secs() as usize / 10 + 2);
    assert!(log.lines().count() <= 12 * periods + 2, "{log}");
    let counts = log.split(" calls=").skip(1).map(|rest| rest.split_whitespace().next().unwrap());
    assert_eq!(counts.map(|it| it.parse::<u32>().unwrap()).sum::<u32>(), 2_000, "{log}");
}

#[tokio::test]
async fn calls_go_once_their_freeze_is_lifted_even_while_no_gateway_runs() {
    let upstream = Mock::start(async |seen| if seen.number == 0 { flood(7_200) } else { accept() });
    let upstream = upstream.await;
    let mut gateway = Daemon::gateway(&upstream.url, "").await;
    send_text(&format!("{}/queue", gateway.url), 7).await;
    until(async || gateway.recipients(1).await[0]["reason"].is_string()).await;
    gateway.stop().await;
    gateway.cli("freezes lift --all").await.unwrap();
    gateway.restart().await;
    assert_eq!(gateway.until_done(1).await["sent"], 1);
}

#[tokio::test]
async fn a_profile_with_no_shape_of_success_takes_any_2xx_and_check_says_so() {
    let portal = Mock::start(async |_| Some(Response::new("<html>Log in</html>".into()))).await;
    let gateway = Daemon::gateway(&portal.url, "").await;
    assert_eq!(gateway.until_done(gateway.submit(1, json!({})).await).await["unknown"], 1);
    assert!(!gateway.cli("check").await.unwrap().contains("any 2xx"));

    let profile = gateway.cli("profile show telegram").await.unwrap();
    let (before, rest) = profile.split_once("[responses.success]").unwrap();
    let profile = [before, rest.split_once("\n\n").unwrap().1].concat();
    let write =
        |_: &mut _, dir: &std::path::Path| fs::write(dir.join("own.toml"), profile).unwrap();
    let config = "[platforms.telegram]\nprofile = 'own.toml'";
    let gateway = Daemon::gateway_with(&portal.url, config, write).await;
    assert!(
        gateway
            .cli("check --config botpace.toml")
            .await
            .unwrap()
            .contains("any 2xx counts as sent")
    );
    assert_eq!(gateway.until_done(gateway.submit(1, json!({})).await).await["sent"], 1);
}
