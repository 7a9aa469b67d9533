//! How the imitation takes a text or a caption: it refuses what Telegram refuses, in its words.

use serde_json::Value;

use super::markup::MOST_ENTITIES;
use super::text_slot::{TEXT, TextSlot};
use super::{Failure, LONGEST_CAPTION, bad_request};

const LONGEST_TEXT: usize = 4096;
/// Telegram's maintainers give about this figure for the size of a message's entities.
const LARGEST_URLS: usize = 9_500;

/// Puts the text among a call's `fields` into a message, as a reader would see it.
pub(super) fn write(slot: TextSlot, fields: &Value, message: &mut Value) -> Result<(), Failure> {
    let is_text = slot == TEXT;
    if is_text && fields[slot.text].as_str().is_none_or(str::is_empty) {
        return Err(bad_request("message text is empty"));
    }
    let Some(source) = slot.source(fields) else { return Ok(()) };
    if source.is_oversized() {
        return Err(bad_request("text is too long"));
    }
    let mut rich = source.parse().map_err(|refusal| bad_request(&refusal.description()))?;
    let cause = match rich.length() {
        _ if is_text && rich.is_blank() => "text must be non-empty",
        length if is_text && length > LONGEST_TEXT => "message is too long",
        length if !is_text && length > LONGEST_CAPTION => "message caption is too long",
        _ if rich.url_bytes() > LARGEST_URLS => "ENTITIES_TOO_LONG",
        _ => {
            rich.entities.truncate(MOST_ENTITIES);
            if rich.is_blank() {
                slot.clear(message);
            } else {
                slot.write(message, &rich);
            }
            return Ok(());
        }
    };
    Err(bad_request(cause))
}
