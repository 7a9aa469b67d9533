//! Random texts with random formatting. The tests write the markup and read the parts themselves.

use std::collections::BTreeSet;

use botpace_platforms::{DISCORD, TELEGRAM};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::imitated::{Imitated, marked_up, post, telegram};

const URL: &str = "https://a.test/?q=(1)&r";
/// Each entity's type, and how HTML and MarkdownV2 open and close it. The first four are styles.
const FORMATS: [(&str, [[&str; 2]; 2]); 7] = [
    ("bold", [["<b>", "</b>"], ["*", "*"]]),
    ("strikethrough", [["<s>", "</s>"], ["~", "~"]]),
    ("italic", [["<i>", "</i>"], ["_", "_**"]]),
    ("spoiler", [["<tg-spoiler>", "</tg-spoiler>"], ["||", "||"]]),
    (
        "text_link",
        [
            ["<a href=\"https://a.test/?q=(1)&amp;r\">", "</a>"],
            ["[", "](https://a.test/?q=(1\\)&r)"],
        ],
    ),
    ("code", [["<code>", "</code>"], ["`", "`**"]]),
    ("pre", [["<pre>", "</pre>"], ["```\n", "```**"]]),
];
/// What a reader takes for one character each.
const CHARACTERS: [&str; 10] = ["a", "я", "😀", "👩‍💻", "🇺🇦", "e\u{301}", "<", "&", "*", "\\"];

/// Some text, and the indexes of its formats from the outermost.
type Run = (String, Vec<usize>);

