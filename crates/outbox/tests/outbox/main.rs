//! The outbox on a real database, in paused time, in front of an imitation of each platform.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

mod allowance;
mod answers;
mod audiences;
mod broadcasts;
mod explanations;
mod faults;
mod fitting;
mod lists;
mod media;
mod messages;
mod operating;
mod orders;
mod paid;
mod plans;
mod postgres;
mod queue;
mod random_faults;
mod rig;
mod slow_answers;
mod sqlite;
mod time;

use self::sqlite::Database;
