//! How a text or a caption is checked, split and made plain. All of it rests on `markup`.

use botpace_profile::{Editing, Length, Post, Posting, TextFault, TextField, TextRules, Upload};
use serde_json::Value;

use super::editing::Edits;
use super::markup::{MOST_ENTITIES, RichText};
use super::text_slot::{CAPTION, TEXT, TextSlot};
use super::{DELIVERY_FIELDS, LONGEST_CAPTION, method_of};
use crate::members::{list_of, pick};

const CAPTION_LENGTH: Length = Length::characters(LONGEST_CAPTION);
/// How much of a text that goes as a file is shown as the file's caption.
const OPENING: Length = Length::characters(300);
/// Besides [`DELIVERY_FIELDS`], the fields of a medium's call that also hold for the message in
/// which its caption goes on.
const OF_FURTHER_MESSAGE: [&str; 4] =
    ["message_id", "receiver_user_id", "ephemeral_message_parameters", "reply_markup"];
/// The methods whose `text` is a message's. Those of a gift or of an answer to a button are not.
const WITH_TEXT: [&str; 4] =
    ["sendmessage", "editmessagetext", "editephemeralmessagetext", "sendmessagedraft"];
/// Parts of the errors that a text may get with its markup, and not without. The length is among
/// them, because botpace does not split what it cannot parse.
const MARKUP_ERRORS: [&str; 14] = [
    "can't parse entities",
    "can't parse messageentity",
    "unsupported parse_mode",
    ": entity ",
    "an entity with",
    "entities_too_long",
    "entity_",
    "custom emoji",
    "document_invalid",
    "user not found",
    "text must be non-empty",
    "text is too long",
    "message is too long",
    "caption is too long",
];

pub(super) struct Rules;

impl TextRules for Rules {
    fn takes_fields_anywhere(&self) -> bool {
        true
    }

    fn text_field<'p>(&self, posting: Posting<'p>, post: &Post) -> Option<TextField<'p>> {
        let caption =
            TextField { pointer: "/caption", longest: CAPTION_LENGTH, advised: CAPTION_LENGTH };
        if slot_of(post)? == TEXT { TextField::of_profile(posting) } else { Some(caption) }
    }

    fn is_caption(&self, post: &Post) -> bool {
        slot_of(post) == Some(CAPTION)
    }

    fn check(&self, posting: Posting<'_>, post: &Post) -> Result<(), TextFault> {
        let Some((slot, source)) =
            slot_of(post).and_then(|it| Some((it, it.source(&post.fields)?)))
        else {
            return Ok(());
        };
        let parsed = source.parse();
        let limit = if slot == TEXT { posting.longest() } else { CAPTION_LENGTH };
        let too_long = match &parsed {
            Ok(rich) => limit.objection(&rich.text),
            Err(_) => limit.objection(&source.parse_leniently().text),
        };
        let oversized = || "the text takes more than 32 KiB with its markup".to_owned();
        too_long
            .or(source.is_oversized().then(oversized))
            .map(TextFault::TooLong)
            .map_or(Ok(()), Err)?;
        parsed.map(drop).map_err(|refusal| TextFault::Markup(source.explain(&refusal)))
    }

    fn formatted(&self, post: &Post) -> Option<(String, Vec<Value>)> {
        let source = TEXT.source(&post.fields)?;
        // Broken markup is sent only as plain text.
        let rich = source
            .parse()
            .unwrap_or_else(|_| RichText::unformatted(source.parse_leniently().to_plain()));
        let entities = rich.entities_json();
        Some((rich.text, entities))
    }

    fn is_one_message(&self, posting: Posting<'_>, post: &Post) -> bool {
        let source = TEXT.source(&post.fields).filter(|source| !source.is_oversized());
        let rich = source.and_then(|source| source.parse().ok());
        rich.is_some_and(|rich| {
            rich.fits(posting.advised()) && rich.entities.len() <= MOST_ENTITIES
        })
    }

    fn split(&self, posting: Posting<'_>, post: &Post, most: usize) -> Option<Vec<Post>> {
        let further = further_method(post)?;
        let (mut first, mut rest) = (post.clone(), Vec::new());
        let limit = |slot| if slot == TEXT { posting.advised() } else { CAPTION_LENGTH };
        let is_split = change_texts(&mut first, |slot, fields| {
            let source = slot.source(fields)?;
            let rich =
                source.parse().ok().filter(|it| source.is_oversized() || !it.fits(limit(slot)))?;
            let parts = |most_entities| {
                let parts = rich.parts(limit(slot), posting.advised(), most_entities);
                parts.take(most.saturating_add(1)).collect::<Vec<_>>()
            };
            // Better to lose some formatting than to become a file.
            let formatted = Some(parts(MOST_ENTITIES)).filter(|parts| parts.len() <= most);
            let mut parts = formatted.unwrap_or_else(|| parts(usize::MAX)).into_iter();
            let own = parts.next()?;
            rest.extend(parts);
            Some(own)
        });
        if !is_split {
            return None;
        }
        let blank = further_call(&first, further);
        let rest = rest.iter().map(|part| {
            let mut call = blank.clone();
            TEXT.write(&mut call.fields, part);
            call
        });
        Some(with_first_and_last_fields(posting, [first].into_iter().chain(rest).collect()))
    }

    /// A text becomes a document whose caption is its opening. A medium keeps that opening as its
    /// own caption, and the document follows.
    fn as_file(&self, posting: Posting<'_>, post: &Post) -> Option<Vec<Post>> {
        let (mut first, mut texts, mut opening) = (post.clone(), Vec::new(), RichText::default());
        change_texts(&mut first, |slot, fields| {
            let source = slot.source(fields)?;
            let rich = source.parse().ok().filter(|rich| !rich.fits(CAPTION_LENGTH))?;
            texts.push(source.to_plain());
            opening = rich.parts(OPENING, OPENING, MOST_ENTITIES).next()?;
            Some(opening.clone())
        });
        let mut document = further_call(&first, "sendDocument");
        document.uploads.push(Upload::of_text("document", texts.join("\n\n")));
        if slot_of(post) == Some(TEXT) {
            CAPTION.write(&mut document.fields, &opening);
            return Some(vec![document]);
        }
        Some(with_first_and_last_fields(posting, vec![first, document]))
    }

    fn closed(&self, _: Posting<'_>, post: &Post) -> Option<Post> {
        with_texts(post, |slot, fields| {
            let source = slot.source(fields).filter(|source| source.parse().is_err())?;
            // A text that is only a marker so far must not become an empty one.
            let closed = Some(source.parse_leniently()).filter(|rich| !rich.is_blank());
            Some(closed.unwrap_or_else(|| RichText::unformatted(source.to_plain())))
        })
    }

    fn blames_markup(&self, rejection: &str) -> bool {
        let rejection = rejection.to_lowercase();
        MARKUP_ERRORS.iter().any(|error| rejection.contains(error))
    }

    fn without_markup(&self, post: &Post) -> Option<Post> {
        with_texts(post, |slot, fields| {
            let source = slot.source(fields).filter(|source| source.has_markup())?;
            // Telegram may have seen nothing in it because it was all markers, as `**` is.
            let plain = Some(RichText::unformatted(source.to_plain())).filter(|it| !it.is_blank());
            plain.or_else(|| Some(RichText::unformatted(fields[slot.text].as_str()?.to_owned())))
        })
    }

    fn editing(&self) -> Option<&dyn Editing> {
        Some(&Edits)
    }
}

