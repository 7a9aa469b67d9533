//! What injected updates change in Telegram's imitation.

use botpace_platforms::TELEGRAM;
use serde_json::{Value, json};

use crate::imitated::{Imitated, post, telegram};

fn send(sandbox: &mut Imitated, chat: i64) -> Value {
    sandbox.answer(&post("POST /bot1:a/sendMessage", json!({ "chat_id": chat, "text": "hi" })))
}

fn membership(chat: i64, status: &str) -> Value {
    json!({ "my_chat_member": { "chat": { "id": chat }, "new_chat_member": { "status": status } } })
}

#[test]
fn a_block_lasts_until_the_chat_comes_back() {
    let mut sandbox = Imitated::new(TELEGRAM);
    let whole = json!({ "message": { "chat": { "id": 7 } } });
    for comeback in [membership(7, "member"), json!({ "chat_id": 7, "text": "hi" }), whole] {
        sandbox.inject(membership(7, "kicked")).unwrap();
        assert_eq!(send(&mut sandbox, 7)["description"], "Forbidden: bot was blocked by the user");
        let copy = telegram("copyMessage", json!({ "from_chat_id": 8, "message_id": 1 }));
        assert_eq!(sandbox.answer(&copy)["error_code"], 403);
        assert_eq!(send(&mut sandbox, 8)["ok"], true);
        sandbox.inject(comeback).unwrap();
        assert_eq!(send(&mut sandbox, 7)["ok"], true);
    }
}

#[test]
fn the_notice_of_a_ban_does_not_lift_it() {
    let mut sandbox = Imitated::new(TELEGRAM);
    sandbox.inject(membership(-5, "kicked")).unwrap();
    sandbox.inject(json!({ "message": { "chat": { "id": -5 }, "left_chat_member": {} } })).unwrap();
    assert_eq!(
        send(&mut sandbox, -5)["description"],
        "Forbidden: bot was kicked from the group chat"
    );
}

#[test]
fn a_user_keeps_the_names_that_were_injected() {
    let mut sandbox = Imitated::new(TELEGRAM);
    let event = json!({
        "chat_id": 7, "text": "hi",
        "first_name": "Ann", "last_name": "Lee", "username": "ann", "language_code": "de",
    });
    sandbox.inject(event).unwrap();
    sandbox.inject(json!({ "chat_id": 7, "text": "again" })).unwrap();
    let chat = json!({
        "id": 7, "type": "private", "first_name": "Ann", "last_name": "Lee", "username": "ann",
    });
    let updates = sandbox.answer(&telegram("getUpdates", json!({})));
    for message in [&updates["result"][0]["message"], &updates["result"][1]["message"]] {
        assert_eq!(message["chat"], chat);
        assert!(message["from"]["language_code"] == "de" && message["from"]["username"] == "ann");
    }
    assert_eq!(send(&mut sandbox, 7)["result"]["chat"], chat);
    assert_eq!(send(&mut sandbox, 8)["result"]["chat"]["first_name"], "User");
    for name in [json!(5), "a".repeat(65).into()] {
        assert!(sandbox.inject(json!({ "chat_id": 7, "text": "hi", "first_name": name })).is_err());
    }
}
