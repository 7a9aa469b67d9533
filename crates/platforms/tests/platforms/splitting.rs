//! Where texts are cut, and what goes with which part.

use botpace_platforms::{DISCORD, PACHCA, Platform, REASONSPACE, SLACK, TELEGRAM};
use botpace_profile::{Post, Upload};
use serde_json::{Value, json};

use crate::imitated::{Imitated, marked_up, post, telegram};

const CHANNEL: &str = "POST /api/v10/channels/1/messages";

fn texts(parts: &[Post], pointer: &str) -> Vec<String> {
    parts
        .iter()
        .map(|it| it.fields.pointer(pointer).unwrap().as_str().unwrap().to_owned())
        .collect()
}

fn on_discord(content: &str) -> Vec<String> {
    texts(&Imitated::new(DISCORD).parts(&post(CHANNEL, json!({ "content": content }))), "/content")
}

fn words(count: usize) -> String {
    vec!["word"; count].join(" ")
}

#[test]
fn a_cut_is_at_a_paragraph_then_a_line_then_a_word_and_never_inside_a_character() {
    let on_telegram =
        |text: &str| texts(&Imitated::new(TELEGRAM).parts(&marked_up("", text)), "/text");
    let (a, b, c) = (words(300), words(300), words(300));
    assert_eq!(on_telegram(&format!("{a}\n\n{b}\n{c}")), [a.clone(), format!("{b}\n{c}")]);
    assert_eq!(on_telegram(&format!("{a}\n{b}\n  {c}")), [format!("{a}\n{b}"), format!("  {c}")]);
    assert_eq!(on_telegram(&words(900)), [words(819), words(81)]);
    assert_eq!(on_telegram(&format!("Title\n\n{}", words(900))).len(), 2);
    let family = "👨‍👩‍👧‍👦";
    assert_eq!(on_telegram(&family.repeat(600)), [family.repeat(585), family.repeat(15)]);
    assert_eq!(on_telegram(&format!("a{}", "🇺🇦".repeat(2048)))[1], "🇺🇦");
    assert!(
        Imitated::new(TELEGRAM)
            .fitter()
            .parts_of_send(&marked_up("", &"a".repeat(4096)))
            .unwrap()
            .is_none()
    );
}

#[test]
fn the_reply_is_on_the_first_part_and_the_keyboard_on_the_last() {
    let long = "word ".repeat(9_000);
    let cases: [(Platform, &str, Value, &str, &str); 5] = [
        (
            TELEGRAM,
            "POST /bot1:a/sendMessage",
            json!({ "chat_id": 7, "text": long, "reply_parameters": {}, "reply_markup": {} }),
            "/reply_parameters",
            "/reply_markup",
        ),
        (
            DISCORD,
            CHANNEL,
            json!({ "content": long[..9_000], "message_reference": {}, "components": [] }),
            "/message_reference",
            "/components",
        ),
        (
            PACHCA,
            "POST /api/shared/v1/messages",
            json!({ "message": { "content": long, "parent_message_id": 1, "buttons": [] } }),
            "/message/parent_message_id",
            "/message/buttons",
        ),
        (
            SLACK,
            "POST /api/chat.postMessage",
            json!({ "text": long, "attachments": [] }),
            "",
            "/attachments",
        ),
        (
            REASONSPACE,
            "POST /api/bot/dm/7/messages",
            json!({ "content": long, "reply_to": "1" }),
            "/reply_to",
            "",
        ),
    ];
    for (platform, line, fields, on_first, on_last) in cases {
        let parts = Imitated::new(platform).parts(&post(line, fields));
        assert!(parts.len() > 1);
        for (pointer, index) in
            [(on_first, 0), (on_last, parts.len() - 1)].into_iter().filter(|it| !it.0.is_empty())
        {
            let with_it =
                (0..parts.len()).filter(|at| parts[*at].fields.pointer(pointer).is_some());
            assert_eq!(Vec::from_iter(with_it), [index], "{pointer}");
        }
    }
}

#[test]
fn a_long_caption_goes_on_as_a_message() {
    let mut platform = Imitated::new(TELEGRAM);
    let keyboard = json!({ "inline_keyboard": [] });
    let photo = json!({ "photo": "id", "caption": format!("<i>{}</i>", words(300)), "parse_mode": "HTML", "has_spoiler": true, "message_thread_id": 3, "reply_markup": keyboard });
    let [photo, text] = &platform.parts(&telegram("sendPhoto", photo))[..] else { panic!() };
    assert_eq!(platform.answer(photo)["result"]["caption"], words(205));
    let italic = json!([{ "type": "italic", "offset": 0, "length": words(95).len() }]);
    assert_eq!(text.last_segment(), "sendMessage");
    assert_eq!(
        text.fields,
        json!({ "chat_id": 7, "text": words(95), "entities": italic, "message_thread_id": 3, "reply_markup": keyboard })
    );

    let items = json!([{ "type": "photo", "media": "a", "caption": words(300) }, { "type": "photo", "media": "b" }]);
    let [album, text] =
        &platform.parts(&telegram("sendMediaGroup", json!({ "media": items.to_string() })))[..]
    else {
        panic!()
    };
    assert_eq!(
        (&platform.answer(album)["result"][0]["caption"], &text.fields["text"]),
        (&words(205).into(), &words(95).into())
    );
}

