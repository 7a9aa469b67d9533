//! Telegram's markup, by the rules of the Bot API's "Formatting options".

use botpace_platforms::TELEGRAM;
use serde_json::{Value, json};

use crate::imitated::{Imitated, described, marked_up, telegram};

#[track_caller]
fn assert_shown(mode: &str, cases: &[(&str, &str)]) {
    let mut platform = Imitated::new(TELEGRAM);
    for (source, expected) in cases {
        let answer = platform.answer(&marked_up(mode, source));
        let refusal = answer["description"]
            .as_str()
            .map(|it| it.replace("Bad Request: can't parse entities: ", ""));
        assert_eq!(refusal.unwrap_or_else(|| described(&answer["result"])), *expected, "{source}");
    }
}

#[test]
fn html_gives_text_and_entities() {
    assert_shown(
        "html",
        &[
            (
                "<b>a</b><EM>b</em><u>c</u><del>d</del>",
                "abcd | bold 0+1 | italic 1+1 | underline 2+1 | strikethrough 3+1",
            ),
            ("😀 <span class='tg-spoiler'>я😀</span>", "😀 я😀 | spoiler 3+3"),
            ("1 &lt; 2 &amp 3 &#62; &#x41; &nbsp; &#0; a > b", "1 < 2 & 3 > A &nbsp; &#0; a > b"),
            (
                "<a href=\"HTTPS://Shop.test?a=1&amp;b\">go</a>",
                "go | text_link 0+2 https://shop.test/?a=1&b",
            ),
            (
                "<a href='nowhere'>go</a> <a>shop.test</a>",
                "go shop.test | text_link 3+9 http://shop.test/",
            ),
            ("<a href='tg://user?id=9'>Ann</a>", "Ann | text_mention 0+3"),
            ("<pre><code class=\"language-rust\">  f()</code></pre>", "  f() | pre 0+5 rust"),
            (
                "<blockquote expandable>a <code>b</code></>",
                "a b | expandable_blockquote 0+3 | code 2+1",
            ),
            ("<tg-emoji emoji-id=\"5\">👍</tg-emoji>", "👍 | custom_emoji 0+2 5"),
            ("<tg-time unix=\"1800000000\" format=\"wDT\">soon</tg-time>", "soon | date_time 0+4"),
        ],
    );
}

#[test]
fn broken_html_is_refused_in_telegrams_words() {
    assert_shown(
        "HTML",
        &[
            ("<b>oops", "Can't find end tag corresponding to start tag \"b\""),
            ("я < 2", "Unsupported start tag \"\" at byte offset 3"),
            ("a<br>b", "Unsupported start tag \"br\" at byte offset 1"),
            ("see <a href=\"https://sh", "Unclosed start tag at byte offset 4"),
            ("a</b>", "Unexpected end tag at byte offset 1"),
            (
                "<b><i>a</b></i>",
                "Unmatched end tag at byte offset 7, expected \"</i>\", found \"</b>\"",
            ),
            ("<b>a</b", "Unclosed end tag at byte offset 4"),
            ("<a href=https://a.test>a</a>", "Unexpected end of name token at byte offset 8"),
            ("<span>a</span>", "Tag \"span\" must have class \"tg-spoiler\" at byte offset 0"),
            ("<tg-emoji emoji-id='07'>👍</tg-emoji>", "Invalid custom emoji identifier specified"),
        ],
    );
}

#[test]
fn markdown_v2_gives_text_and_entities_or_telegrams_refusal() {
    assert_shown(
        "MarkdownV2",
        &[
            (
                "*a* _b_ __c__ ~d~ ||e||\\!",
                "a b c d e! | bold 0+1 | italic 2+1 | underline 4+1 | strikethrough 6+1 | spoiler 8+1",
            ),
            (
                "[a](https://a.test/\\)) `b.\\`*`",
                "a b.`* | text_link 0+1 https://a.test/) | code 2+4",
            ),
            ("```sh\nls *.rs\n```\nend", "ls *.rs\n\nend | pre 0+8 sh"),
            (">one\n>two\nout", "one\ntwo\nout | blockquote 0+8"),
            ("**>one\n>two||\nout", "one\ntwo\nout | expandable_blockquote 0+8"),
            ("![👍](tg://emoji?id=5)", "👍 | custom_emoji 0+2 5"),
            ("Hello!", "Character '!' is reserved and must be escaped with the preceding '\\'"),
            ("a *b", "Can't find end of Bold entity at byte offset 2"),
            ("```sh\nls", "Can't find end of PreCode entity at byte offset 0"),
            ("[a](https://a", "Can't find end of a URL at byte offset 4"),
            (">*a\nb*", "Can't find end of Bold entity at byte offset 1"),
            ("![a](https://a.test)", "Invalid tg://emoji or tg://time URL specified"),
        ],
    );
}

#[test]
fn legacy_markdown_neither_nests_nor_needs_dots_escaped() {
    assert_shown(
        "Markdown",
        &[
            ("*a _b_* c. \\_d\\!", "a _b_ c. _d\\! | bold 0+5"),
            ("[a](a.test) [1] `x`", "a 1 x | text_link 0+1 http://a.test/ | code 4+1"),
            ("```py\nf()```", "f() | pre 0+3 py"),
            ("open file_name", "Can't find end of the entity starting at byte offset 9"),
        ],
    );
}

