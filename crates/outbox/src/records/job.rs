use std::collections::BTreeMap;
use std::time::Duration;

use botpace_core::{Key, Lane};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{Account, Progress, is_default};
use crate::error::{Error, Result};
use crate::moment::Moment;
use crate::order::{LaneName, MediumOrder};
use crate::seal::Sealed;
use crate::storage::{JobId, JobRow, Stage};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Job {
    #[serde(skip)]
    pub(crate) id: JobId,
    #[serde(skip)]
    pub(crate) queue: Option<i64>,
    #[serde(skip)]
    pub(crate) finished: Option<Moment>,
    pub(crate) kind: Kind,
    pub(crate) phase: Phase,
    pub(crate) name: String,
    /// The job whose run it is, or whose copies it edits or deletes.
    pub(crate) parent: Option<JobId>,
    pub(crate) platform: String,
    pub(crate) bot: String,
    pub(crate) fingerprint: String,
    pub(crate) token: Sealed,
    pub(crate) lane: LaneName,
    #[serde(rename = "habits")]
    pub(crate) options: SendOptions,
    /// Whether a chat may come many times.
    pub(crate) has_posts: bool,
    pub(crate) message: Message,
    /// A call that was written before the text or the token changed does not go.
    pub(crate) revision: u32,
    /// The platform's id for each file that it has been sent, by kind and number.
    pub(crate) file_ids: BTreeMap<String, String>,
    pub(crate) created: Moment,
    /// When its first item is due. A schedule's items are due as for its first run.
    pub(crate) start: Moment,
    /// The whole job expires unless one of its calls has been answered by then.
    pub(crate) start_by: Option<Moment>,
    pub(crate) lifetime: Duration,
    /// The least time between two posts to one chat.
    pub(crate) step: Duration,
    pub(crate) recurrence: Option<Recurrence>,
    pub(crate) budget: Option<Budget>,
    pub(crate) counts: Counts,
    pub(crate) duplicates: u64,
    /// How long its limits alone make it take.
    pub(crate) estimated_seconds: f64,
    /// The job's recent rate. `None` while it is not sending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) progress: Option<Progress>,
    /// How many payloads have been turned down since one was taken.
    pub(crate) rejections: u32,
    /// Why it is not sending, in words.
    pub(crate) trouble: Option<String>,
    pub(crate) account: Account,
    /// When a queued call last ended as anything but sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_lost: Option<Moment>,
    /// It came from a backup, and has not been resumed since.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_restored: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) was_paused_before_backup: bool,
    /// Its record could not be read, so the other fields are blank and must not be written.
    #[serde(skip)]
    pub(crate) is_damaged: bool,
    #[serde(skip)]
    pub(crate) changes: Changes,
}

/// What the transaction at hand has done to a job. It is logged and counted once that is committed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub(crate) ended: Counts,
    pub(crate) stars: f64,
    pub(crate) has_finished: bool,
    /// Why the last item that was not sent has ended.
    pub(crate) last_reason: Option<String>,
}

/// What a job does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// It sends a message to each row of a list.
    #[default]
    Send,
    /// It sends one bot's queued calls.
    Queue,
    /// It starts a job like itself at each time of a cron schedule.
    Schedule,
    /// It edits what another job sent.
    Edit,
    /// It deletes what another job sent.
    Delete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// Its items are being written. Nobody sees it yet.
    #[default]
    Loading,
    Active,
    Paused(Stop),
    /// It did not start in time, so its items expire.
    Late,
    Cancelled,
}

/// What paused a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stop {
    Operator,
    Token,
    Payload,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SendOptions {
    pub(crate) at_least_once: bool,
    pub(crate) albums: bool,
    pub(crate) digests: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) fit: bool,
}

/// What each row is turned into.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Message {
    pub(crate) text: String,
    pub(crate) parse_mode: Option<String>,
    pub(crate) fields: Map<String, Value>,
    pub(crate) media: Vec<MediumOrder>,
    /// The names of the list's columns.
    pub(crate) columns: Vec<String>,
    /// The number of each stored file, by the name that a medium's source gives it.
    pub(crate) files: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recurrence {
    pub(crate) cron: String,
    pub(crate) zone: String,
    pub(crate) random_offset: Duration,
    pub(crate) lateness: Duration,
    /// The next time that the pattern names.
    pub(crate) occurrence: Moment,
    /// That time plus a random offset.
    pub(crate) next_run: Moment,
    pub(crate) last_run: Option<JobId>,
}

/// What a paid job may spend, in messages.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Budget {
    pub(crate) most: u64,
    pub(crate) spent: u64,
    pub(crate) price: f64,
    /// The time between two messages at the free rate.
    pub(crate) free_gap: Duration,
}

