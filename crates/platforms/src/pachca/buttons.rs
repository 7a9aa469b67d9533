//! Link buttons, in a message's `buttons`.

use botpace_profile::{Button, Post};
use serde_json::json;

use crate::buttons::{ButtonLimits, WEB_SCHEMES, count_in, in_rows, list_in};

const LIMITS: ButtonLimits = ButtonLimits {
    platform: "Pachca",
    schemes: WEB_SCHEMES,
    longest_label: 255,
    longest_url: 1024,
};
const MOST_BUTTONS: usize = 100;
const MOST_ROWS: usize = 32;
const WIDEST_ROW: usize = 8;

pub(super) fn add(post: &mut Post, buttons: &[Button]) -> Result<(), String> {
    if buttons.is_empty() {
        return Ok(());
    }
    // An incoming webhook has its text where the API has the whole message.
    let message = post.fields.get_mut("message").and_then(|message| message.as_object_mut());
    let message = message.ok_or("Pachca's webhooks take no buttons: send with a bot's token")?;
    LIMITS.check(buttons)?;
    let mut rows = list_in(message, "buttons")?;
    let write = |it: &Button| json!({ "text": it.label, "url": it.url });
    let added = in_rows(buttons, MOST_ROWS.saturating_sub(rows.len()), WIDEST_ROW, write)
        .filter(|_| count_in(&rows) + buttons.len() <= MOST_BUTTONS)
        .ok_or_else(|| {
            format!("too many buttons: Pachca takes {MOST_BUTTONS}, in at most {MOST_ROWS} rows")
        })?;
    rows.extend(added);
    message.insert("buttons".to_owned(), rows.into());
    Ok(())
}
