//! What a response means. A line of `===` parts it from the request that it answers.
#![no_main]

use botpace_core::Outcome;
use botpace_fuzz::{PROFILES, read, request, response, split};
use botpace_profile::Span;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (asked, answered) = split(bytes, "\n===\n");
    let Some(((head, body), (answer, text))) = request(asked).zip(response(answered)) else {
        return;
    };
    for call in PROFILES.iter().flat_map(|profile| read(profile, &head, body)) {
        if let Outcome::Paused(pause) = call.report(&answer, text, false).outcome {
            assert!(pause.wait.is_none_or(|wait| wait <= Span::LONGEST));
        }
        call.limit_checks().settlement(&answer, text);
    }
});
