//! The engine, in simulated time.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

mod enforcer;
mod scheduler;
mod simulation;

use std::time::Duration;

use botpace_core::Time;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Tests start well after the epoch, as real clocks do.
fn at(millis: u64) -> Time {
    Time::EPOCH + Duration::from_secs(1_000_000) + ms(millis)
}
