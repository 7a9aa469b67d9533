//! A job as a user asks for it.

use std::time::Duration;

use botpace_core::Lane;
use botpace_profile::Span;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::list::ListOptions;

/// A job to be made. Its list and its files come beside it.
///
/// It holds a token, so it has no `Debug`.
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
    /// More fields for each call, such as `reply_markup`.
    #[schema(value_type = Object)]
    pub fields: Map<String, Value>,
    /// Photos, videos and files to send with the text.
    pub media: Vec<MediumOrder>,
    /// In place of a list: ids, or objects with a `chat_id` and other columns.
    #[schema(value_type = Vec<Value>)]
    pub recipients: Vec<Value>,
    /// The list's column of ids, by name or number.
    pub id_column: Option<String>,
    /// The list's encoding, such as `windows-1251`. The default is UTF-8.
    pub encoding: Option<String>,
    /// Each row is a post of its own, so a chat may come many times. `step` implies it.
    pub posts: bool,
    /// Send only the first row's message, now, to this chat.
    pub test_chat: Option<String>,
    /// When to start, such as `2027-01-15 09:00`, `09:00` or RFC 3339.
    pub at: Option<String>,
    /// Start a run at each time of this cron pattern.
    pub cron: Option<String>,
    /// The zone of `at` and `cron`, such as `Europe/Berlin`. The default is UTC.
    pub zone: Option<String>,
    /// Start each run at a random time within this window, such as `5m`.
    pub random_offset: Option<String>,
    /// Do not start later than this after the set time. The default is `1h`.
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
    // Left out when false, so that an order has the same hash as in earlier releases.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fit: bool,
    /// Pay for a higher rate, up to this many Stars.
    pub paid_stars: Option<f64>,
    /// Its priority against the bot's other calls.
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

/// A change to what a job says.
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
}

impl Order {
    pub(crate) fn list_options(&self) -> ListOptions {
        ListOptions { id_column: self.id_column.clone(), encoding: self.encoding.clone() }
    }

    pub(crate) fn has_posts(&self) -> bool {
        self.posts || self.step.is_some()
    }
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
