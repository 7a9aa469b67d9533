//! Opens a SQLite file, and brings its format up to date.

mod copy;
mod journal;
#[cfg(feature = "outbox")]
mod outbox;

use std::path::Path;

use botpace_core::Time;
use rusqlite::{Connection, ErrorCode};
use rusqlite_migration::{M, Migrations};

pub use self::copy::copy_database;
#[cfg(feature = "outbox")]
pub use self::outbox::SqliteOutbox;

/// A released step is never changed. Their number is the format's version, in `user_version`.
const STEPS: &[M<'_>] = &[
    M::up(include_str!("../migrations/journal-1.sql")),
    M::up(include_str!("../migrations/journal-2.sql")),
    M::up(include_str!("../migrations/journal-3.sql")),
];

/// A journal's database.
#[derive(Debug)]
pub struct Sqlite {
    connection: Connection,
    is_new: bool,
    /// The charges on large windows have been merged up to this time.
    merged_until: Time,
}

/// On macOS only `fullfsync` reaches the disk itself. Other systems ignore it.
const PRAGMAS: [(&str, &str); 5] = [
    ("fullfsync", "ON"),
    ("checkpoint_fullfsync", "ON"),
    ("journal_mode", "WAL"),
    ("synchronous", "FULL"),
    ("foreign_keys", "ON"),
];

/// Why a database cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// A later release has written it.
    #[error("it has format {0}, which is too new for this botpace: upgrade botpace")]
    TooNew(u32),
    /// It is no longer a whole database.
    #[error("it is damaged ({0}): restore it from a backup, or move it away to start without it")]
    Damaged(Box<dyn std::error::Error + Send + Sync>),
    /// It cannot be read or written.
    #[error("{0}")]
    Unreadable(Box<dyn std::error::Error + Send + Sync>),
}

impl Sqlite {
    /// Opens or creates a database, and brings its format up to date.
    ///
    /// # Errors
    /// If the file cannot be used. It is left as it is.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let (connection, is_new) = open(path, STEPS)?;
        Ok(Self { connection, is_new, merged_until: Time::EPOCH })
    }
}

/// Also tells whether the database is new.
fn open(path: &Path, steps: &[M<'_>]) -> Result<(Connection, bool), OpenError> {
    let mut connection = Connection::open(path).map_err(unreadable)?;
    let version: u32 = connection
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .map_err(unreadable)?;
    if version as usize > steps.len() {
        return Err(OpenError::TooNew(version));
    }
    for (name, value) in PRAGMAS {
        connection.pragma_update(None, name, value).map_err(unreadable)?;
    }
    Migrations::from_slice(steps)
        .to_latest(&mut connection)
        .map_err(|error| OpenError::Unreadable(error.into()))?;
    Ok((connection, version == 0))
}

fn unreadable(error: rusqlite::Error) -> OpenError {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            OpenError::Damaged(error.into())
        }
        _ => OpenError::Unreadable(error.into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_commit_waits_for_the_disk_itself() {
        let dir = tempfile::tempdir().unwrap();
        let (connection, _) = super::open(&dir.path().join("botpace.db"), super::STEPS).unwrap();
        let value = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u8>(0));
        let values = ["fullfsync", "checkpoint_fullfsync", "synchronous"].map(value);
        assert_eq!(values, [Ok(1), Ok(1), Ok(2)]);
    }
}
