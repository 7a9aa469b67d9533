//! The schema is brought up to date in one transaction, by one node at a time.

use botpace_outbox::storage::Stored;

use super::link::{Link, Lock, Session};
use crate::OpenError;

/// A released step is never changed. Their number is the format's version.
const STEPS: &[&str] =
    &[include_str!("../migrations/postgres-1.sql"), include_str!("../migrations/postgres-2.sql")];

pub(super) fn to_latest(link: &mut Link) -> Result<(), OpenError> {
    known(link.transact(migrate)).map(drop)
}

/// The version that was found, unless it is of a later release.
fn known(found: Stored<u32>) -> Result<usize, OpenError> {
    match found.map_err(OpenError::Unreadable)? {
        found if found as usize > STEPS.len() => Err(OpenError::TooNew(found)),
        found => Ok(found as usize),
    }
}

/// Tells the version that it found.
fn migrate(session: &mut Session) -> Stored<u32> {
    session.lock(Lock::Format, "")?;
    // `IF NOT EXISTS` would need the right to create a schema even when it exists.
    if session.rows("SELECT FROM pg_namespace WHERE nspname = 'botpace'", &[])?.is_empty() {
        session.script("CREATE SCHEMA botpace")?;
    }
    session.script("CREATE TABLE IF NOT EXISTS botpace.format (version integer PRIMARY KEY)")?;
    let found = version(session)?;
    check_encoding(session, found == 0)?;
    for (version, step) in (1..).zip(STEPS).filter(|(version, _)| *version > found) {
        session.script(step)?;
        session.run("INSERT INTO format VALUES ($1)", &[&version])?;
    }
    Ok(found.try_into()?)
}

/// An outbox that exists is opened in any encoding, so that its jobs can still be finished.
fn check_encoding(session: &mut Session, is_new: bool) -> Stored<()> {
    let encoding: String = session.value("SELECT current_setting('server_encoding')", &[])?;
    // SQL_ASCII stores whatever bytes it is given.
    if ["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        return Ok(());
    }
    let trouble = format!(
        "the database's encoding is {encoding}, which cannot store every message: use one made with \
         `CREATE DATABASE botpace ENCODING 'UTF8' TEMPLATE template0`"
    );
    if is_new {
        return Err(trouble.into());
    }
    tracing::warn!("{trouble}");
    Ok(())
}

/// Whether the schema has the latest format. If there is none, this tries to create it, and undoes
/// that.
pub(super) fn is_latest(link: &mut Link) -> Result<bool, OpenError> {
    let found = link.transact(|session| {
        if session.value("SELECT to_regclass('botpace.format') IS NOT NULL", &[])? {
            return Ok(version(session)?.try_into()?);
        }
        session.script("SAVEPOINT trial")?;
        let found = migrate(session)?;
        session.script("ROLLBACK TO trial").map(|()| found)
    });
    Ok(known(found)? == STEPS.len())
}

fn version(session: &mut Session) -> Stored<i32> {
    session.value("SELECT coalesce(max(version), 0) FROM botpace.format", &[])
}
