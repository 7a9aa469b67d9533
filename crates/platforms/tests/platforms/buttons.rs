use botpace_platforms::{DISCORD, PACHCA, Platform, SLACK, TELEGRAM};
use botpace_profile::{Button, Draft, Post, PostAction};
use serde_json::{Value, json};

use crate::imitated::{Imitated, telegram};

const URL: &str = "https://example.com/a";
const CHATS: [(Platform, &str); 4] =
    [(TELEGRAM, "7"), (DISCORD, "7"), (PACHCA, "7"), (SLACK, "C1")];

fn written(platform: Platform, action: PostAction<'_>, chat: &str, fields: Value) -> Post {
    let draft = Draft { token: "1:a", chat, text: "hi", fields: fields.as_object().unwrap() };
    platform.profile().unwrap().posting().write(action, draft).unwrap()
}

fn send(platform: Platform, chat: &str, fields: Value) -> Post {
    written(platform, PostAction::Send, chat, fields)
}

fn button(label: &str, url: &str) -> Button {
    Button { label: label.to_owned(), url: url.to_owned() }
}

fn with(platform: Platform, post: &Post, buttons: &[Button]) -> Result<Post, String> {
    let mut changed = post.clone();
    let result = platform.dialect().unwrap().add_buttons(&mut changed, buttons);
    assert!(result.is_ok() || changed == *post, "a refusal changes nothing");
    result.map(|()| changed)
}

fn several(count: usize) -> Vec<Button> {
    vec![button("*Go*", URL); count]
}

#[test]
fn each_platform_gets_its_own_shape() {
    let slack =
        json!({ "type": "button", "text": { "type": "plain_text", "text": "*Go*" }, "url": URL });
    let discord = json!({ "type": 2, "style": 5, "label": "*Go*", "url": URL });
    let row = json!([{ "text": "*Go*", "url": URL }]);
    let action_row = json!({ "type": 1, "components": [discord] });
    let shapes = [
        ("/reply_markup/inline_keyboard", json!([row, row])),
        ("/components", json!([action_row, action_row])),
        ("/message/buttons", json!([row, row])),
        (
            "/attachments",
            json!([{ "blocks": [{ "type": "actions", "elements": [slack, slack] }] }]),
        ),
    ];
    for ((platform, chat), (pointer, shape)) in CHATS.into_iter().zip(shapes) {
        for action in [PostAction::Send, PostAction::Edit("5")] {
            let plain = written(platform, action, chat, json!({}));
            let post = with(platform, &plain, &several(2)).unwrap();
            assert_eq!((post.fields.pointer(pointer), &post.target), (Some(&shape), &plain.target));
            assert!(with(platform, &plain, &[]).unwrap() == plain);
        }
    }
}

#[test]
fn what_a_platform_would_refuse_is_refused() {
    let faults = [
        (" ", URL, "has no label"),
        ("Go", "example.com", "must start with https://"),
        ("Go", "httpsé//é", "must start with https://"),
        ("Go", "https://", "has no host"),
        ("Go", "https://example.com/a b", "whitespace"),
    ];
    for ((platform, chat), most) in CHATS.into_iter().zip([100, 25, 100, 25]) {
        let post = send(platform, chat, json!({}));
        let refusal = |buttons: &[Button]| with(platform, &post, buttons).err();
        for (label, url, fault) in faults {
            assert!(refusal(&[button(label, url)]).unwrap().contains(fault), "{url}");
        }
        assert_eq!(refusal(&several(most)), None);
        assert!(refusal(&several(most + 1)).unwrap().starts_with("too many buttons"));
        let is_telegram = platform.name() == "telegram";
        assert_eq!(refusal(&[button("Go", "tg://resolve?domain=name")]).is_none(), is_telegram);
        assert_eq!(refusal(&[button("Go", "http://localhost:80")]).is_some(), is_telegram);
    }
}

