use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::Siege;
use crate::support::{FAKE_CLOCK, Heard, TOKEN, install_servers, post, upload};

impl Siege {
    fn file(&self, name: &str) -> PathBuf {
        self.daemon.dir.path().join(name)
    }

    async fn stop(&mut self) {
        self.daemon.signal("TERM").await;
        self.daemon.exit().await;
    }

    fn set_clock(&self, offset: &str) {
        fs::write(self.file("next"), offset).unwrap();
        fs::rename(self.file("next"), self.file("clock")).unwrap();
    }

    /// A call that the upstream answers with a pause of ten minutes.
    async fn flood(&self) -> Heard {
        let url = format!("{}/bot5:flood/sendMessage", self.daemon.never_holding());
        post(&url, json!({ "chat_id": 7, "text": "flooding" })).await
    }

    async fn assert_still_frozen(&self) {
        let wait = self.flood().await.json()["parameters"]["retry_after"].as_u64().unwrap();
        assert!((500..=601).contains(&wait), "{wait}");
        assert_eq!(self.copies_of("flooding"), 1);
    }
}

#[tokio::test]
async fn a_jump_of_the_wall_clock_neither_ends_a_pause_nor_holds_up_a_job() {
    install_servers().await;
    let mut siege = Siege::start("serve", "", FAKE_CLOCK).await;
    siege.flood().await;
    siege.set_clock("+1d");
    siege.assert_still_frozen().await;
    siege.promise().await;
    let job = siege.daemon.submit(60, json!({})).await;

    siege.set_clock("-365d");
    siege.assert_still_frozen().await;
    assert_eq!(siege.daemon.until_done(job).await["sent"], 60);
    siege.assert_unharmed().await;
    let log = siege.daemon.log();
    let date = log.lines().last().and_then(|line| line.split(' ').next()).unwrap();
    let date: jiff::Timestamp = date.parse().unwrap();
    assert!(date.duration_until(jiff::Timestamp::now()).as_hours() > 24 * 364, "it did not jump");

    siege.stop().await;
    siege.daemon.restart().await;
    siege.assert_still_frozen().await;
    siege.assert_unharmed().await;
}

/// The outbox on a full disk has a test beside those of `queue`.
#[tokio::test]
async fn a_full_disk_refuses_an_upload_and_lets_messages_go_on() {
    for command in ["serve", "guard"] {
        let siege = Siege::start(command, "", "trap '' XFSZ; ulimit -f 4096").await;
        let url = format!("{}/bot{TOKEN}/sendDocument", siege.daemon.url);
        // Its last bytes do not fit, so the caller has nothing left to write.
        let heard = upload(&url, "document", 5, vec![0; 2 << 20].into()).await;
        assert!(heard.status == 502 && heard.description().contains("on disk"), "{heard:?}");
        siege.assert_unharmed().await;
    }
}

#[tokio::test]
async fn a_corrupt_database_is_named_and_left_alone_and_all_goes_on_once_it_is_restored() {
    let mut siege = Siege::gateway("").await;
    siege.flood().await;
    siege.stop().await;
    for name in ["botpace.db", "outbox.db"] {
        let path = siege.file("data").join(name);
        // An exit may leave all the tables in the write-ahead log, where no damage would touch
        // them.
        let database = rusqlite::Connection::open(&path).unwrap();
        database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).unwrap();
        drop(database);
        let whole = fs::read(&path).unwrap();
        for intact in [0, 100, 4096] {
            let damaged = [&whole[..intact], &vec![0xab; whole.len() - intact]].concat();
            fs::write(&path, &damaged).unwrap();
            let error = siege.daemon.fail_to_restart().await;
            assert!(error.contains(name) && error.contains("damaged"), "{intact}: {error}");
            assert!(fs::read(&path).unwrap() == damaged);
        }
        fs::write(&path, whole).unwrap();
    }
    siege.daemon.restart().await;
    siege.assert_still_frozen().await;
    siege.assert_unharmed().await;
}

#[tokio::test]
async fn damage_that_shows_only_later_stops_the_queue_and_no_live_call() {
    let mut siege = Siege::gateway("").await;
    siege.assert_unharmed().await;
    siege.stop().await;
    let path = siege.file("data/outbox.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    let find = "SELECT rootpage FROM sqlite_schema WHERE name = 'items'";
    let page: u32 = database.query_row(find, [], |row| row.get(0)).unwrap();
    drop(database);
    let mut bytes = fs::read(&path).unwrap();
    bytes[(page as usize - 1) * 4096..][..4096].fill(0xab);
    fs::write(&path, bytes).unwrap();

    siege.daemon.restart().await;
    let heard = siege.send("/queue", 1, "too late").await;
    assert!(heard.status == 503 && heard.description().contains("damaged"), "{heard:?}");
    siege.assert_serves_others().await;
    assert_eq!(siege.copies_of("too late"), 0);
}

/// There it has a single thread, which nothing may block for long.
#[tokio::test]
async fn on_one_core_it_serves_reloads_and_stops() {
    let pin = r"taskset -pc $(taskset -pc $$ | grep -oP ': \K\d+') $$ >/dev/null || exit";
    for command in ["serve", "guard"] {
        let mut siege = Siege::start(command, "", pin).await;
        siege.daemon.reload("", "reloaded").await;
        siege.assert_unharmed().await;
        siege.daemon.stop().await;
    }
}
