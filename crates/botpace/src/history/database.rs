//! Opens the history's file, and adds to it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Result, ensure};
use botpace_core::Time;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, params};

use super::Reader;
use crate::stats::{Batch, Counts, LoggedCall, Minute, UnsavedBot};

const FORMAT: u32 = 1;
/// The key under which the minutes of all bots together are stored.
pub(super) const ALL_BOTS: i64 = 0;
/// A power cut may lose the last writes, which is no reason to wait for the disk each second. A
/// container may have no directory for temporary files.
const PRAGMAS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 1048576; PRAGMA wal_autocheckpoint = 256; PRAGMA temp_store = MEMORY;";

pub(super) struct Database {
    pub(super) connection: Connection,
    /// When what is too old was last removed.
    pub(super) expired_at: Option<Time>,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        if format_of(&connection)? == 0 {
            create_tables(&connection)?;
        }
        connection.execute_batch(PRAGMAS)?;
        Ok(Self { connection, expired_at: None })
    }

    /// A file that is not there reads as an empty history.
    pub(super) fn open_to_read(path: &Path) -> Result<Self> {
        let file = path
            .exists()
            .then(|| Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY));
        let connection = match file.transpose()? {
            Some(file) if format_of(&file)? > 0 => file,
            _ => Connection::open_in_memory().and_then(|it| create_tables(&it).map(|()| it))?,
        };
        Ok(Self { connection, expired_at: None })
    }

    pub(super) fn reader(&self, now: Time, kept: Duration) -> rusqlite::Result<Reader<'_>> {
        let (connection, oldest, now) = (&self.connection, millis(now - kept), millis(now));
        let query = "SELECT min(at) FROM minutes WHERE bot = ?";
        let first: Option<i64> = connection.query_row(query, [ALL_BOTS], |row| row.get(0))?;
        Ok(Reader { connection, now, oldest, begins: first.unwrap_or(now).max(oldest) })
    }

    pub(super) fn add(&mut self, batch: &Batch) -> rusqlite::Result<()> {
        let tx = self.connection.transaction()?;
        batch.totals.iter().try_for_each(|minute| add_minute(&tx, ALL_BOTS, minute))?;
        let mut calls = Vec::new();
        for bot in &batch.bots {
            let key = key_of(&bot.names.fingerprint).unwrap_or(-1);
            add_bot(&tx, key, bot)?;
            bot.minutes.iter().try_for_each(|minute| add_minute(&tx, key, minute))?;
            calls.extend(bot.calls.iter().map(|call| (key, call)));
        }
        // Calls are listed in the order of their ids.
        calls.sort_by_key(|(_, call)| call.at);
        calls.into_iter().try_for_each(|(key, call)| add_call(&tx, key, call))?;
        tx.commit()
    }
}

/// A new file has the format 0.
fn format_of(connection: &Connection) -> Result<u32> {
    let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        format <= FORMAT,
        "it has format {format}, which is too new for this botpace: upgrade botpace"
    );
    Ok(format)
}

/// With `auto_vacuum`, the file gives back the room that it no longer needs.
fn create_tables(connection: &Connection) -> rusqlite::Result<()> {
    let schema = include_str!("schema-1.sql");
    connection.execute_batch(&format!(
        "PRAGMA auto_vacuum = FULL; BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;"
    ))
}

fn add_bot(tx: &Transaction<'_>, key: i64, bot: &UnsavedBot) -> rusqlite::Result<()> {
    let mut statement = tx.prepare_cached(
        "INSERT INTO bots (bot, platform, label, name, is_accepted, last_call_at) VALUES (?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET label = excluded.label, name = coalesce(excluded.name, name),
             is_accepted = max(is_accepted, excluded.is_accepted), last_call_at = excluded.last_call_at",
    )?;
    let (names, last_call_at) = (&bot.names, bot.minutes.last().map_or(0, start_of));
    statement
        .execute(params![key, names.platform, names.bot, names.name, bot.is_accepted, last_call_at])
        .map(drop)
}

fn add_minute(tx: &Transaction<'_>, key: i64, minute: &Minute) -> rusqlite::Result<()> {
    let mut statement = tx.prepare_cached(
        "INSERT INTO minutes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET attempts = attempts + excluded.attempts,
             paced = paced + excluded.paced, errors = errors + excluded.errors,
             platform_429s = platform_429s + excluded.platform_429s,
             own_429s = own_429s + excluded.own_429s, unlisted = unlisted + excluded.unlisted,
             longest_wait_ms = max(longest_wait_ms, excluded.longest_wait_ms)",
    )?;
    let Counts { attempts, paced, errors, platform_429s, own_429s, longest_wait_ms } =
        minute.counts;
    let values = params![
        key,
        start_of(minute),
        minute.refused_by,
        attempts,
        paced,
        errors,
        platform_429s,
        own_429s,
        longest_wait_ms,
        minute.unlisted
    ];
    statement.execute(values).map(drop)
}

fn add_call(tx: &Transaction<'_>, key: i64, call: &LoggedCall) -> rusqlite::Result<()> {
    let mut statement = tx
        .prepare_cached("INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let [queued, waited, took] = [call.queued, call.waited, call.took].map(whole_millis);
    let (address, retry_after) =
        (call.address.map(|it| it.to_string()), call.retry_after.map(whole_millis));
    let values = params![
        millis(call.at),
        key,
        call.route,
        call.chat,
        address,
        call.outcome,
        call.status,
        call.cause,
        call.held_by,
        queued,
        waited,
        took,
        retry_after
    ];
    statement.execute(values).map(drop)
}

pub(super) fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// Gives the file's new path. SQLite ignores a log that it finds beside an empty database.
pub(super) fn move_aside(path: &Path) -> io::Result<PathBuf> {
    let moved = path.with_extension("db.damaged");
    fs::rename(path, &moved).map(|()| moved)
}

pub(super) fn key_of(fingerprint: &str) -> Option<i64> {
    crate::stats::key_of(fingerprint).map(|key| key.to_bits().cast_signed())
}

pub(super) fn millis(time: Time) -> i64 {
    whole_millis(time.since(Time::EPOCH))
}

fn start_of(minute: &Minute) -> i64 {
    minute.number.cast_signed() * 60_000
}

fn whole_millis(span: Duration) -> i64 {
    span.as_millis().try_into().unwrap_or(i64::MAX)
}
