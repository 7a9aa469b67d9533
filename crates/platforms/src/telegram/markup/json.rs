//! Entities as the Bot API writes them, with their offsets in UTF-16 units.

use serde_json::{Value, json};

use super::entity::{Entity, Kind, RichText};
use super::links;

const PLAIN_KINDS: [(&str, Kind); 8] = [
    ("bold", Kind::Bold),
    ("italic", Kind::Italic),
    ("underline", Kind::Underline),
    ("strikethrough", Kind::Strikethrough),
    ("spoiler", Kind::Spoiler),
    ("code", Kind::Code),
    ("blockquote", Kind::Quote),
    ("expandable_blockquote", Kind::ExpandableQuote),
];
/// Telegram finds these in the text by itself, and ignores those that a bot gives.
const DETECTED: [&str; 8] = [
    "mention",
    "hashtag",
    "cashtag",
    "bot_command",
    "url",
    "email",
    "phone_number",
    "bank_card_number",
];

impl RichText {
    /// Also returns what Telegram says of each entity that it would refuse.
    pub(super) fn from_json(text: &str, entities: &[Value]) -> (Self, Vec<String>) {
        // The byte offset of each UTF-16 unit. The second unit of a surrogate pair has none.
        let units = text
            .char_indices()
            .flat_map(|(at, c)| [Some(at), None].into_iter().take(c.len_utf16()));
        let offsets: Vec<_> = if entities.is_empty() {
            Vec::new()
        } else {
            units.chain([Some(text.len())]).collect()
        };
        let (mut rich, mut faults) =
            (Self { text: text.to_owned(), entities: Vec::new() }, Vec::new());
        for entity in entities {
            match read_entity(entity, &offsets) {
                Ok(entity) => {
                    if let Some(Entity { kind: Kind::UnusableLink(url), .. }) = &entity {
                        faults.push(format!("entity URL '{url}' is invalid: Wrong HTTP URL"));
                    }
                    rich.entities.extend(entity);
                }
                Err(fault) => faults.push(fault),
            }
        }
        (rich, faults)
    }

    pub(in crate::telegram) fn entities_json(&self) -> Vec<Value> {
        let units = |text: &str| text.encode_utf16().count();
        // Entities are sorted by their start, so the text before them is counted only once.
        let (mut counted, mut offset) = (0, 0);
        let each = self.entities.iter().map(|Entity { range, kind }| {
            offset += units(&self.text[counted..range.start]);
            counted = range.start;
            let mut entity = write_kind(kind);
            entity["offset"] = offset.into();
            entity["length"] = units(&self.text[range.clone()]).into();
            entity
        });
        each.collect()
    }
}

fn read_entity(entity: &Value, offsets: &[Option<usize>]) -> Result<Option<Entity>, String> {
    let position = |name| {
        let given = number(&entity[name]).ok_or_else(|| missing(name))?;
        usize::try_from(given)
            .map_err(|_| format!("receive an entity with incorrect {name} {given}"))
    };
    let (start, length) = (position("offset")?, position("length")?);
    let Some(kind) = read_kind(entity)?.filter(|_| length > 0) else { return Ok(None) };
    let end = start.saturating_add(length);
    let before_pair = |unit: usize| offsets.get(unit + 1).copied().flatten().unwrap_or_default();
    match (offsets.get(start), offsets.get(end)) {
        (Some(&Some(start)), Some(&Some(end))) => Ok(Some(Entity { range: start..end, kind })),
        (None, _) => {
            Err(format!("entity begins after the end of the text at UTF-16 offset {start}"))
        }
        (Some(None), _) => Err(format!(
            "entity begins in a middle of a UTF-16 symbol at byte offset {}",
            before_pair(start)
        )),
        (_, None) => Err(format!(
            "entity beginning at UTF-16 offset {start} ends after the end of the text at UTF-16 offset {end}"
        )),
        (_, Some(None)) => Err(format!(
            "entity beginning at UTF-16 offset {start} ends in a middle of a UTF-16 symbol at byte offset {}",
            before_pair(end)
        )),
    }
}

/// `None` for a kind that Telegram ignores.
fn read_kind(entity: &Value) -> Result<Option<Kind>, String> {
    let text = |name| entity[name].as_str().ok_or_else(|| missing(name));
    let whole = |value, name| number(value).ok_or_else(|| missing(name));
    Ok(Some(match text("type")? {
        "pre" => Kind::Pre(text("language").unwrap_or_default().to_owned()),
        "text_link" => links::written_link(text("url")?).ok_or_else(|| missing("url"))?,
        "text_mention" => Kind::Mention(whole(&entity["user"]["id"], "user")?),
        "custom_emoji" => Kind::CustomEmoji(whole(&entity["custom_emoji_id"], "custom_emoji_id")?),
        "date_time" => {
            let time = whole(&entity["unix_time"], "unix_time")?
                .try_into()
                .map_err(|_| missing("unix_time"))?;
            let format = text("date_time_format").unwrap_or_default();
            if !links::is_time_format(format) {
                return Err(
                    "can't parse MessageEntity: Invalid date-time format specified".to_owned()
                );
            }
            Kind::DateTime(time, format.to_owned())
        }
        name if DETECTED.contains(&name) => return Ok(None),
        name => {
            let known = PLAIN_KINDS.into_iter().find(|(known, _)| *known == name);
            known.ok_or("can't parse MessageEntity: Unsupported type specified")?.1
        }
    }))
}

fn write_kind(kind: &Kind) -> Value {
    match kind {
        Kind::Pre(language) if language.is_empty() => json!({ "type": "pre" }),
        Kind::Pre(language) => json!({ "type": "pre", "language": language }),
        Kind::Link(url) => json!({ "type": "text_link", "url": url }),
        Kind::Mention(id) => {
            json!({ "type": "text_mention", "user": { "id": id, "is_bot": false, "first_name": "User" } })
        }
        Kind::CustomEmoji(id) => {
            json!({ "type": "custom_emoji", "custom_emoji_id": id.to_string() })
        }
        Kind::DateTime(time, format) => {
            json!({ "type": "date_time", "unix_time": time, "date_time_format": format })
        }
        _ => json!({ "type": PLAIN_KINDS.iter().find(|(_, it)| it == kind).map(|(name, _)| name) }),
    }
}

/// Telegram takes a number in quotes too.
fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn missing(field: &str) -> String {
    format!("can't parse MessageEntity: Can't find field \"{field}\"")
}
