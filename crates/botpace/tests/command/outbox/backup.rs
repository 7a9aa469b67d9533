//! `backup` and `restore`.

use std::collections::HashSet;
use std::fs;

use serde_json::json;

use super::postgres::{gateway, recount};
use crate::support::{Daemon, Mock, Postgres, Sandbox, botpace, flood, run, send_text};

#[tokio::test]
async fn a_backup_made_during_a_broadcast_is_whole_and_sends_nothing_until_it_is_resumed() {
    let sandbox = Sandbox::strict("").await;
    sandbox
        .add("faults", json!({ "fault": "wait", "seconds": 3_600, "when": { "chat": 999 } }))
        .await;
    let mut gateway = Daemon::gateway(&sandbox.url, "data_dir = 'data'").await;
    let job = gateway.submit(200, json!({})).await;
    send_text(&format!("{}/queue", gateway.url), 999).await;
    let halted = gateway.submit(1, json!({ "recipients": [998], "at": "2999-01-01T00:00Z" })).await;
    gateway.cli(&format!("jobs pause {halted} --data-dir data")).await.unwrap();
    sandbox.until_more_arrive(60).await;
    let said = gateway.cli("backup saved/monday --data-dir data").await.unwrap();
    assert!(said.contains("queues in it: 3") && said.contains("data/secret.key"), "{said}");
    assert_eq!(gateway.until_done(job).await["sent"], 200);

    let dir = gateway.dir.path().to_owned();
    let files = fs::read_dir(dir.join("saved/monday")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(
        HashSet::from_iter(files),
        HashSet::from(["botpace.db", "outbox.db", "contents.txt"].map(Into::into))
    );
    let restore = async || run(&mut botpace(&dir, "restore saved/monday --data-dir data")).await;
    assert!(restore().await.unwrap_err().contains("stop it"));
    gateway.kill().await;
    assert!(restore().await.unwrap_err().contains("is not empty"));
    fs::rename(dir.join("data"), dir.join("lost")).unwrap();
    let said = restore().await.unwrap();
    assert!(said.contains("may have been sent") && said.contains("secret key"), "{said}");
    assert!(gateway.fail_to_restart().await.contains("its secret key is missing"));
    fs::copy(dir.join("lost/secret.key"), dir.join("data/secret.key")).unwrap();

    let before = sandbox.arrivals().await.len();
    gateway.restart().await;
    assert_eq!(
        send_text(&gateway.never_holding(), 999).await.status,
        429,
        "the freeze is restored"
    );
    assert_eq!(send_text(&gateway.url, 1_000).await.status, 200);
    for id in [job, job + 1] {
        let shown = gateway.cli(&format!("jobs show {id} --data-dir data")).await.unwrap();
        assert!(shown.contains("is paused") && shown.contains("may have been sent"), "{shown}");
    }
    send_text(&format!("{}/queue", gateway.url), 1_001).await;
    assert_eq!(gateway.until_done(halted + 1).await["sent"], 1, "a new call gets a new queue");
    assert_eq!(sandbox.arrivals().await.len(), before + 2);

    let sent_before = gateway.count(job, "sent").await as usize;
    let said = gateway.cli("jobs resume --restored --data-dir data").await.unwrap();
    assert_eq!(said.matches("is running").count(), 2, "{said}");
    assert_eq!(gateway.job(halted).await["state"], "paused");
    let done = gateway.until_done(job).await;
    // A call that was in flight at the backup is unknown, and does not go again.
    let [sent, unknown] = ["sent", "unknown"].map(|state| done[state].as_u64().unwrap() as usize);
    assert!(sent > sent_before && sent + unknown == 200, "{done}");
    assert_eq!(sandbox.arrivals().await.len(), before + 2 + sent - sent_before);
}

#[tokio::test]
async fn what_is_no_backup_or_has_no_room_is_refused_and_nothing_is_left_half_done() {
    let upstream = Mock::start(async |_| flood(600)).await;
    let gateway = Daemon::gateway(&upstream.url, "data_dir = 'data'").await;
    let dir = gateway.dir.path();
    gateway.cli("backup good --data-dir data").await.unwrap();
    fs::create_dir(dir.join("cut")).unwrap();
    fs::copy(dir.join("good/botpace.db"), dir.join("cut/botpace.db")).unwrap();
    fs::write(dir.join("cut/outbox.db"), &fs::read(dir.join("good/outbox.db")).unwrap()[..9_000])
        .unwrap();
    gateway.cli("backup part --data-dir data").await.unwrap();
    fs::remove_file(dir.join("part/outbox.db")).unwrap();
    for (command, expected) in [
        ("restore part --data-dir new", "has lost its outbox.db"),
        ("backup good --data-dir data", "is in use"),
        ("backup botpace.toml --data-dir data", "is in use"),
        ("backup other --data-dir nowhere", "no botpace has used"),
        ("restore nowhere --data-dir new", "is not a backup"),
        ("restore cut --data-dir new", "use another backup"),
    ] {
        let error = gateway.cli(command).await.unwrap_err();
        assert!(error.contains(expected), "{command}: {error}");
    }
    gateway.cli("restore good --data-dir new").await.unwrap();
}

#[tokio::test]
async fn a_gateway_can_start_on_a_restored_postgres_with_everything_paused() {
    let (server, sandbox) = (Postgres::start(), Sandbox::strict("").await);
    let mut first = gateway(&sandbox, &server.url(), &[]).await;
    let job = first.submit(150, json!({})).await;
    sandbox.until_more_arrive(30).await;
    let dump = server.dump();
    assert!(first.cli("backup saved").await.unwrap().contains("--start-paused"));
    assert_eq!(recount(&sandbox, &first, &[job], 150).await, 0);
    first.kill().await;

    server.sql("DROP SCHEMA botpace CASCADE");
    server.load(&dump);
    let second = gateway(&sandbox, &server.url(), &["--start-paused"]).await;
    let restored = second.job(job).await;
    assert_eq!((&restored["state"], &restored["restored"]), (&json!("paused"), &json!(true)));
    let fresh = second.submit(1, json!({ "recipients": [999] })).await;
    assert_eq!(second.until_done(fresh).await["sent"], 1);
    assert_eq!(sandbox.arrivals().await.len(), 151);
}
