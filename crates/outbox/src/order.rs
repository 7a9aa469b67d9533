//! A job as a user asks for it.

use std::time::Duration;

use botpace_core::Lane;
use botpace_profile::Span;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::list::ListOptions;
use crate::template::Template;
use crate::time::DateOrder;

/// A job to be made. Its list and its files come beside it.
///
/// It holds a token, so it has no `Debug`.
// A repeat is known by the hash of its JSON. So a field that an earlier release did not have is
// left out while it has its default.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Order {
    /// What to call the job.
    pub name: Option<String>,
    /// The platform. The default is the bot's, or else `telegram`.
    pub platform: Option<String>,
    /// The bot's token.
    pub token: Option<String>,
    /// In place of a token, the name of a bot in the gateway's config.
    pub bot: Option<String>,
    /// The message. `{{ name }}` stands for a column of the list.
    pub text: String,
    /// The message's markup, which the list's values are escaped for, or `none`.
    pub parse_mode: Option<String>,
    /// More fields for each call, such as `reply_markup`. Each string in them is a template.
    #[schema(value_type = Object)]
    pub fields: Map<String, Value>,
    /// Photos, videos and files to send with the text.
    pub media: Vec<MediumOrder>,
    /// Link buttons under the message, each in a row of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buttons: Vec<ButtonOrder>,
    /// Send a copy of this post, named by its link or as `CHAT:ID`. A text replaces its caption.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
    /// In place of a list: the private chats that are in the bot's audience when the job starts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub audience: bool,
    /// Send only to the rows for which this holds, such as `language == "uk"`.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// In place of a list: ids, or objects with a `chat_id` and other columns.
    #[schema(value_type = Vec<Value>)]
    pub recipients: Vec<Value>,
    /// The list's column of ids, by name or number.
    pub id_column: Option<String>,
    /// The list's encoding, such as `windows-1251`. The default is UTF-8.
    pub encoding: Option<String>,
    /// Each row is a post of its own, so a chat may come many times. `step` implies it, and so
    /// does a column in `at`.
    pub posts: bool,
    /// Send only the first row's message, now, to this chat.
    pub test_chat: Option<String>,
    /// When to start, such as `2027-01-15 09:00`, `09:00` or RFC 3339. A column, such as
    /// `{{ when }}`, gives each row its own time.
    pub at: Option<String>,
    /// Whether the day or the month comes first in a date such as `03/04/2027`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// Send only within these hours of each day, such as `09:00-21:00`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours: Option<String>,
    /// Start a run at each time of this cron pattern.
    pub cron: Option<String>,
    /// The zone of `at`, `cron` and `hours`, such as `Europe/Berlin`, or a column. The default is
    /// UTC.
    pub zone: Option<String>,
    /// Start each run at a random time within this window, such as `5m`.
    pub random_offset: Option<String>,
    /// Give up if the job cannot start within this long of its set time. The default is `1h`.
    pub lateness: Option<String>,
    /// Give up on a recipient this long after it was due. The default is `7d`.
    pub lifetime: Option<String>,
    /// Spread the rows evenly over this long.
    pub spread: Option<String>,
    /// Keep each chat's posts this far apart.
    pub step: Option<String>,
    /// Allow a chat's posts less than a minute apart.
    pub allow_short_step: bool,
    /// Send again when the outcome is unknown, accepting a possible duplicate.
    pub at_least_once: bool,
    /// Send each medium by itself.
    pub no_albums: bool,
    /// Join a chat's backlog of short texts.
    pub digests: bool,
    /// Send a text that is too long as several messages, and rejected markup as plain text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fit: bool,
    /// Pay for a higher rate, up to this many Stars.
    pub paid_stars: Option<f64>,
    /// The job's priority among the bot's calls.
    pub lane: LaneName,
}

/// A photo, a video or a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MediumOrder {
    /// `photo`, `video`, `document`, `audio`, `animation` or `voice`.
    pub kind: String,
    /// The name of a file that comes with the job, a URL or a `file_id`. It is a template too.
    pub source: String,
}

/// A button that opens a link. A row for which either part comes out empty has no such button.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ButtonOrder {
    /// What it says. It is a template.
    pub label: String,
    /// What it opens. It is a template, whose values are percent-encoded unless one begins it.
    pub url: String,
}

/// A job's priority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LaneName {
    /// Behind the bot's other calls.
    #[default]
    Bulk,
    /// Among them.
    Normal,
    /// Before them.
    Reply,
}

/// A change to what a job says, when it goes, or whom a schedule goes to.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Correction {
    /// The new text.
    pub text: Option<String>,
    /// The new markup, or `none`.
    pub parse_mode: Option<String>,
    /// The new fields, in place of all the old ones.
    #[schema(value_type = Option<Object>)]
    pub fields: Option<Map<String, Value>>,
    /// The new media, in place of all the old ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media: Option<Vec<MediumOrder>>,
    /// The new buttons, in place of all the old ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buttons: Option<Vec<ButtonOrder>>,
    /// The new post to copy, or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
    /// The new start, or `now`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// A schedule's new pattern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// The new zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// The new hours, or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours: Option<String>,
    /// Whether the day or the month comes first in a date such as `03/04/2027`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// A schedule's new recipients, in place of a list that comes as a file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Value>)]
    pub recipients: Vec<Value>,
    /// Picks rows of the new list, or of an audience that has not been read yet. `true` picks all.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Leave a schedule's unfinished runs as they are.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_next_run: bool,
    /// The new list's column of ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id_column: Option<String>,
    /// The new list's encoding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

impl Correction {
    pub(crate) fn changes_message(&self) -> bool {
        let Self { text, parse_mode, fields, media, buttons, copy, .. } = self;
        [text, parse_mode, copy].iter().any(|it| it.is_some())
            || fields.is_some()
            || media.is_some()
            || buttons.is_some()
    }

    pub(crate) fn changes_time(&self) -> bool {
        let Self { at, cron, zone, hours, date_order, .. } = self;
        [at, cron, zone, hours].iter().any(|it| it.is_some()) || date_order.is_some()
    }
}

impl Order {
    pub(crate) fn list_options(&self) -> ListOptions {
        ListOptions { id_column: self.id_column.clone(), encoding: self.encoding.clone() }
    }

    pub(crate) fn has_posts(&self) -> bool {
        let has_time_column = self.at.as_deref().is_some_and(Template::is_one);
        self.posts || self.step.is_some() || has_time_column && !self.audience
    }
}

/// The text, unless it is empty or is the word that turns its setting off.
pub(crate) fn unless<'t>(off: &str, text: &'t str) -> Option<&'t str> {
    Some(text.trim()).filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case(off))
}

pub(crate) fn span(name: &str, text: Option<&String>) -> Result<Option<Duration>> {
    let parsed = text.map(|text| text.trim().parse().map(|Span(span)| span));
    parsed.transpose().map_err(|why| Error::Invalid(format!("{name}: {why}")))
}

impl From<LaneName> for Lane {
    fn from(name: LaneName) -> Self {
        match name {
            LaneName::Bulk => Self::Bulk,
            LaneName::Normal => Self::Normal,
            LaneName::Reply => Self::Reply,
        }
    }
}

impl From<Lane> for LaneName {
    fn from(lane: Lane) -> Self {
        match lane {
            Lane::Bulk => Self::Bulk,
            Lane::Reply => Self::Reply,
            _ => Self::Normal,
        }
    }
}