#[test]
fn lengths_are_counted_in_characters() {
    for (&(platform, chat), (label, url)) in
        CHATS[1..].iter().zip([(80, 512), (255, 1024), (75, 3000)])
    {
        let post = send(platform, chat, json!({}));
        let fits = |label, url| {
            with(platform, &post, &[button(&"я".repeat(label), &format!("{URL:a<url$}"))]).is_ok()
        };
        assert_eq!(
            [fits(label, url), fits(label + 1, url), fits(label, url + 1)],
            [true, false, false]
        );
    }
}

#[test]
fn telegram_adds_to_an_inline_keyboard_and_to_no_other() {
    let own = json!([{ "text": "Yes", "callback_data": "y" }]);
    let added = |markup: Value| {
        let post =
            with(TELEGRAM, &send(TELEGRAM, "7", json!({ "reply_markup": markup })), &several(1));
        post.map(|post| post.fields["reply_markup"]["inline_keyboard"].clone())
    };
    let keyboard = json!({ "inline_keyboard": [own] });
    for markup in [keyboard.to_string().into(), keyboard] {
        assert_eq!(added(markup), Ok(json!([own, [{ "text": "*Go*", "url": URL }]])));
    }
    for markup in
        [json!({ "keyboard": [["a"]] }), json!({ "force_reply": true }), json!("{"), json!(7)]
    {
        assert!(added(markup).unwrap_err().contains("not an inline keyboard"));
    }
}

#[test]
fn discord_packs_buttons_into_the_rows_that_are_free() {
    let widths = |fields, count| {
        let post = with(DISCORD, &send(DISCORD, "7", fields), &several(count)).ok()?;
        let rows = post.fields["components"].as_array()?.iter();
        Some(Vec::from_iter(rows.map(|row| row["components"].as_array().map_or(0, Vec::len))))
    };
    let own = |count| vec![json!({ "type": 10 }); count];
    assert_eq!(widths(json!({}), 5).unwrap(), [1; 5]);
    assert_eq!(widths(json!({}), 7).unwrap(), [2, 2, 2, 1]);
    assert_eq!(widths(json!({ "components": own(4) }), 3).unwrap(), [0, 0, 0, 0, 3]);
    assert_eq!(widths(json!({ "components": own(5) }), 1), None);
    assert_eq!(widths(json!({ "components": own(36), "flags": 32768 }), 3).unwrap()[36..], [3]);
    assert_eq!(widths(json!({ "components": own(36), "flags": 32768 }), 4), None);
}

#[test]
fn webhooks_differ() {
    let added = |platform, action| {
        with(platform, &written(platform, action, "webhook", json!({})), &several(1))
    };
    let target = |action| added(DISCORD, action).unwrap().target;
    assert!(target(PostAction::Send).ends_with("?wait=true&with_components=true"));
    assert!(target(PostAction::Edit("5")).ends_with("/5?with_components=true"));
    assert!(added(PACHCA, PostAction::Send).err().unwrap().contains("webhooks take no buttons"));
    assert_eq!(added(SLACK, PostAction::Send).unwrap().fields["text"], "hi");
}

#[test]
fn the_imitation_refuses_a_bad_url() {
    let mut sandbox = Imitated::new(TELEGRAM);
    let mut answer = |url| {
        let markup = json!({ "inline_keyboard": [[{ "text": "Go", "url": url }]] });
        sandbox.answer(&telegram("sendMessage", json!({ "text": "hi", "reply_markup": markup })))
    };
    for url in [URL, "example.com", "tg://user?id=7"] {
        assert_eq!(answer(url)["ok"], true);
    }
    for (url, cause) in
        [("http://localhost", "Wrong HTTP URL"), ("app://a", "Unsupported URL protocol")]
    {
        let expected =
            format!("Bad Request: inline keyboard button URL '{url}' is invalid: {cause}");
        assert_eq!(answer(url)["description"], expected);
    }
}
