use std::sync::atomic::AtomicU64;

use botpace_core::Lane;
use jiff::Timestamp;
use tempfile::TempDir;

use super::*;
use crate::stats::tests::{OK, Stage, at};

const DAY: u64 = 24 * 60 * 60;

/// A history whose clock shows the second of the latest call.
struct Rig {
    stage: Stage,
    history: History,
    second: Arc<AtomicU64>,
    dir: TempDir,
}

impl Rig {
    fn new(dir: TempDir, bytes: u64) -> Self {
        let (stage, second) = (Stage::on("telegram"), Arc::<AtomicU64>::default());
        let (clock, retention) = (second.clone(), Retention { bytes, ..Retention::default() });
        let history = History::new(
            dir.path().join("history.db"),
            stage.stats.clone(),
            retention,
            move || at(clock.load(Ordering::Relaxed)),
        );
        Self { stage, history, second, dir }
    }

    fn empty() -> Self {
        Self::new(TempDir::new().unwrap(), Retention::default().bytes)
    }

    fn send(&self, bot: u64, chat: i64, second: u64, answer: (u16, u32)) {
        self.second.store(second, Ordering::Relaxed);
        self.stage.call(
            &format!("GET /bot{bot}:a/sendMessage?chat_id={chat}"),
            second,
            Lane::Normal,
            answer,
        );
    }

    async fn calls(&self, filter: Filter) -> Calls {
        self.history.read(move |it| it.calls(&filter, 10)).await.unwrap()
    }

    async fn traffic(&self, filter: Filter) -> Traffic {
        self.history.read(move |it| it.traffic(&filter)).await.unwrap()
    }

    fn path(&self) -> PathBuf {
        self.dir.path().join("history.db")
    }
}

fn of_bot(bot: &str) -> Filter {
    Filter { bot: Some(bot.to_owned()), ..Filter::default() }
}

fn time(second: u64) -> Option<Timestamp> {
    Timestamp::from_nanosecond(at(second).as_nanos().into()).ok()
}

#[tokio::test]
async fn searches_and_traffic_agree_with_a_recount_after_reopening() {
    let (rig, mut random, mut sent) = (Rig::empty(), fastrand::Rng::with_seed(7), Vec::new());
    for second in (0..2 * DAY).step_by(97) {
        let call = (
            random.u64(1..4),
            random.i64(1..6),
            second,
            [200, 200, 403, 429, 502][random.usize(..5)],
        );
        rig.send(call.0, call.1, second, (call.3, 1));
        sent.push(call);
        if random.u8(..20) == 0 {
            rig.history.flush().await;
        }
    }
    rig.history.flush().await;
    let rig = Rig::new(rig.dir, Retention::default().bytes);
    rig.second.store(2 * DAY, Ordering::Relaxed);

    for _ in 0..40 {
        let (bot, chat) =
            (random.bool().then(|| random.u64(1..5)), random.bool().then(|| random.i64(1..6)));
        let outcome = random
            .bool()
            .then(|| [(403, "failed"), (429, "rate_limited"), (502, "unknown")][random.usize(..3)]);
        let since = random.u64(..DAY / 60) * 60;
        let until = since + random.u64(1..DAY / 60) * 60 - 1;
        let filter = Filter {
            bot: bot.map(|it| it.to_string()),
            chat: chat.map(|it| it.to_string()),
            outcomes: outcome.iter().map(|(_, name)| (*name).to_owned()).collect(),
            since: time(since),
            until: time(until),
            ..Filter::default()
        };
        let in_span = sent
            .iter()
            .filter(|it| bot.is_none_or(|bot| it.0 == bot) && (since..=until).contains(&it.2));
        let logged = in_span.clone().filter(|it| {
            it.3 != 200
                && chat.is_none_or(|chat| it.1 == chat)
                && outcome.is_none_or(|(status, _)| it.3 == status)
        });
        let found = rig.calls(filter.clone()).await;
        assert_eq!(found.total, logged.clone().count() as u64);
        let newest: Vec<_> =
            logged.rev().take(10).map(|it| format!("{:.0}", time(it.2).unwrap())).collect();
        assert_eq!(found.calls.iter().map(|it| it.at.clone()).collect::<Vec<_>>(), newest);

        let series = rig.traffic(filter).await.series;
        let count =
            |statuses: &[u16]| in_span.clone().filter(|it| statuses.contains(&it.3)).count() as u64;
        let sums = [&series.attempts, &series.errors, &series.platform_429s]
            .map(|it| it.iter().sum::<u64>());
        assert_eq!(sums, [count(&[200, 403, 429, 502]), count(&[403, 502]), count(&[429])]);
    }
}

#[tokio::test]
async fn what_is_older_than_a_week_leaves_the_file() {
    let rig = Rig::empty();
    rig.send(1, 424_242, 0, (403, 0));
    rig.send(2, 7, 6 * DAY, (403, 0));
    assert_eq!(rig.calls(Filter::default()).await.total, 2);
    rig.send(2, 7, 8 * DAY, OK);
    assert_eq!(rig.calls(Filter::default()).await.total, 1);
    let left = History::read_file(&rig.path(), at(8 * DAY), |it| {
        Ok((it.calls(&Filter::default(), 10)?.total, it.bots(None, 10)?.len()))
    });
    assert_eq!(left.unwrap(), (1, 1));
}

