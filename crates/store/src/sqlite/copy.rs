//! Copies of SQLite databases, for backups.

use std::fs::File;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{OpenError, unreadable};

/// Copies a journal or an outbox, as it stands at one moment, to a file that does not exist yet.
/// Another process may go on writing to the original, and is not held up. It blocks.
///
/// # Errors
/// If the original is missing or damaged, or the copy cannot be written.
pub fn copy_database(original: &Path, copy: &Path) -> Result<(), OpenError> {
    let connection = Connection::open_with_flags(original, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .map_err(unreadable)?;
    // SQLite's `.backup` starts again after each write by another process. This reads one snapshot.
    connection
        .execute("VACUUM INTO CAST(? AS TEXT)", [copy.as_os_str().as_encoded_bytes()])
        .map_err(unreadable)?;
    File::open(copy)
        .and_then(|it| it.sync_all())
        .map_err(|error| OpenError::Unreadable(error.into()))
}
