//! A profile in words, for its author and for its API's users.

mod needs;
mod notes;
mod paying;
mod table;

pub use self::needs::Need;