#[tokio::test]
async fn a_noisy_bot_and_forged_tokens_stay_within_the_size_and_push_out_nobody() {
    const SIZE: u64 = 1_000_000;
    let rig = Rig::new(TempDir::new().unwrap(), SIZE);
    (0..200).for_each(|chat| rig.send(1, chat + 1, 0, (403, 0)));
    (0..20).for_each(|chat| rig.send(2, chat + 1, 0, (502, 0)));
    for round in 1..=30 {
        for n in 0..500 {
            rig.send(3, 7, round * 60, (403, 0));
            rig.send(1_000 * round + n, 7, round * 60, (401, 0));
        }
        rig.history.flush().await;
    }
    let (quiet, noisy) = (rig.calls(of_bot("1")).await, rig.calls(of_bot("3")).await);
    assert_eq!((quiet.total, quiet.trimmed_at), (200, None));
    assert!((200..15_000).contains(&noisy.total) && noisy.trimmed_at.is_some());
    assert_eq!(rig.traffic(Filter::default()).await.series.attempts.iter().sum::<u64>(), 30_220);
    assert_eq!(rig.traffic(of_bot("3")).await.series.attempts.iter().sum::<u64>(), 15_000);
    let (path, Rig { history, dir: _dir, .. }) = (rig.path(), rig);
    drop(history);
    assert!(path.metadata().unwrap().len() <= SIZE);
}

#[tokio::test]
async fn a_flood_of_forged_tokens_is_capped_and_spares_a_bot_that_keeps_trying() {
    let rig = Rig::empty();
    rig.send(1, 7, 0, (403, 0));
    (0..3).for_each(|_| rig.send(2, 7, 0, (401, 0)));
    for round in 1..=25 {
        (0..500).for_each(|n| rig.send(1_000 * round + n, 7, round, (401, 0)));
        rig.history.flush().await;
    }
    let bots = rig.history.read(|it| it.bots(None, u32::MAX)).await.unwrap().len() as u64;
    assert!(bots <= trimming::MOST_UNACCEPTED, "{bots}");
    assert_eq!(rig.calls(Filter::default()).await.total, bots + 2);
    for (bot, calls) in [("1", 1), ("2", 3), ("1000", 0), ("25499", 1)] {
        assert_eq!(rig.calls(of_bot(bot)).await.total, calls, "{bot}");
    }
    assert_eq!(rig.traffic(Filter::default()).await.series.attempts.iter().sum::<u64>(), 12_504);
}

#[tokio::test]
async fn a_burst_is_counted_in_full_and_says_how_much_of_it_is_not_listed() {
    let rig = Rig::empty();
    (0..5_000).for_each(|_| rig.send(1, 7, 0, (403, 0)));
    rig.send(2, 7, 0, (403, 0));
    let (noisy, quiet) = (rig.calls(of_bot("1")).await, rig.calls(of_bot("2")).await);
    assert_eq!([noisy.total, noisy.unlisted, quiet.total, quiet.unlisted], [1_000, 4_000, 1, 0]);
    assert_eq!(rig.traffic(of_bot("1")).await.series.errors.iter().sum::<u64>(), 5_000);
}

#[tokio::test]
async fn a_write_that_fails_is_made_up_for_and_a_damaged_file_is_moved_aside() {
    let rig = Rig::empty();
    std::fs::create_dir(rig.path()).unwrap();
    rig.send(1, 7, 0, (403, 0));
    rig.history.flush().await;
    assert!(!rig.history.is_working());

    std::fs::remove_dir(rig.path()).unwrap();
    std::fs::write(rig.path(), "not a database, and long enough to show it").unwrap();
    rig.send(1, 8, 1, (403, 0));
    rig.history.flush().await;
    rig.history.flush().await;
    assert_eq!(rig.calls(Filter::default()).await.total, 2);
    assert!(rig.history.is_working() && rig.dir.path().join("history.db.damaged").exists());
}

#[tokio::test]
async fn what_was_written_can_be_read_while_the_disk_is_full() {
    let rig = Rig::empty();
    rig.send(1, 7, 0, (403, 0));
    rig.history.flush().await;
    let limit_pages = async |pages: u32| {
        let writer = rig.history.0.writer.lock().await;
        writer
            .database
            .as_ref()
            .unwrap()
            .connection
            .pragma_update(None, "max_page_count", pages)
            .unwrap();
    };
    limit_pages(1).await;
    (0..500).for_each(|_| rig.send(1, 7, 1, (403, 0)));
    assert_eq!((rig.calls(Filter::default()).await.total, rig.history.is_working()), (1, false));
    limit_pages(1_000).await;
    rig.history.flush().await;
    assert_eq!(rig.calls(Filter::default()).await.total, 501);
}

#[tokio::test]
async fn a_text_or_a_token_in_the_place_of_a_chat_is_not_kept() {
    let rig = Rig::empty();
    for chat in ["Dear%20Anna,%20your%20code%20is%201234", "@1:a-long-secret-part", "@news"] {
        rig.stage.call(
            &format!("GET /bot1:a-long-secret-part/sendMessage?chat_id={chat}"),
            0,
            Lane::Normal,
            (400, 0),
        );
    }
    let chats: Vec<_> =
        rig.calls(Filter::default()).await.calls.into_iter().map(|it| it.chat).collect();
    assert_eq!(chats, ["@news", "@[redacted]", "(not an id)"]);
}

#[tokio::test]
async fn a_newer_format_is_left_alone() {
    let rig = Rig::empty();
    rusqlite::Connection::open(rig.path()).unwrap().pragma_update(None, "user_version", 2).unwrap();
    let before = std::fs::read(rig.path()).unwrap();
    let error = rig.history.read(|it| it.bots(None, 1)).await.err().unwrap();
    assert!(format!("{error:#}").contains("too new") && !rig.history.is_working());
    assert_eq!(std::fs::read(rig.path()).unwrap(), before);
}
