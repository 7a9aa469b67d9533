use botpace_platforms::{SLACK, TELEGRAM};
use botpace_profile::{Blame, Post};
use http::StatusCode;
use serde_json::{Value, json};

use crate::imitated::{Imitated, marked_up, telegram};

fn copy(text: &Post, source: &str) -> Result<Post, String> {
    TELEGRAM.dialect().unwrap().copy(text, source)
}

#[test]
fn a_source_is_a_link_or_a_chat_and_an_id() {
    let named = "https://t.me/name/42 t.me/name/7/42 t.me/s/name/42 http://telegram.me/name/42/ \
        https://www.T.me/name/42?single t.me/name/42/?thread=7#a @name:42";
    let forms: [(&str, Value); 4] = [
        (named, "@name".into()),
        ("t.me/c/1234567890/42 -1001234567890:42", (-1_001_234_567_890_i64).into()),
        ("t.me/c/123/7/42", (-1_000_000_000_123_i64).into()),
        ("123456:42", 123_456.into()),
    ];
    for (sources, chat) in forms {
        for source in sources.split(' ') {
            let post = copy(&marked_up("HTML", ""), source).unwrap();
            assert_eq!(post.target, "/bot1:a/copyMessage");
            assert_eq!(
                post.fields,
                json!({ "chat_id": 7, "from_chat_id": chat, "message_id": 42 })
            );
        }
    }
}

#[test]
fn any_other_source_is_refused_with_the_forms() {
    let sources = " 42 name:42 @:42 0:42 7:0 7:-1 7:99999999999 t.me/name t.me/c/123 t.me/s/42 \
        t.me/name/s/42 t.me/+abc/42 t.me/name/1/2/3 t.me/c/9223372036854775807/1 t.me/я/42 \
        ftp://t.me/name/42 https://example.com/name/42 t.me/name/42?single&comment=5";
    for source in sources.split(' ') {
        let error = copy(&marked_up("HTML", ""), source).err().unwrap();
        assert!(error.contains("https://t.me/name/42, "), "{source}: {error}");
    }
    assert!(SLACK.dialect().unwrap().copy(&Post::default(), "7:1").is_err());
}

#[test]
fn a_text_becomes_the_caption_and_the_other_fields_stay() {
    let mut fields = json!({
        "parse_mode": "HTML", "message_thread_id": 3, "disable_notification": true,
        "reply_markup": { "inline_keyboard": [] },
    });
    let (mut send, longest) = (telegram("sendMessage", fields.clone()), "я".repeat(1024));
    send.fields["text"] = format!("<b>{longest}</b>").into();
    send.fields["disable_web_page_preview"] = true.into();
    fields["caption"] = send.fields["text"].clone();
    (fields["from_chat_id"], fields["message_id"]) = (8.into(), 1.into());
    assert!(copy(&send, "8:1").unwrap() == telegram("copyMessage", fields));
    let error = copy(&marked_up("HTML", &format!("{longest}!")), "8:1").err().unwrap();
    assert!(error.contains("1025 characters"), "{error}");
}

#[test]
fn an_error_about_the_source_blames_the_payload() {
    let profile = TELEGRAM.profile().unwrap();
    for (cause, blame) in [
        ("message to copy not found", Blame::Payload),
        ("message to forward not found", Blame::Payload),
        ("the message can't be copied", Blame::Payload),
        ("message to edit not found", Blame::Recipient),
    ] {
        let body = json!({ "ok": false, "description": format!("Bad Request: {cause}") });
        assert_eq!(profile.posting().blame(StatusCode::BAD_REQUEST, &body.to_string()), blame);
    }
}

#[test]
fn the_imitation_copies_what_it_holds() {
    let mut sandbox = Imitated::new(TELEGRAM);
    let keyboard = json!({ "inline_keyboard": [[{ "text": "Go", "url": "https://example.com" }]] });
    let photo = json!({
        "photo": "a", "caption": "<b>old</b>", "parse_mode": "HTML", "reply_markup": keyboard,
    });
    let photo = sandbox.answer(&telegram("sendPhoto", photo))["result"].take();
    sandbox.inject(json!({ "chat_id": "@name", "text": "words" })).unwrap();
    let mut copied = |source, fields| {
        let answer = sandbox.answer(&copy(&telegram("sendMessage", fields), source).unwrap());
        let message = sandbox.last_message();
        assert_eq!(answer["result"], json!({ "message_id": message["message_id"] }));
        message
    };
    let same = copied("7:1", json!({ "text": "" }));
    for name in ["photo", "caption", "caption_entities"] {
        assert_eq!(same[name], photo[name]);
    }
    assert!(same["reply_markup"].is_null());
    let new = copied("7:1", json!({ "text": "new", "reply_markup": keyboard }));
    assert!(new["caption"] == "new" && new["caption_entities"].is_null());
    assert!(new["photo"] == photo["photo"] && new["reply_markup"] == keyboard);
    let text = copied("t.me/Name/2", json!({ "text": "new" }));
    assert!(text["text"] == "words" && text["caption"].is_null());
    assert!(copied("8:1", json!({ "text": "" }))["photo"].is_null());
}

#[test]
fn the_imitation_needs_a_source() {
    let mut sandbox = Imitated::new(TELEGRAM);
    for (fields, cause) in [
        (json!({ "message_id": 1 }), "parameter \"from_chat_id\" is required"),
        (json!({ "from_chat_id": 8 }), "message to copy not found"),
    ] {
        let answer = sandbox.answer(&telegram("copyMessage", fields));
        assert_eq!(answer["description"], format!("Bad Request: {cause}"));
    }
    let batch = telegram("copyMessages", json!({ "from_chat_id": 8, "message_ids": [5, 6] }));
    assert_eq!(sandbox.answer(&batch)["result"], json!([{ "message_id": 1 }, { "message_id": 2 }]));
}
