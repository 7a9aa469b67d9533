//! Link buttons go in an attachment, because top-level `blocks` would hide the message's `text`.

use botpace_profile::{Button, Post};
use serde_json::{Value, json};

use crate::buttons::{ButtonLimits, WEB_SCHEMES, list_in, members_of};

const LIMITS: ButtonLimits =
    ButtonLimits { platform: "Slack", schemes: WEB_SCHEMES, longest_label: 75, longest_url: 3000 };
/// The elements of one actions block. Slack wraps them into rows by itself.
const MOST_BUTTONS: usize = 25;
const MOST_ATTACHMENTS: usize = 100;

pub(super) fn add(post: &mut Post, buttons: &[Button]) -> Result<(), String> {
    if buttons.is_empty() {
        return Ok(());
    }
    LIMITS.check(buttons)?;
    if buttons.len() > MOST_BUTTONS {
        return Err(format!("too many buttons: Slack takes {MOST_BUTTONS}"));
    }
    let fields = members_of(&mut post.fields)?;
    let mut attachments = list_in(fields, "attachments")?;
    if attachments.len() >= MOST_ATTACHMENTS {
        return Err(format!("buttons need an attachment, and Slack takes only {MOST_ATTACHMENTS}"));
    }
    let elements = buttons.iter().map(|Button { label, url }| {
        json!({ "type": "button", "text": { "type": "plain_text", "text": label }, "url": url })
    });
    let actions = json!({ "type": "actions", "elements": Value::from_iter(elements) });
    attachments.push(json!({ "blocks": [actions] }));
    fields.insert("attachments".to_owned(), attachments.into());
    Ok(())
}
