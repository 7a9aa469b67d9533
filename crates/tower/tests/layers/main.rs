//! The layers with the built-in profiles, on a paused clock.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

mod guard;
mod pace;

use std::sync::Arc;

use botpace_profile::{Document, Profile};

fn profile(platform: &str, overrides: &str) -> Arc<Profile> {
    let built_in = botpace_platforms::find(platform).unwrap().document();
    let layers = [built_in, Document::new("overrides", overrides)].map(|it| it.layer().unwrap());
    Profile::load(&layers).unwrap().into()
}
