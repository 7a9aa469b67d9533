use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{
    Daemon, Mock, Sandbox, TOKEN, botpace, confine, get, post, run, send_text, until, upload,
};

#[tokio::test]
async fn a_send_is_stored_with_its_upload_and_any_other_call_passes_as_usual() {
    let sandbox = Sandbox::tolerant().await;
    sandbox.add("faults", json!({ "fault": "wait", "seconds": 2, "when": { "chat": 7 } })).await;
    let mut gateway = Daemon::gateway(&sandbox.url, "").await;
    let base = format!("{}/queue/ttl-5m/bot{TOKEN}", gateway.url);
    assert_eq!(get(&format!("{base}/getMe")).await.json()["result"]["is_bot"], true);
    let edit = post(
        &format!("{base}/editMessageText"),
        json!({ "chat_id": 8, "message_id": 1, "text": "x" }),
    );
    assert!(edit.await.description().contains("message to edit not found"));

    let heard =
        upload(&format!("{base}/sendDocument"), "document", 7, vec![7; 3_000_000].into()).await;
    let headers =
        ["botpace-outcome", "botpace-job", "botpace-job-item"].map(|name| heard.header(name));
    assert_eq!((headers, &heard.json()["result"]["message_id"]), (["queued", "1", "1"], &json!(0)));
    until(async || gateway.recipients(1).await[0]["reason"].is_string()).await;
    gateway.kill().await;
    gateway.restart().await;
    assert_eq!(gateway.until_done(1).await["sent"], 1);
    let last = sandbox.arrivals().await.pop().unwrap();
    assert_eq!((&last["status"], &last["files"][0]["size"]), (&json!(200), &json!(3_000_000)));
}

#[tokio::test]
async fn a_full_disk_gives_a_refusal_and_never_a_false_acknowledgement() {
    let mock = Mock::accepting().await;
    // No file may grow past 1 MiB, and a write that tries fails as on a full disk.
    let confine = |command: &mut _, _: &_| {
        confine(command, "trap '' XFSZ; [ -e freed ] || ulimit -f 2048");
    };
    let mut gateway = Daemon::gateway_with(&mock.url, "", confine).await;
    let (mut acknowledged, mut refused) = (0, 0);
    for chat in 1..=200 {
        let heard = send_text(&format!("{}/queue", gateway.url), chat).await;
        match (heard.status, heard.header("botpace-outcome")) {
            (200, "queued") => acknowledged += 1,
            (503, "refused") if heard.description().contains("was not queued") => refused += 1,
            _ => panic!("{heard:?}"),
        }
    }
    assert!(acknowledged > 0 && refused > 0, "{acknowledged} {refused}");
    assert_eq!(send_text(&gateway.url, 999).await.status, 200, "live calls go on");

    gateway.kill().await;
    std::fs::write(gateway.dir.path().join("freed"), "").unwrap();
    gateway.restart().await;
    let job = gateway.until_done(1).await;
    let [sent, unknown] = ["sent", "unknown"].map(|state| job[state].as_u64().unwrap());
    assert!(
        sent + unknown == acknowledged
            && (sent..=acknowledged).contains(&(mock.seen().len() as u64 - 1))
    );
}

#[tokio::test]
async fn tokens_are_encrypted_and_another_key_is_refused_at_the_start() {
    let mock = Mock::accepting().await;
    let mut gateway = Daemon::gateway(&mock.url, "data_dir = 'data'").await;
    gateway.submit(3, json!({ "at": "2999-01-01 09:00" })).await;
    send_text(&format!("{}/queue", gateway.url), 1).await;
    gateway.until_done(2).await;
    gateway.kill().await;
    let (dir, data) = (gateway.dir.path(), gateway.dir.path().join("data"));
    for file in
        std::fs::read_dir(&data).unwrap().map(|it| it.unwrap().path()).chain([dir.join("log")])
    {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("s3cret"),
            "{file:?}"
        );
    }
    assert_eq!(data.join("secret.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let jobs = || botpace(dir, "jobs --data-dir data");
    let wrong = run(jobs().env("BOTPACE_SECRET_KEY", "another key, long enough")).await;
    assert!(wrong.unwrap_err().contains("the secret key is not the one"));
    assert!(
        run(jobs().env("BOTPACE_SECRET_KEY", "short")).await.unwrap_err().contains("at least 16")
    );
    std::fs::rename(data.join("secret.key"), dir.join("moved")).unwrap();
    assert!(run(&mut jobs()).await.unwrap_err().contains("its secret key is missing"));
    assert!(
        run(jobs().env("BOTPACE_SECRET_KEY_FILE", "moved")).await.unwrap().contains("scheduled")
    );
}