fn config() -> Config {
    Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

fn runs() -> impl Strategy<Value = Vec<Run>> {
    let word = prop::collection::vec(select(&CHARACTERS[..]), 1..9).prop_map(|it| it.concat());
    let phrase =
        prop::collection::vec((word, select(&["", " ", " ", " ", "\n", "\n\n"][..])), 1..6);
    let repeats = prop_oneof![30 => 1..4_usize, 1 => 100..300_usize];
    let text = (phrase, repeats).prop_map(|(words, repeats)| {
        String::from_iter(words.iter().flat_map(|it| [&*it.0, it.1])).repeat(repeats)
    });
    let formats = prop_oneof![4 => prop::sample::subsequence(vec![0, 1, 2, 3, 4], 0..4), 1 => (5..7_usize).prop_map(|it| vec![it])];
    prop::collection::vec((text, formats), 1..120)
}

fn written(runs: &[Run], mode: usize) -> String {
    let escaped = |c: char| match (mode, c) {
        (0, '<') => "&lt;".to_owned(),
        (0, '&') => "&amp;".to_owned(),
        (1, '*' | '\\') => format!("\\{c}"),
        _ => c.to_string(),
    };
    let each = runs.iter().map(|(text, formats)| {
        let markers = |side: usize| formats.iter().map(move |it| FORMATS[*it].1[mode][side]);
        let (openers, closers): (String, String) =
            (markers(0).collect(), markers(1).rev().collect());
        format!("{openers}{}{closers}", String::from_iter(text.chars().map(escaped)))
    });
    each.collect()
}

fn with_entities(runs: &[Run]) -> Value {
    let (mut entities, mut offset) = (Vec::new(), 0);
    for (text, formats) in runs {
        let length = text.encode_utf16().count();
        entities.extend(formats.iter().map(
            |it| json!({ "type": FORMATS[*it].0, "offset": offset, "length": length, "url": URL }),
        ));
        offset += length;
    }
    json!({ "text": String::from_iter(runs.iter().map(|it| &*it.0)), "entities": entities })
}

/// Each UTF-16 unit of a message that is not white space, with the types of the entities on it.
fn formatting(message: &Value) -> Vec<(u16, BTreeSet<&str>)> {
    let mut units: Vec<_> =
        message["text"].as_str().unwrap().encode_utf16().map(|it| (it, BTreeSet::new())).collect();
    for entity in message["entities"].as_array().into_iter().flatten() {
        assert!(entity["type"] != "text_link" || entity["url"] == URL);
        let [offset, length] =
            ["offset", "length"].map(|name| entity[name].as_u64().unwrap() as usize);
        for (_, types) in &mut units[offset..offset + length] {
            types.insert(entity["type"].as_str().unwrap());
        }
    }
    units.retain(|(unit, _)| !b" \n".map(u16::from).contains(unit));
    units
}

fn is_whole_characters(mut text: &str) -> bool {
    while let Some(rest) =
        CHARACTERS.iter().chain(&[" ", "\n"]).find_map(|it| text.strip_prefix(it))
    {
        text = rest;
    }
    text.is_empty()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn telegrams_parts_are_valid_and_add_up_to_the_text_and_its_formatting(runs in runs(), mode in 0..3_usize) {
        let (mut platform, whole) = (Imitated::new(TELEGRAM), with_entities(&runs));
        let send = match mode {
            2 => telegram("sendMessage", whole.clone()),
            _ => marked_up(["HTML", "MarkdownV2"][mode], &written(&runs, mode)),
        };
        // A text that needs no cut goes as it is, and Telegram may then drop some of its formatting.
        let Some(parts) = platform.fitter().parts_of_edit(&send).unwrap() else {
            prop_assert_eq!(&platform.answer(&send)["ok"], true);
            return Ok(());
        };
        let messages: Vec<_> = parts.iter().map(|part| platform.answer(part)["result"].take()).collect();
        for text in messages.iter().map(|message| message["text"].as_str().unwrap()) {
            prop_assert!(text.chars().count() <= 4096 && is_whole_characters(text));
        }
        prop_assert!(Vec::from_iter(messages.iter().flat_map(formatting)) == formatting(&whole));
    }

    #[test]
    fn any_markup_becomes_messages_that_telegram_takes(
        pieces in prop::collection::vec(select(&[
            "<b>", "</b>", "<a href='a.test'>", "</a>", "<pre>", "<", "&", "&#xD800;", "*", "_", "__", "`", "```", "[",
            "](", ")", "![", "||", "\n>", "\\", "\n", " ", "word", "😀", "\r",
        ][..]), 1..60),
        repeats in prop_oneof![Just(1_usize), 1..100_usize],
        mode in select(&["HTML", "MarkdownV2", "Markdown"][..]),
    ) {
        let mut platform = Imitated::new(TELEGRAM);
        let send = marked_up(mode, &format!("word {}", pieces.concat().repeat(repeats)));
        let (fitter, words) = (platform.fitter(), send.fields["text"].to_string().matches("word").count());
        let (plain, closed) = (fitter.plain_parts(&send).unwrap(), fitter.closed(&send));
        if closed.is_some() {
            let plain_words = plain.iter().map(|it| it.fields["text"].to_string().matches("word").count());
            prop_assert!(plain_words.sum::<usize>() >= words);
        }
        let closed = closed.unwrap_or(send);
        let closed = fitter.parts_of_edit(&closed).unwrap().unwrap_or_else(|| vec![closed]);
        for part in plain.iter().chain(&closed) {
            prop_assert_eq!(&platform.answer(part)["description"], &Value::Null);
        }
    }

    #[test]
    fn markdown_parts_keep_within_the_limit_with_their_words_their_links_and_their_fences(
        blocks in prop::collection::vec((0..5_usize, prop_oneof![9 => 1..40_usize, 1 => 300..900_usize]), 1..40),
    ) {
        const LINK: &str = "[a b c](https://a.test/a_b_c)";
        let block = |(kind, size): &(usize, usize)| match kind {
            0 => format!("\n```rs\n{}```\n", "code\n".repeat(*size)),
            1 => format!(" **{}** ", vec!["bold"; *size].join(" ")),
            2 => format!(" {LINK} ").repeat(size % 20),
            3 => "👩‍💻".repeat(*size),
            _ => "text\n\n".repeat(*size),
        };
        let (mut platform, source) = (Imitated::new(DISCORD), String::from_iter(blocks.iter().map(block)));
        let send = post("POST /api/v10/channels/1/messages", json!({ "content": source }));
        let parts = platform.fitter().parts_of_edit(&send).unwrap().unwrap_or_else(|| vec![send]);
        let parts: Vec<_> = parts.iter().map(|it| platform.answer(it)["content"].as_str().unwrap().to_owned()).collect();
        for part in &parts {
            prop_assert!(part.chars().count() <= 2000);
            // What lies between two markers is every second piece.
            for (marker, word) in [("```", "code"), ("**", "bold")] {
                let pieces: Vec<_> = part.split(marker).collect();
                prop_assert!(pieces.len() % 2 == 1 && pieces.iter().step_by(2).all(|it| !it.contains(word)), "{part}");
            }
        }
        for piece in ["code", "bold", "text", "👩‍💻", LINK] {
            let in_parts = parts.iter().map(|part| part.matches(piece).count());
            prop_assert_eq!(in_parts.sum::<usize>(), source.matches(piece).count());
        }
    }
}
