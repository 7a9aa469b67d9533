//! Released names that have been replaced. Programs that use them keep working.

#[deprecated(note = "renamed to `NodeMode`")]
pub use crate::NodeMode as Company;
