use botpace_platforms::{SLACK, TELEGRAM};
use serde_json::{Value, json};

use crate::imitated::post;

/// The topic of a send whose own fields named topic 9.
fn topic(chat: impl Into<Value>, cell: &str) -> Result<Option<i64>, String> {
    let fields = json!({ "chat_id": chat.into(), "message_thread_id": 9 });
    let mut send = post("POST /bot1:a/sendMessage", fields);
    TELEGRAM.dialect().unwrap().set_topic(&mut send, cell)?;
    Ok(send.fields.get("message_thread_id").map(|id| id.as_i64().unwrap()))
}

#[test]
fn a_topic_is_a_whole_number() {
    assert_eq!(TELEGRAM.dialect().unwrap().topic_column(), Some("message_thread_id"));
    assert_eq!(SLACK.dialect().unwrap().topic_column(), None);
    for (cell, id) in [("7", 7), (" 7.0 ", 7), ("", 9)] {
        assert_eq!(topic(-5, cell), Ok(Some(id)));
    }
    for cell in ["news", "7.5", "-7", "1e3", ".0", "99999999999"] {
        assert!(topic(-5, cell).unwrap_err().contains("whole number"), "{cell}");
    }
}

#[test]
fn zero_and_the_general_topic_are_none() {
    assert_eq!([topic(7, "0"), topic(-5, "1"), topic("@name", "1")], [const { Ok(None) }; 3]);
    assert_eq!(topic(7, "1"), Ok(Some(1)));
}
