use std::collections::BTreeMap;
use std::time::Duration;

use botpace_core::{Key, Lane};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{Account, Counts, Progress, Retiming, Wait, is_default};
use crate::error::{Error, Result};
use crate::moment::{Moment, seconds};
use crate::order::{ButtonOrder, LaneName, MediumOrder};
use crate::seal::Sealed;
use crate::storage::{JobId, JobRow};
use crate::time::{Recurrence, Timetable};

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
    /// What the config called its bot when it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bot_name: Option<String>,
    pub(crate) fingerprint: String,
    pub(crate) token: Sealed,
    pub(crate) lane: LaneName,
    #[serde(rename = "habits")]
    pub(crate) options: SendOptions,
    /// Whether a chat may come many times.
    pub(crate) has_posts: bool,
    /// It is a test send, which goes even to a chat that jobs leave out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_test: bool,
    /// The expression that picks its rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) audience: Option<AudienceCursor>,
    /// The hidden job that holds a schedule's items, once the schedule has been given a new list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) list_in: Option<JobId>,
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
    /// A job of the first release has none, and neither has a queue.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) timetable: Timetable,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retiming: Option<Retiming>,
    /// The numbers of the posts that an operator has moved, so that they are found without reading
    /// every row.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) moved_posts: Vec<i64>,
    /// A bot that had the job before this one, and how many recipients it may have reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) earlier_bot: Option<(String, u64)>,
    pub(crate) budget: Option<Budget>,
    pub(crate) counts: Counts,
    pub(crate) duplicates: u64,
    /// How many recipients were cancelled because of their status in the audience.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) left_out: u64,
    /// How long its limits and its timetable alone make it take.
    pub(crate) estimated_seconds: f64,
    /// How long its limits make each recipient take, if that does not follow from the estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seconds_each: Option<f64>,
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
    /// Whether the text and the media compare numbers as numbers, refuse a spreadsheet's errors and
    /// notice gaps. In a job of the first release they do not, until they are corrected.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) checks_cells: bool,
    pub(crate) parse_mode: Option<String>,
    pub(crate) fields: Map<String, Value>,
    /// Whether the strings in `fields` are templates. In a job of the first release they are not.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) fills_fields: bool,
    pub(crate) media: Vec<MediumOrder>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) buttons: Vec<ButtonOrder>,
    /// The post that it is a copy of.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) copy: Option<String>,
    /// The column that names each row's topic, if the list has it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) topic_column: Option<String>,
    /// The names of the list's columns.
    pub(crate) columns: Vec<String>,
    /// The number of each stored file, by the name that a medium's source gives it.
    pub(crate) files: BTreeMap<String, i64>,
}

/// How far a job has read its bot's audience. Its items are added a page at a time once it starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AudienceCursor {
    /// The audience's key, which stays the same if the job gets another token.
    pub(crate) key: i64,
    /// The share of the audience's private chats that the job was going to reach when it was made.
    pub(crate) share: f64,
    /// About how many recipients that makes of the audience as it was when the job began.
    pub(crate) expected: u64,
    /// When it began to read. Members that have joined since are not its recipients.
    pub(crate) began: Option<Moment>,
    /// The last chat that it has read.
    pub(crate) after: String,
    pub(crate) is_complete: bool,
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

    /// The job under whose id its items are stored.
    pub(crate) fn items_id(&self) -> JobId {
        self.list_in.unwrap_or(self.id)
    }

    /// Whether it has yet to get some of its items from its audience. A schedule always has.
    pub(crate) fn awaits_audience(&self) -> bool {
        matches!(self.phase, Phase::Active | Phase::Paused(_))
            && self.audience.as_ref().is_some_and(|cursor| !cursor.is_complete)
    }

    /// Keeps `progress` up to date. Time in which the job could not run says nothing of its rate.
    pub(crate) fn note_progress(&mut self, now: Moment) {
        let has_an_end = !matches!(self.kind, Kind::Queue | Kind::Schedule);
        let is_idle =
            [Wait::Hours, Wait::Schedule].iter().any(|it| self.account.is_waiting_for(it));
        let is_sending = self.phase == Phase::Active && self.start <= now && !is_idle;
        if has_an_end && is_sending && self.counts.pending > 0 {
            let ended = self.counts.ended();
            self.progress.get_or_insert(Progress::starting(now, ended)).note(now, ended);
        } else {
            self.progress = None;
        }
    }

    /// How long a job that has started will still take: at its recent rate, or as its limits allow
    /// if that is longer, and with the waits of its timetable.
    pub(crate) fn seconds_left(&self, now: Moment) -> Option<f64> {
        let timetable = &self.timetable;
        let has_waits = timetable.hours.is_some() || timetable.is_by_row();
        let lately = match self.progress {
            Some(progress) => progress.seconds_each(now, self.counts.ended()).unwrap_or_default(),
            None if has_waits => 0.0,
            None => return None,
        };
        let at_the_limit = self.estimated_seconds / self.counts.recipients.max(1) as f64;
        let sending =
            self.counts.pending as f64 * lately.max(self.seconds_each.unwrap_or(at_the_limit));
        let end = if timetable.is_by_row() || timetable.has_zone_column() {
            (now + seconds(sending)).max(self.start + seconds(self.estimated_seconds))
        } else {
            timetable.after(now, seconds(sending), None)
        };
        let end = match self.account.waits_until() {
            Some(until) => end.max(until),
            // A pause of the whole bot may be lifted or renewed at any time.
            None if self.account.is_waiting_for(&Wait::PlatformPause) => return None,
            None => end,
        };
        Some(end.since(now).as_secs_f64()).filter(|left| *left > 0.0)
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
            retiming: None,
            moved_posts: Vec::new(),
            earlier_bot: None,
            list_in: None,
            left_out: 0,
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