/// Where a call has its own text. An album has none: its items have.
fn slot_of(post: &Post) -> Option<TextSlot> {
    let method = method_of(post);
    let has_text = method.is_empty() || WITH_TEXT.contains(&method.as_str());
    [TEXT, CAPTION]
        .into_iter()
        .skip(usize::from(!has_text))
        .find(|slot| post.fields[slot.text].is_string())
}

/// The method of the calls that take the rest of a text. `None` where no message can follow.
fn further_method(post: &Post) -> Option<&'static str> {
    post.fields.get("chat_id")?;
    match method_of(post).as_str() {
        "editmessagetext" | "editmessagecaption" => Some("editMessageText"),
        "sendmessagedraft" => None,
        method => (method.starts_with("send") || method == "copymessage").then_some("sendMessage"),
    }
}

/// A call with no text yet, to the same place as `first`.
fn further_call(first: &Post, method: &str) -> Post {
    let mut fields = match slot_of(first) {
        Some(TEXT) => first.fields.clone(),
        _ => {
            Value::from(pick(&first.fields, &[&DELIVERY_FIELDS[..], &OF_FURTHER_MESSAGE].concat()))
        }
    };
    TEXT.clear(&mut fields);
    // A copy's `message_id` names its source.
    let of_edits = if method.starts_with("edit") { "" } else { "message_id" };
    crate::members::remove(&mut fields, &["method", of_edits]);
    first.beside(method, fields)
}

fn with_first_and_last_fields(posting: Posting<'_>, mut parts: Vec<Post>) -> Vec<Post> {
    let count = parts.len();
    for (index, part) in parts.iter_mut().enumerate() {
        posting.trim_to_part(part, index == 0, index + 1 == count);
    }
    parts
}

/// The call with the texts that `change` gives. `None` if it gives none.
fn with_texts(
    post: &Post,
    change: impl FnMut(TextSlot, &Value) -> Option<RichText>,
) -> Option<Post> {
    let mut post = post.clone();
    change_texts(&mut post, change).then_some(post)
}

/// Offers `change` the call's text or caption, or the caption of each item of its album. Tells
/// whether it has replaced any.
fn change_texts(
    post: &mut Post,
    mut change: impl FnMut(TextSlot, &Value) -> Option<RichText>,
) -> bool {
    let mut replace = |slot: TextSlot, fields: &mut Value| {
        change(slot, fields).map(|rich| slot.write(fields, &rich)).is_some()
    };
    if let Some(slot) = slot_of(post) {
        return replace(slot, &mut post.fields);
    }
    let mut items = list_of(&post.fields["media"]);
    let replaced =
        items.iter_mut().map(|item| replace(CAPTION, item)).filter(|is_new| *is_new).count();
    if replaced > 0 {
        post.fields["media"] = items.into();
    }
    replaced > 0
}