#[test]
fn a_text_is_cleaned_and_trimmed_and_its_styles_give_way_to_other_entities() {
    assert_shown(
        "HTML",
        &[
            (" \n a\r\n\t<b>b \n</b>", "a\n b | bold 3+1"),
            ("<b>a</b><b>b</b>", "ab | bold 0+2"),
            ("<b>a<code>b</code>c</b>", "abc | bold 0+1 | code 1+1 | bold 2+1"),
            ("<b>a<i>b</i>c</b>", "abc | bold 0+1 | bold 1+2 | italic 1+1"),
            ("<b> </b>", "Bad Request: text must be non-empty"),
            ("", "Bad Request: message text is empty"),
        ],
    );
}

#[test]
fn length_is_counted_in_code_points_after_parsing() {
    let mut platform = Imitated::new(TELEGRAM);
    let mut verdict =
        |method, fields| platform.answer(&telegram(method, fields))["description"].clone();
    let html =
        |name: &str, text: String| json!({ name: text, "parse_mode": "HTML", "photo": "id" });
    assert_eq!(
        verdict("sendMessage", html("text", format!("<b>{}</b>", "😀".repeat(4096)))),
        Value::Null
    );
    assert_eq!(
        verdict("sendMessage", html("text", "&lt;".repeat(4097))),
        "Bad Request: message is too long"
    );
    assert_eq!(
        verdict("sendMessage", html("text", "<b>a</b>".repeat(4097))),
        "Bad Request: text is too long"
    );
    assert_eq!(verdict("sendPhoto", html("caption", "&lt;".repeat(1024))), Value::Null);
    assert_eq!(
        verdict("sendPhoto", html("caption", "a".repeat(1025))),
        "Bad Request: message caption is too long"
    );
    let album = json!([{ "type": "photo", "media": "id" }, { "media": "id", "caption": "*", "parse_mode": "Markdown" }]);
    assert!(
        verdict("sendMediaGroup", json!({ "media": album }))
            .to_string()
            .contains("can't parse entities")
    );
    let entity = |offset| json!({ "text": "😀a", "entities": [{ "type": "bold", "offset": offset, "length": 1 }] });
    assert_eq!(verdict("sendMessage", entity(2)), Value::Null);
    assert!(
        verdict("sendMessage", entity(1)).to_string().contains("in a middle of a UTF-16 symbol")
    );
    assert!(
        verdict("sendMessage", entity(3)).to_string().contains("ends after the end of the text")
    );
}

#[test]
fn unfinished_markup_is_closed_and_a_stray_marker_stays_a_character() {
    let platform = Imitated::new(TELEGRAM);
    for (mode, source, expected) in [
        ("HTML", "a <b>b <i>c", "a b c | bold 2+2 | bold 4+1 | italic 4+1"),
        ("HTML", "<b>a</b", "a | bold 0+1"),
        ("HTML", "see <a href=\"https://sh", "see"),
        ("HTML", "if a < b, use Vec<u8>", "if a < b, use Vec<u8>"),
        (
            "MarkdownV2",
            "Done. file_name is 2 * 3, *very",
            "Done. file_name is 2 * 3, very | bold 26+4",
        ),
        ("MarkdownV2", "```sh\nls\n``", "ls | pre 0+2 sh"),
        ("MarkdownV2", "[a](https://a", "a(https://a"),
        ("Markdown", "a_b and `cod", "a_b and cod | code 8+3"),
        ("Markdown", "`", "`"),
        (
            "HTML",
            "the <a> or <code> tag, List<b> and a<s",
            "the <a> or <code> tag, List<b> and a<s",
        ),
        ("MarkdownV2", "a[0], *.log, ~/tmp, 2**3, C:\\dir", "a[0], *.log, ~/tmp, 2**3, C:\\dir"),
        ("MarkdownV2", "[docs](/setup). *a", "docs (/setup). a | bold 15+1"),
        ("Markdown", "a [b] c_d", "a [b] c_d"),
    ] {
        assert_eq!(
            described(&platform.fitter().closed(&marked_up(mode, source)).unwrap().fields),
            expected
        );
    }
    assert!(platform.fitter().closed(&marked_up("HTML", "<b>whole</b>")).is_none());
}

#[test]
fn plain_text_keeps_every_word_and_every_url() {
    let platform = Imitated::new(TELEGRAM);
    for (mode, source, expected) in [
        (
            "HTML",
            "<b>Disk</b> &lt;5% <a href=\"https://a.test/x\">graph</a> <a hr",
            "Disk <5% graph (https://a.test/x) <a hr",
        ),
        ("HTML", "use the <code> tag on <i><u>nil", "use the <code> tag on <i><u>nil"),
        ("MarkdownV2", "v1\\.2 of my_file_name!", "v1.2 of my_file_name!"),
        ("HTML", "<a href='http://grafana:3000/d'>see</a> <", "see (http://grafana:3000/d) <"),
        ("Markdown", "a_b_c_d", "a_b_c_d"),
    ] {
        let [plain] = &platform.fitter().plain_parts(&marked_up(mode, source)).unwrap()[..] else {
            panic!()
        };
        assert_eq!(plain.fields, json!({ "chat_id": 7, "text": expected }));
    }
    assert!(
        platform.fitter().plain_parts(&telegram("sendMessage", json!({ "text": "a" }))).is_none()
    );
}
