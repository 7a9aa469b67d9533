//! Each built-in profile against what its platform publishes.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

mod audience;
mod buttons;
mod copies;
mod imitated;
mod injected;
mod markup;
mod markup_in_fields;
mod random_texts;
mod splitting;
mod telegram;
mod topics;