#[test]
fn no_part_has_more_entities_or_urls_than_telegram_shows() {
    let mut platform = Imitated::new(TELEGRAM);
    let link = format!("<a href='https://a.test/{}'>a</a> ", "x".repeat(300));
    for (source, count) in [("<b>word</b> ".repeat(1_000), 1_000), (link.repeat(50), 50)] {
        let parts = platform.parts(&marked_up("HTML", &source));
        let shown = parts
            .iter()
            .map(|part| platform.answer(part)["result"]["entities"].as_array().unwrap().len());
        assert_eq!(shown.sum::<usize>(), count);
    }
}

#[test]
fn past_twenty_parts_a_text_is_a_file_where_it_can_be_and_past_two_hundred_it_is_refused() {
    let (mut on_telegram, log) = (Imitated::new(TELEGRAM), "a line\tof a log\n".repeat(6_000));
    assert_eq!(on_telegram.parts(&marked_up("", &log[..80_000])).len(), 20);
    let [file] = &on_telegram.parts(&marked_up("", &log))[..] else { panic!() };
    assert_eq!(file.uploads, [Upload::of_text("document", log.clone())]);
    let message = &on_telegram.answer(file)["result"];
    assert!(
        message["document"]["file_size"] == log.len()
            && message["caption"].as_str().unwrap().starts_with("a line")
    );

    let mut on_discord = Imitated::new(DISCORD);
    let [file] = &on_discord.parts(&post(CHANNEL, json!({ "content": log })))[..] else { panic!() };
    assert_eq!(file.uploads, [Upload::of_text("files[0]", log.clone())]);
    assert!(log.starts_with(on_discord.answer(file)["content"].as_str().unwrap()));

    let (on_slack, send) =
        (Imitated::new(SLACK), |text| post("POST /api/chat.postMessage", json!({ "text": text })));
    assert_eq!(on_slack.parts(&send(log.clone())).len(), 24);
    let refusal = on_slack.fitter().parts_of_send(&send(log.repeat(9))).err().unwrap();
    assert_eq!(refusal.to_string(), "the text would take more than 200 messages");
    let bulky = post(
        "POST /api/chat.postMessage",
        json!({ "text": log.repeat(8), "other": log.repeat(10) }),
    );
    assert!(
        on_slack.fitter().parts_of_send(&bulky).err().unwrap().to_string().contains("other fields")
    );
    assert!(on_telegram.fitter().parts_of_send(&marked_up("", &log.repeat(25))).is_err());
}

#[test]
fn code_and_links_stay_whole_or_are_closed_and_reopened() {
    let (block, link) =
        (format!("```py\n{}```", "x = 1\n\n".repeat(100)), "[the long report](https://a.test/r)");
    assert_eq!(on_discord(&format!("{}\n{block}", words(300))), [words(300), block]);
    assert_eq!(on_discord(&format!("{} {link}", words(396))), [&words(396), link]);
    let long_block = on_discord(&format!("```py\n{}```\nend", "x = 1\n".repeat(400)));
    assert!(
        long_block.len() == 2 && long_block.iter().all(|part| part.starts_with("```py\nx = 1\n"))
    );
    assert!(long_block[0].ends_with("x = 1\n```") && long_block[1].ends_with("x = 1\n```\nend"));
    let secret = on_discord(&format!("||{0}\n\n{0}||", words(300)));
    assert!(secret.iter().all(|part| part.starts_with("||word") && part.ends_with("word||")));

    let on_slack = post(
        "POST /services/a/b/c",
        json!({ "text": format!("{} <https://a.test|a b c>", words(796)) }),
    );
    assert_eq!(texts(&Imitated::new(SLACK).parts(&on_slack), "/text")[1], "<https://a.test|a b c>");
}

#[test]
fn what_would_be_spoilt_by_a_cut_is_left_alone() {
    let long = words(1_000);
    let is_whole = |platform, line, fields| {
        Imitated::new(platform).fitter().parts_of_send(&post(line, fields)).unwrap().is_none()
    };
    assert!(is_whole(
        REASONSPACE,
        "POST /api/bot/dm/7/messages",
        json!({ "content": long, "e2e_encrypted": true })
    ));
    assert!(is_whole(SLACK, "POST /api/chat.postMessage", json!({ "text": long, "blocks": [{}] })));
    assert!(is_whole(SLACK, "POST /triggers/a/b", json!({ "text": long })));
    assert!(is_whole(TELEGRAM, "POST /bot1:a/sendGift", json!({ "chat_id": 7, "text": long })));

    let discord = Imitated::new(DISCORD);
    let new_thread = discord
        .parts(&post("POST /api/webhooks/1/a", json!({ "content": long, "thread_name": "a" })));
    assert!(new_thread.len() == 1 && new_thread[0].uploads.len() == 1);
    let nonces =
        texts(&discord.parts(&post(CHANNEL, json!({ "content": long, "nonce": "n" }))), "/nonce");
    assert!(
        nonces[0] == "n" && nonces[1] != "n" && nonces[1] != nonces[2] && nonces[1].len() <= 25
    );
}
