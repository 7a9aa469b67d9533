//! Photos, videos and files: with a caption, in albums, and by `file_id` once they are uploaded.

use botpace_profile::{Medium, MediumSource, Post, Upload};
use serde_json::{Map, Value};

use super::text_slot::TEXT;
use super::{DELIVERY_FIELDS, LARGEST_ALBUM, LONGEST_CAPTION};

/// Each kind of medium and its family. Only kinds of one family can share an album.
const KINDS: [(&str, Option<&str>); 6] = [
    ("photo", Some("visual")),
    ("video", Some("visual")),
    ("document", Some("document")),
    ("audio", Some("audio")),
    ("animation", None),
    ("voice", None),
];
/// Besides [`DELIVERY_FIELDS`], those that belong to a whole album and not to each of its items.
const OF_ALBUM: [&str; 4] =
    ["message_effect_id", "reply_parameters", "reply_to_message_id", "allow_sending_without_reply"];
const TEXTS_OF_ITEM: [&str; 4] = ["caption", "parse_mode", "title", "performer"];
/// A form has these as text, and an item wants them as JSON.
const VALUES_OF_ITEM: [&str; 8] = [
    "caption_entities",
    "show_caption_above_media",
    "has_spoiler",
    "supports_streaming",
    "disable_content_type_detection",
    "width",
    "height",
    "duration",
];

pub(super) fn illustrate(text: &Post, media: &[Medium]) -> Option<Vec<Post>> {
    let all = text.fields.as_object()?;
    let length = TEXT
        .source(&text.fields)
        .map(|it| it.parse().unwrap_or_else(|_| it.parse_leniently()))?
        .length();
    // An album has no keyboard, so that goes under the text, after the album.
    let has_keyboard = all.contains_key("reply_markup");
    let is_apart = length > LONGEST_CAPTION || length > 0 && has_keyboard && media.len() > 1;
    // The index of the medium that carries the caption and the keyboard.
    let carrier = if length == 0 { media.len().checked_sub(1)? } else { 0 };
    let calls = media.iter().enumerate().map(|(index, Medium { kind, source })| {
        KINDS.iter().find(|(known, _)| known == kind)?;
        let is_carrier = index == carrier && !is_apart;
        let fields = all.iter().filter(|(name, _)| match name.as_str() {
            "text" | "parse_mode" | "entities" => is_carrier && length > 0,
            "reply_markup" => is_carrier,
            _ => true,
        });
        let mut call = text.beside(&method_for(kind), as_caption(fields));
        match source {
            MediumSource::Known(reference) => call.fields[kind] = reference.as_str().into(),
            MediumSource::Stored(name, file) => call.uploads.push(Upload::new(kind, name, *file)),
            _ => return None,
        }
        Some(call)
    });
    calls.chain(is_apart.then(|| Some(text.clone()))).collect()
}

pub(super) fn recaption(edit: &Post) -> Post {
    edit.beside("editMessageCaption", as_caption(edit.fields.as_object().into_iter().flatten()))
}

pub(super) fn album(posts: &[Post]) -> Option<(Post, usize)> {
    let items = posts.iter().take(LARGEST_ALBUM).enumerate().map_while(Item::of);
    let mut items = items.peekable();
    let common = items.peek()?.common.clone();
    let items: Vec<_> = items.take_while(|item| item.common == common).collect();
    let (mut album, taken) = (common.album, items.len());
    let (media, uploads): (Vec<_>, Vec<_>) =
        items.into_iter().map(|it| (it.own, it.upload)).unzip();
    album.fields["media"] = media.into();
    album.uploads = uploads.into_iter().flatten().collect();
    (taken > 1).then_some((album, taken))
}

pub(super) fn file_id(post: &Post, upload: &Upload, response: &Value) -> Option<String> {
    let reference = attachment(upload);
    let message = match post.fields["media"].as_array() {
        Some(items) => {
            &response["result"][items.iter().position(|it| it["media"] == *reference)?]
        }
        None => &response["result"],
    };
    // A photo comes in several sizes, the largest last.
    let file = &message[&upload.kind];
    let file = file.as_array().and_then(|sizes| sizes.last()).unwrap_or(file);
    file["file_id"].as_str().map(str::to_owned)
}

/// A call, as an item of an album.
struct Item {
    common: Common,
    own: Map<String, Value>,
    upload: Option<Upload>,
}

/// What the items of one album must agree on.
#[derive(Clone, PartialEq)]
struct Common {
    album: Post,
    family: &'static str,
    is_caption_above: bool,
}

impl Item {
    /// `None` if the call has anything that an album cannot express.
    fn of((index, post): (usize, &Post)) -> Option<Self> {
        let is_sent_by = |kind| post.last_segment().eq_ignore_ascii_case(&method_for(kind));
        let (kind, family) = KINDS.into_iter().find(|(kind, _)| is_sent_by(kind))?;
        let (mut shared, mut own) = (Map::new(), Map::new());
        for (name, value) in post.fields.as_object()?.iter().filter(|(_, it)| !it.is_null()) {
            match name.as_str() {
                key if DELIVERY_FIELDS.contains(&key) || OF_ALBUM.contains(&key) => {
                    shared.insert(name.clone(), value.clone())
                }
                key if TEXTS_OF_ITEM.contains(&key) => own.insert(name.clone(), value.clone()),
                key if VALUES_OF_ITEM.contains(&key) => own.insert(name.clone(), as_json(value)?),
                key if key == kind => own.insert("media".to_owned(), value.clone()),
                _ => return None,
            };
        }
        let is_own = |upload: &Upload| match own.get("media") {
            Some(reference) => *reference == attachment(upload),
            None => upload.field == kind,
        };
        let upload = match &post.uploads[..] {
            [] if own.contains_key("media") => None,
            [upload] if is_own(upload) => {
                let mut upload = Upload::new(kind, &upload.name, upload.file);
                upload.field = format!("file{index}");
                own.insert("media".to_owned(), attachment(&upload).into());
                Some(upload)
            }
            _ => return None,
        };
        own.insert("type".to_owned(), kind.into());
        let common = Common {
            album: post.beside("sendMediaGroup", shared.into()),
            family: family?,
            is_caption_above: own.get("show_caption_above_media").is_some_and(|it| it == true),
        };
        Some(Self { common, own, upload })
    }
}

/// How a field refers to an uploaded part.
fn attachment(upload: &Upload) -> String {
    format!("attach://{}", upload.field)
}

fn as_json(value: &Value) -> Option<Value> {
    let Some(text) = value.as_str() else { return Some(value.clone()) };
    text.parse().or_else(|_| text.to_lowercase().parse()).ok()
}

/// The fields of a text, under the names that a medium has for them.
pub(super) fn as_caption<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Value {
    let renamed = fields.filter_map(|(name, value)| {
        let name = match name.as_str() {
            "text" => "caption",
            "entities" => "caption_entities",
            "link_preview_options" | "disable_web_page_preview" => return None,
            other => other,
        };
        Some((name.to_owned(), value.clone()))
    });
    Value::Object(renamed.collect())
}

fn method_for(kind: &str) -> String {
    let (first, rest) = kind.split_at_checked(1).unwrap_or_default();
    format!("send{}{rest}", first.to_uppercase())
}
