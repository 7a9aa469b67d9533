//! What a job would do, as users see it.

use botpace_profile::{Button, Post, PostAction};
use botpace_tower::Sender;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::message_check::ANY_TOKEN;
use crate::records::Item;
use crate::template::RowRef;
use crate::writer::{Addressee, Writer};
use crate::{ButtonOrder, MediumOrder};

/// How much of a post's text its slot shows.
const TEXT_IN_SLOT: usize = 60;

/// What a job would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Survey {
    /// How many rows it would send.
    pub recipients: u64,
    /// How many it would drop as repeats.
    pub duplicates: u64,
    /// How many more it would leave out, because they have blocked the bot, are gone or opted out.
    #[serde(default)]
    pub left_out: u64,
    /// How many more there are for which `where` does not hold.
    #[serde(default)]
    pub not_picked: u64,
    /// The column that the ids are taken from, if the list has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_column: Option<String>,
    /// About how many calls that takes.
    pub calls: u64,
    /// How long from its start to its last call, if the bot does nothing else.
    pub estimated_seconds: f64,
    /// What a paid job would cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_stars: Option<f64>,
    /// What a paid job needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reminder: Option<String>,
    /// What the sender may not expect, and does not stop the job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// When it would start.
    pub starts_at: String,
    /// Its zone, or the template that gives each row one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// The hours within which it would send.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hours: Option<String>,
    /// Its cron schedule, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// The next few times of its cron schedule, before any random offset.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<String>,
    /// The first five messages.
    pub preview: Vec<Preview>,
    /// When each of the first thousand rows would be due, if they are not all due at once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<Slot>,
    /// The files that it would upload.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

/// One recipient's message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Preview {
    /// The recipient.
    pub chat_id: String,
    /// The text, filled in and escaped.
    pub text: String,
    /// The calls that carry it, with its media and buttons.
    #[serde(default)]
    pub calls: Vec<CallPreview>,
    /// The text as a reader sees it, where botpace can parse the platform's markup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown_text: Option<String>,
    /// The formatting of `shown_text`. Each has a `type`, and an `offset` and a `length` in UTF-16.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub entities: Vec<Value>,
    /// Its media, filled in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<MediumOrder>,
    /// Its buttons, filled in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buttons: Vec<ButtonOrder>,
    /// The post that it is a copy of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
}

/// When one post is due.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Slot {
    /// The recipient.
    pub chat_id: String,
    /// The time, in RFC 3339.
    pub at: String,
    /// Its number within its job, by which it can be moved or dropped.
    #[serde(default)]
    pub number: i64,
    /// Its own zone, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// The start of its text, if each row is a post.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// One call of a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct CallPreview {
    /// Its HTTP method.
    pub method: String,
    /// Its path, with `TOKEN` for the token.
    pub path: String,
    /// Its fields.
    #[schema(value_type = Object)]
    pub fields: Value,
    /// The name of each file that it uploads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

impl Preview {
    /// One row's message, without its calls.
    pub(crate) fn of(writer: &Writer, sender: &Sender, row: RowRef<'_>) -> Result<Self, String> {
        let send = writer.write(sender, PostAction::Send, Addressee { token: ANY_TOKEN, row })?;
        let (shown_text, entities) = sender.fitter().rules().formatted(&send).unzip();
        let media = writer
            .sources(row)?
            .into_iter()
            .map(|(kind, source)| MediumOrder { kind: kind.to_owned(), source });
        let buttons = writer
            .buttons(row)?
            .into_iter()
            .map(|Button { label, url }| ButtonOrder { label, url });
        Ok(Self {
            chat_id: row.chat.to_owned(),
            text: writer.text.fill(row)?,
            calls: Vec::new(),
            shown_text,
            entities: entities.unwrap_or_default(),
            media: media.collect(),
            buttons: buttons.collect(),
            copy: writer.original(row)?,
        })
    }
}

impl From<Post> for CallPreview {
    fn from(Post { method, target, fields, uploads, .. }: Post) -> Self {
        let files = uploads.into_iter().map(|upload| upload.name).collect();
        Self { method, path: target.replace(ANY_TOKEN, "TOKEN"), fields, files }
    }
}

impl Slot {
    pub(crate) fn of(item: Item, text: Option<String>) -> Self {
        let text = text.map(|text| text.trim().chars().take(TEXT_IN_SLOT).collect());
        let (number, at, zone) = (item.number, item.due.text(), item.detail.zone);
        Self { chat_id: item.chat, at, number, zone, text }
    }
}
