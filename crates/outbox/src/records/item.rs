use std::time::Duration;

use botpace_profile::Post;
use serde::{Deserialize, Serialize};

use super::{Job, SendOptions, Wait, is_default};
use crate::error::Result;
use crate::moment::Moment;
use crate::seal::{Sealed, SecretKey};
use crate::storage::{ItemRow, Stage};
use crate::template::RowRef;
use crate::time::RowTime;

pub(crate) const DAMAGED_ITEM: &str = "its record is damaged";

/// One recipient of a job, or one queued call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Item {
    pub(crate) number: i64,
    pub(crate) stage: Stage,
    pub(crate) chat: String,
    pub(crate) line: Option<i64>,
    pub(crate) due: Moment,
    pub(crate) expires: Moment,
    pub(crate) detail: Detail,
}

/// There are millions of these, so fields with their default values are not stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Detail {
    /// Its row of the list.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cells: Vec<String>,
    /// The plain value of each cell that its sheet showed in another way.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) values: Vec<(usize, String)>,
    /// Its own start, from its row or because it was moved.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) start: Option<Moment>,
    /// An operator has moved it, so a new time for its job does not apply to it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_pinned: bool,
    /// How long after the start a step or a spread puts it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) offset: Option<Duration>,
    /// Its own zone.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) zone: Option<String>,
    /// A [`QueuedCall`].
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) call: Option<Sealed>,
    /// The stored files that only this item uses.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) files: Vec<i64>,
    /// A queued call's own options, which replace those of its job.
    #[serde(rename = "habits", skip_serializing_if = "is_default")]
    pub(crate) options: Option<SendOptions>,
    /// The messages that it is to edit or delete.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) targets: Vec<String>,
    /// How many of its messages are out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) parts: usize,
    /// How many it was to get when the first went, before any text was split.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) planned: usize,
    /// A hash of the texts that `parts` and `plain` count in, if they are made to fit.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) text_hash: Option<u64>,
    /// The indexes at which a message's markup was rejected, so that it goes as plain text.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) plain: Vec<usize>,
    /// The ids of the messages that are out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) messages: Vec<String>,
    /// How often it has been put off.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) setbacks: u32,
    /// When it was due before it was put off.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) slot: Option<Moment>,
    /// What it was put off for.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) wait: Option<Wait>,
    /// An attempt may have worked.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) in_doubt: bool,
    /// How many of its job's items had been sent when the last such attempt ended.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) sent_at_doubt: Option<u64>,
    /// Its chat has a new id, which its call does not have yet.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) moved: bool,
    /// It was cancelled because of its status in the audience.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_left_out: bool,
    /// An album or a digest that it was in was turned down.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) alone: bool,
    /// It failed for what it said, so a correction gives it another try.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) bad_payload: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reason: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ended: Option<Moment>,
    /// When a queued call was acknowledged.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) accepted: Option<Moment>,
    /// Its record as it was found, if that could not be read. Such an item is never sent.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) damaged: Option<String>,
}

/// A bot's own call.
#[derive(Serialize, Deserialize)]
pub(crate) struct QueuedCall {
    /// The token that it carries, which its job's may have replaced since.
    pub(crate) token: String,
    pub(crate) post: Post,
    /// The body exactly as it came, unless it was taken apart to be joined, split or made plain.
    pub(crate) body: Option<Body>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Body {
    Text(String),
    File(i64),
}

impl Item {
    pub(crate) fn row<'a>(&'a self, columns: &'a [String]) -> RowRef<'a> {
        RowRef { chat: &self.chat, columns, cells: &self.detail.cells, values: &self.detail.values }
    }

    pub(crate) fn set_time(&mut self, RowTime { start, zone }: RowTime) {
        (self.detail.start, self.detail.zone) = (start, zone);
    }

    pub(crate) fn options(&self, job: &Job) -> SendOptions {
        let options = self.detail.options.unwrap_or(job.options);
        if self.detail.alone {
            SendOptions { albums: false, digests: false, ..options }
        } else {
            options
        }
    }

    /// `None` if it is a row of a list, has been sent, or cannot be decrypted.
    pub(crate) fn queued_call(&self, key: &SecretKey) -> Option<QueuedCall> {
        key.open(self.detail.call.as_ref()?).ok()
    }

    pub(crate) fn into_row(self) -> Result<ItemRow> {
        let Self { number, stage, chat, line, due, expires, detail } = self;
        let data = serde_json::to_string(&detail)?;
        Ok(ItemRow { number, stage, chat, line, due: due.0, expires: expires.0, data })
    }
}

impl From<ItemRow> for Item {
    fn from(ItemRow { number, stage, chat, line, due, expires, data }: ItemRow) -> Self {
        let detail = serde_json::from_str(&data).unwrap_or_else(|_| Detail {
            reason: Some(DAMAGED_ITEM.to_owned()),
            damaged: Some(data),
            ..Detail::default()
        });
        Self { number, stage, chat, line, due: Moment(due), expires: Moment(expires), detail }
    }
}
