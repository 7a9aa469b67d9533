//! Link buttons, in action rows among a message's `components`.

use botpace_profile::{Button, Post};
use serde_json::{Value, json};

use crate::buttons::{ButtonLimits, WEB_SCHEMES, in_rows, list_in, members_of};
use crate::members::path_and_query;

const LIMITS: ButtonLimits =
    ButtonLimits { platform: "Discord", schemes: WEB_SCHEMES, longest_label: 80, longest_url: 512 };
const MOST_ROWS: usize = 5;
const WIDEST_ROW: usize = 5;
/// A message with this flag has a limit on all its components, and none on its rows.
const IS_COMPONENTS_V2: u64 = 1 << 15;
const MOST_COMPONENTS: usize = 40;
const ACTION_ROW: u8 = 1;
const BUTTON: u8 = 2;
const LINK_STYLE: u8 = 5;

pub(super) fn add(post: &mut Post, buttons: &[Button]) -> Result<(), String> {
    if buttons.is_empty() {
        return Ok(());
    }
    LIMITS.check(buttons)?;
    let is_v2 = post.fields["flags"].as_u64().is_some_and(|flags| flags & IS_COMPONENTS_V2 != 0);
    let fields = members_of(&mut post.fields)?;
    let mut components = list_in(fields, "components")?;
    let free_rows = if is_v2 {
        MOST_COMPONENTS.saturating_sub(count(&components) + buttons.len())
    } else {
        MOST_ROWS.saturating_sub(components.len())
    };
    let rows = in_rows(buttons, free_rows, WIDEST_ROW, link).ok_or_else(|| {
        if is_v2 {
            format!("too many buttons: Discord takes {MOST_COMPONENTS} components, rows included")
        } else {
            format!("too many buttons: Discord takes {MOST_ROWS} rows of {WIDEST_ROW}")
        }
    })?;
    components.extend(rows.into_iter().map(|row| json!({ "type": ACTION_ROW, "components": row })));
    fields.insert("components".to_owned(), components.into());
    // A webhook that no application owns drops components unless it is told to keep them.
    let (path, query) = path_and_query(&post.target);
    if path.contains("/webhooks/") && !query.contains("with_components=") {
        let separator = if query.is_empty() { '?' } else { '&' };
        post.target = format!("{path}{query}{separator}with_components=true");
    }
    Ok(())
}

fn link(Button { label, url }: &Button) -> Value {
    json!({ "type": BUTTON, "style": LINK_STYLE, "label": label, "url": url })
}

/// How many components these are, with all that they hold.
fn count(components: &[Value]) -> usize {
    let with_children = |it: &Value| {
        let children = it["components"].as_array().map_or(0, |children| count(children));
        1 + children + usize::from(it["accessory"].is_object())
    };
    components.iter().map(with_children).sum()
}
