use botpace_tower::BoxError;

use crate::JobId;
use crate::list::ListError;

/// Why the outbox did not do as it was asked. The text holds no secret.
///
/// Nothing has changed, unless the storage failed while it was committing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request, or its list, is wrong.
    #[error("{0}")]
    Invalid(String),
    /// There is no such job, or it has been pruned.
    #[error("there is no job {0}")]
    NoSuchJob(JobId),
    /// The job is not one that this can be done to.
    #[error("{0}")]
    Conflict(String),
    /// The key has been used for another request.
    #[error("this Idempotency-Key was used for another request")]
    KeyReused,
    /// The cap with this name has been reached.
    #[error("the outbox has reached caps.{0}")]
    Full(&'static str),
    /// The storage cannot be read or written.
    #[error("the outbox's storage failed: {0}")]
    Storage(String),
    /// The storage was written with another secret key.
    #[error("the secret key is not the one that the outbox's tokens were encrypted with")]
    WrongKey,
    /// Another node uses the storage, and the two would each spend a bot's whole budget.
    #[error("another node is using this database, and the two do not share their budgets")]
    NotAlone,
    /// The job's record cannot be read. It can still be listed, exported and cancelled.
    #[error("the record of job {0} is damaged, so the job is set aside: cancel it")]
    Damaged(JobId),
    /// There is no such audience, chat in one, or recipient in a job.
    #[error("{0}")]
    NotFound(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl From<BoxError> for Error {
    fn from(error: BoxError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Storage(format!("a record is damaged at column {}", error.column()))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<ListError> for Error {
    fn from(error: ListError) -> Self {
        Self::Invalid(error.to_string())
    }
}

pub(crate) fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(cause.into()))
}
