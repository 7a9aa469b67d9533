//! The journal in SQLite.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

use std::path::Path;
use std::time::Duration;

use botpace_core::{
    Alias, Charge, ClassId, Freeze, Grant, Key, Label, LeaseId, LimitId, Penalty, Record, Rule,
    Scope, Spend, Time,
};
use botpace_store::{OpenError, Sqlite};
use botpace_tower::{Journal, Saved};
use rusqlite::Connection;

fn at(seconds: u64) -> Time {
    Time::EPOCH + Duration::from_secs(seconds)
}

fn spend(lease: u64, since: Option<Time>) -> Spend {
    let rule = Rule::bucket(20, Duration::from_secs(60), 5);
    let charge = Charge::new(LimitId::from_bits(u64::MAX), Key::from_bits(1 << 63), rule, 3);
    Spend { lease: LeaseId(lease), charge, since, until: at(100) }
}

fn freeze(key: u64) -> Freeze {
    let scope = Scope { class: ClassId::from_bits(9), key: Key::from_bits(key) };
    let [platform, bot, name, key] =
        ["telegram", "1", "chat", "'); DROP TABLE freezes; --"].map(str::to_owned);
    Freeze { scope, until: at(200), long: true, label: Label { platform, bot, scope: name, key } }
}

fn alias() -> Alias {
    Alias { from: Key::from_bits(3), into: Key::from_bits(4), until: at(300) }
}

fn penalty() -> Penalty {
    let (counter, label) = (spend(0, None).charge.counter, freeze(0).label);
    Penalty { counter, step: 2, until: at(50), kept_until: at(250), label }
}

fn reopen(path: &Path, now: Time) -> Saved {
    Sqlite::open(path).unwrap().load(now).unwrap().unwrap()
}

fn assert_holds_the_samples(saved: &Saved) {
    assert_eq!(saved.spends, [spend(1, Some(at(40))), spend(3, None)]);
    assert_eq!((&saved.freezes[..], &saved.aliases[..]), (&[freeze(2)][..], &[alias()][..]));
    assert_eq!(saved.penalties, [penalty()]);
}

#[test]
fn what_is_written_comes_back_until_it_runs_out() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("botpace.db");
    let mut journal = Sqlite::open(&path).unwrap();
    assert_eq!(journal.load(at(0)).unwrap(), None);
    let records = [
        Record::Spent(spend(1, None)),
        Record::Spent(spend(1, Some(at(40)))),
        Record::Spent(spend(2, None)),
        Record::Released(LeaseId(2), LimitId::from_bits(u64::MAX)),
        Record::Spent(spend(3, None)),
        Record::Frozen(freeze(1)),
        Record::Frozen(freeze(2)),
        Record::Lifted(freeze(1).scope),
        Record::Aliased(alias()),
        Record::Penalised(penalty()),
    ];
    journal.write(&records, at(50)).unwrap();
    assert_holds_the_samples(&reopen(&path, at(99)));
    assert_eq!(reopen(&path, at(300)), Saved::default());

    journal.write(&[], at(300)).unwrap();
    assert_eq!(reopen(&path, at(0)), Saved::default());
}

#[test]
fn a_pardon_forgets_a_penalty_and_its_charges_under_every_name() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("botpace.db");
    let by = |key: u64| {
        let mut spend = spend(key, None);
        spend.charge.counter.key = Key::from_bits(key);
        spend
    };
    let counter = by(4).charge.counter;
    let mut records = [3, 4, 5].map(by).map(Record::Spent).to_vec();
    records.extend([Record::Aliased(alias()), Record::Penalised(Penalty { counter, ..penalty() })]);
    records.push(Record::Pardoned(counter));
    Sqlite::open(&path).unwrap().write(&records, at(0)).unwrap();
    let saved = reopen(&path, at(0));
    assert_eq!((saved.spends, saved.penalties), (vec![by(5)], vec![]));
}

#[test]
fn a_grant_is_replaced_by_its_removal_which_is_kept_for_as_long_as_the_grant_would_have_lasted() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("botpace.db");
    let grant = Grant {
        profile: "notes".to_owned(),
        keys: [("bot".to_owned(), "\"42'".to_owned())].into(),
        limit: Some("daily".to_owned()),
        percent: 500,
        reason: "A launch".to_owned(),
        until: at(100),
        kept_until: at(100),
        revision: u64::MAX - 1,
    };
    let removal = Grant { until: at(0), revision: u64::MAX, ..grant.clone() };
    for revision in [grant, removal] {
        let record = Record::Granted(revision.clone().into());
        Sqlite::open(&path).unwrap().write(&[record], at(0)).unwrap();
        assert_eq!(reopen(&path, at(99)).grants, [revision]);
    }
    assert_eq!(reopen(&path, at(100)).grants, []);
}

/// The dump is never changed: every later release must open it.
#[test]
fn a_database_of_format_1_opens_whole() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("botpace.db");
    Connection::open(&path).unwrap().execute_batch(include_str!("format-1.sql")).unwrap();
    assert_holds_the_samples(&reopen(&path, at(99)));
}

#[test]
fn a_newer_or_foreign_file_is_refused_and_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let (newer, foreign) = (dir.path().join("newer.db"), dir.path().join("notes.txt"));
    Connection::open(&newer).unwrap().pragma_update(None, "user_version", 999).unwrap();
    assert!(matches!(Sqlite::open(&newer), Err(OpenError::TooNew(999))));

    let notes = "These are my notes, and not a database. ".repeat(10);
    std::fs::write(&foreign, &notes).unwrap();
    assert!(Sqlite::open(&foreign).unwrap_err().to_string().contains("not a database"));
    assert_eq!(std::fs::read_to_string(&foreign).unwrap(), notes);
}

#[test]
fn a_clock_that_was_set_back_makes_nothing_last_longer() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("botpace.db");
    let records = [Record::Spent(spend(1, Some(at(40)))), Record::Frozen(freeze(2))];
    Sqlite::open(&path).unwrap().write(&records, at(50)).unwrap();
    for now in [20, 25] {
        let saved = reopen(&path, at(now));
        assert_eq!(saved.spends[0].since, Some(at(10)));
        assert_eq!(saved.freezes[0].until.since(at(20)), freeze(2).until.since(at(50)));
    }
}

#[test]
fn a_large_window_keeps_one_row_for_each_slice() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("botpace.db");
    let rule = Rule::window(10_000_000, Duration::from_secs(30 * 86_400));
    let charge =
        |lease: u64| Charge::new(LimitId::from_bits(1), Key::from_bits(lease % 2), rule, 3);
    let mut journal = Sqlite::open(&path).unwrap();
    for (slice, end) in [(0, 3_000), (1, 6_000)] {
        let records = (slice * 1_000..(slice + 1) * 1_000).map(|lease| Spend {
            lease: LeaseId(lease),
            charge: charge(lease),
            since: Some(at(end)),
            until: at(end + 30 * 86_400),
        });
        journal.write(&Vec::from_iter(records.map(Record::Spent)), at(end - 1)).unwrap();
    }
    journal.write(&[], at(8_000)).unwrap();
    let costs = reopen(&path, at(8_000)).spends.into_iter().map(|it| it.charge.cost);
    assert_eq!(Vec::from_iter(costs), [1_500; 4]);
}
