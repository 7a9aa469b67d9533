//! Storage for botpace, in one SQLite file.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), botpace_tower::BoxError> {
//! # let dir = tempfile::tempdir()?;
//! let journal = botpace_store::Sqlite::open(&dir.path().join("botpace.db"))?;
//! let pacer = botpace_tower::Pacer::with_journal(journal)?;
//! assert!(pacer.freezes().is_empty());
//! # Ok(())
//! # }
//! ```

mod journal;

use std::path::Path;

use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

/// A released step is never changed. Their number is the format's version, in `user_version`.
const STEPS: &[M<'_>] = &[M::up(include_str!("migrations/1-journal.sql"))];

/// An open database.
#[derive(Debug)]
pub struct Sqlite {
    connection: Connection,
    is_new: bool,
}

/// Why a database cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// A later release has written it.
    #[error("it has format {0}, and this botpace reads up to format {max}: upgrade botpace", max = STEPS.len())]
    TooNew(u32),
    /// It is unreadable, or not a database.
    #[error("{0}")]
    Unreadable(Box<dyn std::error::Error + Send + Sync>),
}

impl Sqlite {
    /// Opens or creates a database, and brings its format up to date.
    ///
    /// # Errors
    /// If the file cannot be used. It is left as it is.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let mut connection = Connection::open(path).map_err(unreadable)?;
        let version: u32 = connection
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .map_err(unreadable)?;
        if version as usize > STEPS.len() {
            return Err(OpenError::TooNew(version));
        }
        connection.pragma_update(None, "journal_mode", "WAL").map_err(unreadable)?;
        connection.pragma_update(None, "synchronous", "FULL").map_err(unreadable)?;
        Migrations::from_slice(STEPS).to_latest(&mut connection).map_err(unreadable)?;
        Ok(Self { connection, is_new: version == 0 })
    }
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> OpenError {
    OpenError::Unreadable(Box::new(error))
}
