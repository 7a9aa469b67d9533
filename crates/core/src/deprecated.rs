//! Released names that have been replaced. Programs that use them keep working.
//!
//! An enum or a trait is re-exported, since `use Old::Variant` and `impl Old` need more than an
//! alias.

/// Now [`SchedulerCaps`](crate::SchedulerCaps).
#[deprecated(note = "renamed to `SchedulerCaps`")]
pub type Caps = crate::SchedulerCaps;
/// Now [`GaugeReading`](crate::GaugeReading).
#[deprecated(note = "renamed to `GaugeReading`")]
pub type Reading = crate::GaugeReading;
/// Now [`LimitCheck`](crate::LimitCheck).
#[deprecated(note = "renamed to `LimitCheck`")]
pub type Toll = crate::LimitCheck;
#[deprecated(note = "renamed to `Superseded`")]
pub use crate::Superseded as Moot;
