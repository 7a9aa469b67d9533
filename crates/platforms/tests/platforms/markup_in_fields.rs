use botpace_platforms::{DISCORD, Platform, SLACK, TELEGRAM};
use serde_json::{Value, json};

/// Each string among the fields is `yes` if the platform reads markup in it.
fn check(platform: Platform, fields: &Value) {
    fields.as_array().into_iter().flatten().for_each(|item| check(platform, item));
    let Some(holder) = fields.as_object() else { return };
    for (key, value) in holder {
        if value.is_string() {
            let holds = platform.dialect().unwrap().holds_markup(holder, key);
            assert_eq!(holds, value == "yes", "{key} of {fields}");
        }
        check(platform, value);
    }
}

#[test]
fn slack_reads_markup_in_mrkdwn_objects_and_attachments() {
    let fields = json!({
        "blocks": [
            { "type": "section", "text": { "type": "mrkdwn", "text": "yes" } },
            { "type": "button", "value": "no", "text": { "type": "plain_text", "text": "no" } },
            { "options": [{ "value": "no", "text": { "type": "plain_text", "text": "no" } }] },
        ],
        "attachments": [{
            "text": "yes", "pretext": "yes", "title_link": "no",
            "fields": [{ "title": "no", "value": "yes" }],
        }],
    });
    check(SLACK, &fields);
}

#[test]
fn discord_reads_markup_in_embeds_and_text_displays() {
    let fields = json!({
        "embeds": [{
            "type": "rich", "title": "yes", "description": "yes", "url": "no",
            "author": { "name": "no" }, "footer": { "text": "no" },
            "fields": [{ "name": "yes", "value": "yes" }],
        }],
        "components": [
            { "type": 10, "content": "yes" },
            { "type": 11, "description": "no" },
            { "type": 3, "options": [{ "label": "no", "value": "no", "description": "no" }] },
        ],
        "attachments": [{ "id": 0, "description": "no" }],
    });
    check(DISCORD, &fields);
}

#[test]
fn telegram_reads_none_in_a_keyboard() {
    check(TELEGRAM, &json!({ "inline_keyboard": [[{ "text": "no", "url": "no" }]] }));
}
