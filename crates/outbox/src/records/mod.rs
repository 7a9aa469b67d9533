//! Jobs and their items as they are stored, and every change of an item's stage.
//!
//! The JSON of these types is part of the stored format: a field may be added, with a default.

mod account;
mod counts;
mod due;
mod item;
mod job;
mod progress;
mod retiming;
mod transaction;

pub(crate) use self::account::{Account, Wait};
pub use self::counts::Counts;
pub(crate) use self::item::{Body, DAMAGED_ITEM, Detail, Item, QueuedCall};
pub use self::job::Kind;
pub(crate) use self::job::{AudienceCursor, Budget, Job, Message, Phase, SendOptions, Stop, stars};
pub(crate) use self::progress::Progress;
pub(crate) use self::retiming::Retiming;
pub(crate) use self::transaction::JobTransaction;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
