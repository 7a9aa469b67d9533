//! Released names that have been replaced. Programs that use them keep working.
//!
//! An enum or a trait is re-exported, since `use Old::Variant` and `impl Old` need more than an
//! alias.

/// Now [`OutboxCaps`](crate::OutboxCaps).
#[deprecated(note = "renamed to `OutboxCaps`")]
pub type Caps = crate::OutboxCaps;
/// Now [`ListOptions`](crate::list::ListOptions).
#[deprecated(note = "renamed to `ListOptions`")]
pub type Reading = crate::list::ListOptions;
#[deprecated(note = "renamed to `Senders`")]
pub use crate::Senders as Ways;
#[deprecated(note = "renamed to `ItemFilter`")]
pub use crate::storage::ItemFilter as Pick;
#[deprecated(note = "renamed to `JobFilter`")]
pub use crate::storage::JobFilter as Shelf;
#[deprecated(note = "renamed to `LeaseStatus`")]
pub use crate::storage::LeaseStatus as Standing;
