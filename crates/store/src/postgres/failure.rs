//! What went wrong with PostgreSQL, and what to change.

use std::error::Error as _;
use std::io;

use tokio_postgres::Error;
use tokio_postgres::error::{DbError, SqlState};

const TRUST: &str = "add `sslrootcert=FILE` to the URL, with the server's own certificate or its \
                     authority's. botpace always verifies the server, unless `sslmode=disable`";
/// Advice for an error whose text has these words. rustls has no variant for most of them.
const ADVICE: [(&str, &str); 5] = [
    ("password missing", "put the password in the URL or in PGPASSWORD. ~/.pgpass is not read"),
    ("UnknownIssuer", TRUST),
    ("CaUsedAsEndEntity", TRUST),
    (
        "not valid for name",
        "connect by a name in the certificate's subjectAltName, or use `sslmode=verify-ca` with \
         `sslrootcert=FILE`",
    ),
    (
        "UnsupportedCertVersion",
        "give the server an X.509 version 3 certificate, such as one with a subjectAltName",
    ),
];

/// A failed connection or statement.
#[derive(Debug, thiserror::Error)]
#[error("{words}")]
pub(super) struct Failure {
    words: String,
    /// Whether the server is only down, starting or full.
    pub(super) is_temporary: bool,
}

impl Failure {
    pub(super) fn silence() -> Self {
        Self { words: "PostgreSQL does not answer".to_owned(), is_temporary: true }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        // The server's details are left out, because they quote rows.
        if let Some(refusal) = error.as_db_error() {
            let words = format!("PostgreSQL says: {}", refusal.message());
            return Self { words, is_temporary: is_temporary(refusal) };
        }
        let mut words = error.source().map_or(error.to_string(), |it| format!("{error}: {it}"));
        if let Some((_, advice)) = ADVICE.iter().find(|(sign, _)| words.contains(sign)) {
            words = format!("{words}: {advice}");
        }
        // A certificate that is refused comes as invalid data.
        let network = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        let is_network = network.is_some_and(|it| it.kind() != io::ErrorKind::InvalidData);
        Self { words, is_temporary: is_network || error.is_closed() }
    }
}

fn is_temporary(refusal: &DbError) -> bool {
    match *refusal.code() {
        // PgBouncer has this one code for all its errors, a server that is down among them.
        SqlState::PROTOCOL_VIOLATION => !["authentication", "no such", "unsupported"]
            .iter()
            .any(|it| refusal.message().contains(it)),
        SqlState::CANNOT_CONNECT_NOW
        | SqlState::ADMIN_SHUTDOWN
        | SqlState::TOO_MANY_CONNECTIONS => true,
        _ => false,
    }
}
