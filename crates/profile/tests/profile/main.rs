//! Reading profiles, and reading calls and responses by them.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

mod bodies;
mod mistakes;
mod reference;
mod responses;

use botpace_profile::{Document, Mistake, Profile};

const BASE: &str = include_str!("base.toml");

fn load(changes: &str) -> Result<Profile, Mistake> {
    Profile::load(&[
        Document::new("base.toml", BASE).layer()?,
        Document::new("mine.toml", changes).layer()?,
    ])
}
