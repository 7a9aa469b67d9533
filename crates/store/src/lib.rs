//! Storage for botpace, in SQLite: one file for the journal, and one for the outbox. With the
//! `postgres` feature, several nodes can share an outbox in PostgreSQL. For the journal alone, turn
//! the default `outbox` feature off, which leaves out the spreadsheet reader and the templates.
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

#[cfg(feature = "postgres")]
mod deprecated;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

#[cfg(feature = "postgres")]
pub use deprecated::*;

#[cfg(feature = "postgres")]
pub use self::postgres::{NodeMode, PostgresOutbox, PostgresUrl, Readiness};
#[cfg(feature = "outbox")]
pub use self::sqlite::SqliteOutbox;
pub use self::sqlite::{OpenError, Sqlite, copy_database};
