//! Addresses a send to one topic of a forum or of a private chat.

use botpace_profile::Post;

use crate::members::{excerpt, id_of};

pub(super) const FIELD: &str = "message_thread_id";
/// A forum's General topic. Telegram refuses this id, and puts a message that has none there.
const GENERAL: i32 = 1;

pub(super) fn set(post: &mut Post, topic: &str) -> Result<(), String> {
    let topic = topic.trim();
    if topic.is_empty() {
        return Ok(());
    }
    let id = whole_number(topic).ok_or_else(|| {
        format!("`{}` is no topic: `{FIELD}` must be a whole number, such as 7", excerpt(topic))
    })?;
    let is_group = id_of(&post.fields["chat_id"]).is_some_and(|chat| chat.starts_with(['-', '@']));
    let fields = post.fields.as_object_mut().ok_or("this call cannot be addressed to a topic")?;
    if id == 0 || id == GENERAL && is_group {
        fields.remove(FIELD);
    } else {
        fields.insert(FIELD.to_owned(), id.into());
    }
    Ok(())
}

/// Spreadsheet tools write `7.0` for 7 in a column that has empty cells.
fn whole_number(text: &str) -> Option<i32> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_whole = whole.bytes().all(|c| c.is_ascii_digit()) && fraction.bytes().all(|c| c == b'0');
    whole.parse().ok().filter(|_| is_whole)
}
