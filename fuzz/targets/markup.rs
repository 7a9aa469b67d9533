//! A text with any markup. The first byte picks a parse mode, and a `z` after it has the rest
//! repeated, so that short inputs reach the limit on length too.
#![no_main]

use std::sync::LazyLock;

use botpace_platforms::{DISCORD, TELEGRAM};
use botpace_profile::{Fitter, Post, Profile};
use serde_json::json;

static PROFILES: LazyLock<[Profile; 2]> =
    LazyLock::new(|| [TELEGRAM, DISCORD].map(|it| it.profile().unwrap()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [mode, repeats, text @ ..] = input else { return };
    let text = String::from_utf8_lossy(text);
    let text = text.repeat(if *repeats == b'z' { 5_000 / text.len().max(1) + 1 } else { 1 });
    let mut send = Post::default();
    let (index, target, fields) = match mode % 5 {
        mode @ 0..3 => (
            0,
            "/bot1:a/sendMessage",
            json!({ "chat_id": 7, "text": text, "parse_mode": (["HTML", "MarkdownV2", "Markdown"][usize::from(mode)]) }),
        ),
        3 => {
            let (entities, text) = text.split_once('\n').unwrap_or(("", &text));
            (0, "/bot1:a/sendMessage", json!({ "chat_id": 7, "text": text, "entities": entities }))
        }
        _ => (1, "/api/channels/1/messages", json!({ "content": text })),
    };
    (send.target, send.fields) = (target.to_owned(), fields);
    let fitter = Fitter::new(&PROFILES[index], [TELEGRAM, DISCORD][index].dialect());
    _ = fitter.check(&send);
    let plain = fitter.plain_parts(&send).unwrap_or_default();
    let closed = fitter.closed(&send).unwrap_or(send);
    let Ok(Some(parts)) = fitter.parts_of_edit(&closed) else { return };
    for part in parts.iter().chain(&plain).filter(|part| part.fields["text"] != "") {
        assert_eq!(fitter.check(part), Ok(()));
    }
});
