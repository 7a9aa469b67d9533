//! From the link to a post to the `copyMessage` that sends a copy of it.

use botpace_profile::Post;
use serde_json::Value;

use super::LONGEST_CAPTION;
use super::chats::SUPERGROUPS;
use super::media::as_caption;
use super::text_slot::TEXT;
use crate::members::excerpt;

const HOSTS: [&str; 3] = ["t.me", "telegram.me", "telegram.dog"];
const FORMS: &str =
    "https://t.me/name/42, https://t.me/c/1234567890/42, @name:42 or -1001234567890:42";
const LONGEST_NAME: usize = 32;

pub(super) fn call(text: &Post, source: &str) -> Result<Post, String> {
    let (chat, id) = read_source(source.trim())?;
    let mut fields = text.fields.clone();
    if fields[TEXT.text].as_str().is_none_or(|text| text.trim().is_empty()) {
        // Even an empty `caption` would replace the original's.
        TEXT.clear(&mut fields);
    }
    let shown = TEXT.source(&fields).map(|it| it.parse().unwrap_or_else(|_| it.parse_leniently()));
    let length = shown.map_or(0, |shown| shown.length());
    if length > LONGEST_CAPTION {
        return Err(format!(
            "the text has {length} characters, and the caption of a copy takes {LONGEST_CAPTION}"
        ));
    }
    let mut fields = as_caption(fields.as_object().into_iter().flatten());
    (fields["from_chat_id"], fields["message_id"]) = (chat, id.into());
    Ok(text.beside("copyMessage", fields))
}

/// The chat and the id of the message that a link or `CHAT:ID` names.
fn read_source(source: &str) -> Result<(Value, i32), String> {
    let address = source.split('#').next().unwrap_or_default();
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    // The path of such a link names the post that was commented on, which is not what was meant.
    let is_comment = query.split('&').any(|pair| pair.starts_with("comment="));
    let found = read_pair(source).or_else(|| read_link(address)).filter(|_| !is_comment);
    found.ok_or_else(|| {
        let fault = if is_comment { "links to a comment, not to a post" } else { "names no post" };
        format!("`{}` {fault}: write {FORMS}", excerpt(source))
    })
}

fn read_pair(source: &str) -> Option<(Value, i32)> {
    let (chat, id) = source.split_once(':')?;
    let chat = match chat.strip_prefix('@') {
        Some(name) => public_chat(name)?,
        None => chat.parse::<i64>().ok().filter(|id| *id != 0)?.into(),
    };
    Some((chat, message_id(id)?))
}

fn read_link(address: &str) -> Option<(Value, i32)> {
    let (scheme, rest) = address.split_once("://").unwrap_or(("https", address));
    matches!(&*scheme.to_ascii_lowercase(), "http" | "https").then_some(())?;
    let (host, path) = rest.split_once('/')?;
    let host = host.to_ascii_lowercase();
    HOSTS.contains(&host.strip_prefix("www.").unwrap_or(&host)).then_some(())?;
    let segments: Vec<_> = path.trim_end_matches('/').split('/').collect();
    let (chat, ids) = match &segments[..] {
        ["c", number, ids @ ..] => (SUPERGROUPS.checked_sub(positive(number)?)?.into(), ids),
        ["s", name, ids @ ..] | [name, ids @ ..] => (public_chat(name)?, ids),
        [] => return None,
    };
    // A message's id is unique in its chat, so its topic is not needed.
    match ids {
        [id] => Some((chat, message_id(id)?)),
        [topic, id] => positive(topic).and(Some((chat, message_id(id)?))),
        _ => None,
    }
}

fn public_chat(name: &str) -> Option<Value> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.len() <= LONGEST_NAME;
    is_name.then(|| format!("@{name}").into())
}

fn message_id(digits: &str) -> Option<i32> {
    positive(digits)?.try_into().ok()
}

fn positive(digits: &str) -> Option<i64> {
    digits.parse().ok().filter(|number| *number > 0 && !digits.starts_with('+'))
}