/// How many of a job's recipients have ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// All of them, without duplicates.
    pub recipients: u64,
    /// Those that have not ended.
    pub pending: u64,
    /// The platform took the message.
    pub sent: u64,
    /// The platform turned it down.
    pub failed: u64,
    /// It left, and no answer came.
    pub unknown: u64,
    /// Its time ran out.
    pub expired: u64,
    /// The job was cancelled first.
    pub cancelled: u64,
}

impl Counts {
    pub(crate) fn waiting(recipients: u64) -> Self {
        Self { recipients, pending: recipients, ..Self::default() }
    }

    /// Those that have ended as anything but sent.
    pub fn lost(&self) -> u64 {
        self.failed + self.unknown + self.expired + self.cancelled
    }

    pub(crate) fn add_ended(&mut self, more: Self) {
        (self.sent, self.failed) = (self.sent + more.sent, self.failed + more.failed);
        (self.unknown, self.expired) = (self.unknown + more.unknown, self.expired + more.expired);
        self.cancelled += more.cancelled;
    }

    pub(crate) fn ended(&self) -> u64 {
        self.recipients.saturating_sub(self.pending)
    }

    pub(crate) fn shift(&mut self, from: Stage, to: Stage) {
        *self.of(from) = self.of(from).saturating_sub(1);
        *self.of(to) += 1;
    }

    pub(crate) fn of(&mut self, stage: Stage) -> &mut u64 {
        match stage {
            Stage::Behind | Stage::Ready | Stage::Claimed | Stage::Flying => &mut self.pending,
            Stage::Sent => &mut self.sent,
            Stage::Failed => &mut self.failed,
            Stage::Unknown => &mut self.unknown,
            Stage::Expired => &mut self.expired,
            Stage::Cancelled => &mut self.cancelled,
        }
    }
}

impl Job {
    pub(crate) fn to_row(&self) -> Result<JobRow> {
        let (id, queue, finished) = (self.id, self.queue, self.finished.map(|it| it.0));
        Ok(JobRow { id, queue, finished, data: serde_json::to_string(self)? })
    }

    /// A hash of the job's platform, token and lane. A queued call finds its queue by it.
    pub(crate) fn queue_key(&self) -> i64 {
        let lane = [Lane::from(self.lane) as u8];
        Key::of_bot([self.platform.as_bytes(), self.fingerprint.as_bytes(), &lane])
            .to_bits()
            .cast_signed()
    }

    /// Keeps `progress` up to date. Time in which the job could not run says nothing of its rate.
    pub(crate) fn note_progress(&mut self, now: Moment) {
        let has_an_end = !matches!(self.kind, Kind::Queue | Kind::Schedule);
        if has_an_end && self.phase == Phase::Active && self.start <= now && self.counts.pending > 0
        {
            let ended = self.counts.ended();
            self.progress.get_or_insert(Progress::starting(now, ended)).note(now, ended);
        } else {
            self.progress = None;
        }
    }

    /// How long a job that is sending will still take: at its recent rate, or as its limits allow
    /// if that is longer.
    pub(crate) fn seconds_left(&self, now: Moment) -> Option<f64> {
        let lately = self.progress?.seconds_each(now, self.counts.ended()).unwrap_or_default();
        let at_the_limit = self.estimated_seconds / self.counts.recipients.max(1) as f64;
        Some(self.counts.pending as f64 * lately.max(at_the_limit)).filter(|left| *left > 0.0)
    }

    /// A job like this one that has done nothing yet.
    pub(crate) fn derived(&self, kind: Kind, now: Moment) -> Self {
        Self {
            kind,
            phase: Phase::Loading,
            parent: Some(self.id),
            created: now,
            start: now,
            start_by: None,
            finished: None,
            recurrence: None,
            budget: self.budget.map(|budget| Budget { spent: 0, ..budget }),
            counts: Counts::default(),
            progress: None,
            rejections: 0,
            trouble: None,
            account: Account::default(),
            is_restored: false,
            was_paused_before_backup: false,
            changes: Changes::default(),
            ..self.clone()
        }
    }
}

impl From<JobRow> for Job {
    fn from(JobRow { id, queue, finished, data }: JobRow) -> Self {
        // Every field has a default, so a record that has lost its content can still be JSON.
        let is_whole = |job: &Self| !job.token.0.is_empty() || job.phase == Phase::Cancelled;
        let job = serde_json::from_str(&data).ok().filter(is_whole).unwrap_or_else(|| Self {
            kind: if queue.is_some() { Kind::Queue } else { Kind::Send },
            phase: Phase::Paused(Stop::Operator),
            name: "A damaged job".to_owned(),
            trouble: Some(Error::Damaged(id).to_string()),
            is_damaged: true,
            ..Self::default()
        });
        Self { id, queue, finished: finished.map(Moment), ..job }
    }
}

/// The price of some messages, rounded to hide floating-point error.
pub(crate) fn stars(messages: u64, price: f64) -> f64 {
    (messages as f64 * price * 1e6).round() / 1e6
}
