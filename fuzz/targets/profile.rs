//! A profile, by itself and on top of another. One that loads must also work.
#![no_main]

use botpace_fuzz::{read, request};
use botpace_profile::{Document, Profile};

const CALLS: [&str; 3] = [
    "POST /bot1:a/sendMessage\ncontent-type: application/json\n\n{\"chat_id\":-7,\"a\":[1,2]}",
    "POST /rooms/7?a=1\nauthorization: Bearer a",
    "GET /",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(layer) = Document::new("fuzz.toml", text).layer() else { return };
    let base =
        Document::new("base.toml", include_str!("../../crates/profile/tests/profile/base.toml"));
    for layers in [vec![layer.clone()], vec![base.layer().unwrap(), layer]] {
        let Ok(profile) = Profile::load(&layers) else { continue };
        for (head, body) in CALLS.iter().filter_map(|call| request(call.as_bytes())) {
            read(&profile, &head, body);
        }
    }
});
