//! Bodies: a request's is kept in a spool and replayed for each attempt, and a response's is
//! relayed.

mod disk;
mod error;
mod relay;
mod replay;
mod spool;

pub(crate) use self::disk::Disk;
pub(crate) use self::error::SpoolError;
pub use self::relay::Relay;
pub use self::replay::Replay;
pub(crate) use self::replay::WriteListener;
pub(crate) use self::spool::Spool;
