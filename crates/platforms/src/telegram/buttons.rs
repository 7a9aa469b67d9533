//! Link buttons, in a message's inline keyboard.

use botpace_profile::{Button, Post};
use serde_json::{Map, Value, json};

use super::markup::is_link;
use super::{Failure, bad_request};
use crate::buttons::{ButtonLimits, count_in, list_in, members_of};
use crate::members::excerpt;

/// Telegram publishes no length for a label or a URL.
const LIMITS: ButtonLimits = ButtonLimits {
    platform: "Telegram",
    schemes: &["https://", "http://", "tg://"],
    longest_label: usize::MAX,
    longest_url: usize::MAX,
};
/// Telegram does not publish this either. It is the figure that bots' authors report.
const MOST_BUTTONS: usize = 100;
const ROWS: &str = "inline_keyboard";

pub(super) fn add(post: &mut Post, buttons: &[Button]) -> Result<(), String> {
    if buttons.is_empty() {
        return Ok(());
    }
    LIMITS.check(buttons)?;
    if let Some(Button { label, url }) = buttons.iter().find(|button| !is_link(&button.url)) {
        let (label, url) = (excerpt(label), excerpt(url));
        return Err(format!(
            "Telegram would refuse `{url}`, the URL of the button `{label}`: it needs a host such \
             as example.com"
        ));
    }
    let fields = members_of(&mut post.fields)?;
    let mut markup = inline_markup(fields.get("reply_markup").unwrap_or(&Value::Null))
        .ok_or("buttons cannot be added to a `reply_markup` that is not an inline keyboard")?;
    let mut rows = list_in(&markup, ROWS)?;
    if count_in(&rows) + buttons.len() > MOST_BUTTONS {
        return Err(format!("too many buttons: Telegram takes {MOST_BUTTONS}"));
    }
    rows.extend(buttons.iter().map(|it| json!([{ "text": it.label, "url": it.url }])));
    markup.insert(ROWS.to_owned(), rows.into());
    fields.insert("reply_markup".to_owned(), markup.into());
    Ok(())
}

/// The members of a `reply_markup` that is an inline keyboard or is empty.
fn inline_markup(markup: &Value) -> Option<Map<String, Value>> {
    let members = match markup {
        Value::Null => Map::new(),
        Value::String(text) if text.is_empty() => Map::new(),
        Value::String(text) => serde_json::from_str(text).ok()?,
        other => other.as_object()?.clone(),
    };
    let is_inline = members.contains_key(ROWS) && !members.contains_key("keyboard");
    (is_inline || members.is_empty()).then_some(members)
}

/// Refuses an inline keyboard that has a bad URL, in Telegram's words.
pub(super) fn check_urls(markup: &Value) -> Result<(), Failure> {
    let rows = markup[ROWS].as_array().into_iter().flatten().filter_map(Value::as_array);
    let mut urls = rows.flatten().filter_map(|button| button["url"].as_str());
    // Telegram reads an empty URL as none.
    let Some(url) = urls.find(|url| !url.is_empty() && !is_link(url)) else { return Ok(()) };
    let is_known = |scheme: &str| {
        ["http", "https", "tg", "ton", "tonsite"].iter().any(|it| it.eq_ignore_ascii_case(scheme))
    };
    let cause = match url.split_once("://") {
        Some((scheme, _)) if !is_known(scheme) => "Unsupported URL protocol",
        Some((_, "")) => "URL host is empty",
        _ => "Wrong HTTP URL",
    };
    Err(bad_request(&format!("inline keyboard button URL '{url}' is invalid: {cause}")))
}
