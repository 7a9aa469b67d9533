//! The layer with Telegram's profile, on a paused clock, in front of a scripted platform.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

mod failures;
mod holding;
mod journal;
mod pacing;
mod refusals;
mod rig;
