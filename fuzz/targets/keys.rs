//! A request's route, keys and cost, under every built-in profile.
#![no_main]

use botpace_core::Time;
use botpace_fuzz::{PROFILES, read, request};
use botpace_profile::{Fields, Keep};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((head, body)) = request(bytes) else { return };
    let all = Fields::read(&head.headers, body, &[], Keep::Everything, 1 << 20).unwrap_or_default();
    for (platform, profile) in botpace_platforms::all().zip(&*PROFILES) {
        for call in read(profile, &head, body) {
            assert!(!call.bot_label().contains(char::is_control));
            if let Some(dialect) = platform.dialect() {
                dialect.acknowledge(&call, &all, Time::EPOCH);
                dialect.without_markup(&all, "can't parse entities");
            }
        }
    }
});
