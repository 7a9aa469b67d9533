use std::sync::LazyLock;

use botpace_platforms::TELEGRAM;
use botpace_profile::{AudienceRules, Classified, Contact, Profile, Reach};
use http::StatusCode;
use serde_json::{Value, json};

use crate::imitated::post;

static PROFILE: LazyLock<Profile> = LazyLock::new(|| TELEGRAM.profile().unwrap());

fn rules() -> &'static dyn AudienceRules {
    TELEGRAM.dialect().unwrap().audience_rules().unwrap()
}

fn call(method: &str, chat: impl Into<Value>) -> Classified<'static> {
    let post = post(&format!("POST /bot1:a/{method}"), json!({ "chat_id": chat.into() }));
    post.classify(&PROFILE).unwrap()
}

/// Each contact as `chat|kind|name|first name|username|language|reach`.
fn shown(call: &Classified<'_>, result: Value) -> Vec<String> {
    let body = json!({ "ok": true, "result": result }).to_string();
    let line = |it: Contact| {
        let reach = it.reach.map(|reach| format!("{reach:?}").into());
        let parts =
            [Some(it.chat), it.kind, it.name, it.first_name, it.username, it.language, reach];
        parts.map(Option::unwrap_or_default).join("|")
    };
    rules().contacts(call, StatusCode::OK, &body).into_iter().map(line).collect()
}

fn ann() -> Value {
    json!({
        "id": 7, "type": "private", "first_name": "Ann", "last_name": "Lee", "username": "ann",
    })
}

#[test]
fn only_a_new_message_of_the_bot_has_an_addressee() {
    let sends = "sendMessage SendPhoto sendMediaGroup copyMessage copyMessages forwardMessage \
        forwardMessages";
    for method in sends.split(' ') {
        let call = call(method, 7);
        assert_eq!((rules().addressee(&call), rules().carries_updates(&call)), (Some("7"), false));
        for status in [StatusCode::OK, StatusCode::BAD_REQUEST, StatusCode::FORBIDDEN] {
            assert!(call.reads_body(status), "{method} {status}");
        }
    }
    let others = "sendChatAction sendMessageDraft sendRichMessageDraft sendGift editMessageText \
        getChat sendMessage?business_connection_id=a";
    for method in others.split(' ') {
        assert_eq!(rules().addressee(&call(method, 7)), None, "{method}");
        assert!(shown(&call(method, 7), json!({ "chat": ann() })).is_empty());
    }
    let poll = call("getUpdates", ());
    assert!(rules().carries_updates(&poll) && poll.reads_body(StatusCode::OK));
}

#[test]
fn a_success_shows_its_chat() {
    let message = json!({ "message_id": 1, "chat": ann(), "from": { "language_code": "en" } });
    let expected = ["7|private|Ann Lee|Ann|ann||Reachable"];
    assert_eq!(shown(&call("sendMediaGroup", 7), json!([message, message])), expected);
    assert_eq!(shown(&call("sendMessage", 7), message), expected);
    let post =
        json!({ "chat": { "id": -9, "type": "channel", "title": "News", "username": "news" } });
    assert_eq!(shown(&call("sendMessage", "@news"), post), ["-9|channel|News||news||Reachable"]);
    let id = || json!({ "message_id": 1 });
    assert_eq!(shown(&call("copyMessage", 7), id()), ["7|private|||||Reachable"]);
    assert_eq!(shown(&call("copyMessages", -9), json!([id()])), ["-9||||||Reachable"]);
    assert!(shown(&call("copyMessage", "@news"), id()).is_empty());
    for body in ["", "<html>", "{}", r#"{"ok":false,"result":{}}"#] {
        assert_eq!(rules().contacts(&call("copyMessage", 7), StatusCode::OK, body), []);
    }
}

#[test]
fn updates_show_their_chats_in_order() {
    let (from, group) =
        (json!({ "language_code": "de" }), json!({ "id": -5, "type": "group", "title": "G" }));
    let updates = json!([
        { "message": { "chat": ann(), "from": from, "text": "secret" } },
        { "message": { "chat": { "id": "broken" } } },
        7,
        { "message": { "chat": group, "from": from } },
        { "channel_post": { "chat": { "id": -9, "type": "channel" } } },
        { "message": { "chat": group, "left_chat_member": { "id": 1 } } },
        { "message": { "chat": group, "migrate_to_chat_id": -100 } },
        { "edited_message": { "chat": group } },
        { "callback_query": { "from": from, "message": { "chat": ann(), "from": {} } } },
        { "callback_query": { "from": from, "inline_message_id": "a" } },
        { "callback_query": { "message": { "chat": ann(), "business_connection_id": "a" } } },
        { "business_message": { "chat": ann() } },
    ]);
    let expected = [
        "7|private|Ann Lee|Ann|ann|de|Reachable",
        "-5|group|G||||Reachable",
        "-9|channel|||||Reachable",
        "-5|group|G||||",
        "-5|group|G||||Reachable",
        "-5|group|G||||",
        "7|private|Ann Lee|Ann|ann|de|",
    ];
    assert_eq!(shown(&call("getUpdates", ()), updates), expected);
}

#[test]
fn the_bots_membership_sets_the_reach() {
    for (status, is_member, reach) in [
        ("kicked", None, "Blocked"),
        ("left", None, "Gone"),
        ("member", None, "Reachable"),
        ("administrator", None, "Reachable"),
        ("restricted", Some(true), "Reachable"),
        ("restricted", Some(false), "Gone"),
        ("something_new", None, ""),
    ] {
        let member = json!({ "status": status, "is_member": is_member });
        let updates =
            json!([{ "my_chat_member": { "chat": { "id": -5 }, "new_chat_member": member } }]);
        assert_eq!(shown(&call("getUpdates", ()), updates), [format!("-5||||||{reach}")]);
    }
}

#[test]
fn an_error_counts_only_if_it_is_about_the_addressee() {
    let (blocked, gone) = (Some(Reach::Blocked), Some(Reach::Gone));
    for (description, of_send, of_copy) in [
        ("Forbidden: bot was blocked by the user", blocked, blocked),
        ("Forbidden: user is deactivated", gone, gone),
        ("Forbidden: the group chat was deleted", gone, gone),
        ("Forbidden: bot can't initiate conversation with a user", gone, gone),
        ("Bad Request: group chat was upgraded to a supergroup chat", None, None),
        ("Forbidden: bot was kicked from the channel chat", blocked, None),
        ("Forbidden: bot is not a member of the channel chat", gone, None),
        ("Bad Request: chat not found", gone, None),
        ("Bad Request: inline keyboard button URL 'chat not found' is invalid", None, None),
    ] {
        let is_forbidden = description.starts_with("Forbidden");
        let status = if is_forbidden { StatusCode::FORBIDDEN } else { StatusCode::BAD_REQUEST };
        let body = json!({ "ok": false, "description": description }).to_string();
        let reach = |call| rules().contacts(&call, status, &body).pop().map(|it| it.reach.unwrap());
        let calls = [call("sendMessage", 7), call("copyMessage", 7), call("sendMessage", "@news")];
        assert_eq!(calls.map(reach), [of_send, of_copy, None], "{description}");
    }
}
