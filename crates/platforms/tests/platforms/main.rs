//! Each built-in profile against what its platform publishes.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

mod imitated;
mod markup;
mod random_texts;
mod splitting;
mod telegram;
