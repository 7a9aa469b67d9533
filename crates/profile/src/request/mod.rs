//! From a request to its route and its keys.

pub(crate) mod body;
pub(crate) mod caller;
pub(crate) mod keys;
mod routing;
pub(crate) mod unreadable;
mod usage;
pub(crate) mod values;
