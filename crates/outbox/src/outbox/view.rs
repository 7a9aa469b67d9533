//! Jobs and their recipients as users see them.

use futures_util::{Stream, stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::moment::Moment;
use crate::records::{Item, Job, JobTransaction, Phase, Stop, Wait, stars};
use crate::storage::{BATCH, ItemFilter, JobFilter, Stage};
use crate::template::{Escape, Template};
use crate::{ButtonOrder, Counts, JobId, Kind, MediumOrder, Outbox, Slot};

/// A job.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct JobView {
    /// Its id.
    #[schema(value_type = i64)]
    pub id: JobId,
    /// What it does.
    pub kind: Kind,
    /// How it stands.
    pub state: JobState,
    /// Its name, or the first line of its text.
    pub name: String,
    /// Its platform.
    pub platform: String,
    /// Its bot's public id or fingerprint.
    pub bot: String,
    /// Its template.
    pub text: String,
    /// Why it is not sending, if that is not its operator's doing.
    pub trouble: Option<String>,
    /// How its recipients stand.
    #[serde(flatten)]
    pub counts: Counts,
    /// How many rows were dropped as repeats.
    pub duplicates: u64,
    /// How long it takes from its start. While it runs, this follows its real rate. Before and
    /// after that, it is what its limits alone would allow.
    pub estimated_seconds: f64,
    /// How long a running job will still take, at its recent rate.
    #[serde(default)]
    pub seconds_left: Option<f64>,
    /// When it was made, in RFC 3339.
    pub created_at: String,
    /// When it starts or started. For a schedule, when its next run does.
    pub starts_at: String,
    /// When its last recipient ended.
    pub finished_at: Option<String>,
    /// A schedule's pattern and zone.
    pub cron: Option<String>,
    /// The job whose run it is, or whose copies it changes.
    #[schema(value_type = Option<i64>)]
    pub parent: Option<JobId>,
    /// The most that it can have cost so far.
    pub stars_spent: Option<f64>,
    /// The most that it may cost.
    pub stars_cap: Option<f64>,
    /// When a queue last had a call end as anything but sent.
    #[serde(default)]
    pub last_lost_at: Option<String>,
    /// Whether it came from a backup and has not been resumed since.
    #[serde(default)]
    pub restored: bool,
    /// Whether a restored job was already paused when the backup was made.
    #[serde(default)]
    pub paused_before_backup: bool,
    /// What the config calls its bot.
    #[serde(default)]
    pub bot_name: Option<String>,
    /// Its zone, or the template that gives each row one.
    #[serde(default)]
    pub zone: Option<String>,
    /// The hours within which it sends.
    #[serde(default)]
    pub hours: Option<String>,
    /// Whether it goes to its bot's audience. It then has no recipients until it starts.
    #[serde(default)]
    pub audience: bool,
    /// The expression that picks its rows.
    #[serde(default, rename = "where")]
    pub condition: Option<String>,
    /// How many of the cancelled recipients had blocked the bot, were gone or had opted out.
    #[serde(default)]
    pub left_out: u64,
    /// Its photos, videos and files.
    #[serde(default)]
    pub media: Vec<MediumOrder>,
    /// Its buttons.
    #[serde(default)]
    pub buttons: Vec<ButtonOrder>,
    /// The post that it copies.
    #[serde(default)]
    pub copy: Option<String>,
    /// Its markup, unless that is the platform's default.
    #[serde(default)]
    pub parse_mode: Option<String>,
    /// Its other fields.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// The columns that its message can use.
    #[serde(default)]
    pub columns: Vec<String>,
    /// What has paused it: the `operator`, its `token` or its `payload`.
    #[serde(default)]
    pub paused_by: Option<String>,
    /// Whether it is a test send.
    #[serde(default)]
    pub test: bool,
    /// A schedule's pattern, without its zone.
    #[serde(default)]
    pub pattern: Option<String>,
    /// That pattern in words.
    #[serde(default)]
    pub schedule: Option<String>,
}

/// How a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// Its time has not come.
    Scheduled,
    /// It is sending.
    Running,
    /// An operator stopped it, or it stopped itself.
    Paused,
    /// Every recipient has ended.
    Done,
    /// It did not start in time.
    Expired,
    /// An operator ended it.
    Cancelled,
}

/// How a recipient stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// It has not ended.
    Pending,
    /// The platform took the message.
    Sent,
    /// The platform turned it down.
    Failed,
    /// It left, and no answer came.
    Unknown,
    /// Its time ran out.
    Expired,
    /// Its job was cancelled first, or it was dropped or left out.
    Cancelled,
}

/// A row of a job's list, or a queued call.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Recipient {
    /// Its place in its job, from 1.
    pub number: i64,
    /// Its chat, under its new id if it has moved.
    pub chat_id: String,
    /// How it stands.
    pub state: State,
    /// The ids of the messages that it got.
    pub message_ids: Vec<String>,
    /// Why it did not get them, or what it waits for.
    pub reason: Option<String>,
    /// When it ended or, while it is pending, when it is due.
    pub at: String,
    /// Its cells, by column.
    #[schema(value_type = Object)]
    pub row: serde_json::Map<String, serde_json::Value>,
    /// When a queued call was acknowledged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted_at: Option<String>,
    /// The text of a queued call that was not sent, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Its own zone, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
}

impl Outbox {
    /// At most `limit` jobs with an id below `before`, newest first: all, or the unfinished ones.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn list(
        &self,
        before: JobId,
        unfinished: bool,
        limit: usize,
    ) -> Result<Vec<JobView>> {
        let filter =
            if unfinished { JobFilter::Unfinished(before) } else { JobFilter::Before(before) };
        let jobs =
            self.jobs(filter, limit).await?.into_iter().filter(|it| it.phase != Phase::Loading);
        Ok(jobs.map(|job| self.view(&job)).collect())
    }

    /// One job.
    ///
    /// # Errors
    /// If there is no such job.
    pub async fn show(&self, id: JobId) -> Result<JobView> {
        Ok(self.view(&self.job(id).await?))
    }

    /// At most `limit` of a job's recipients after this number. No `states` means all.
    ///
    /// # Errors
    /// If there is no such job.
    pub async fn recipients(
        &self,
        id: JobId,
        states: &[State],
        after: i64,
        limit: usize,
    ) -> Result<Vec<Recipient>> {
        let job = self.job(id).await?;
        let items = self.page(job.items_id(), after, stages(states), limit).await?;
        Ok(items.into_iter().map(|item| Recipient::of(item, &job)).collect())
    }

    /// When a job's next `limit` recipients are due. For a schedule, those of its next run.
    ///
    /// # Errors
    /// If there is no such job.
    pub async fn slots(&self, id: JobId, limit: usize) -> Result<Vec<Slot>> {
        self.slots_of(&self.job(id).await?, limit).await
    }

    pub(crate) async fn slots_of(&self, job: &Job, limit: usize) -> Result<Vec<Slot>> {
        let (items_id, limit) = (job.items_id(), if job.finished.is_some() { 0 } else { limit });
        let rows = self
            .0
            .storage
            .run(move |it| Ok(it.items(items_id, ItemFilter::Expiring(i64::MAX), limit)?));
        let mut items: Vec<_> = rows.await?.into_iter().map(Item::from).collect();
        if let Some(recurrence) = &job.recurrence {
            let run = job.run_at(recurrence, self.now())?;
            let times = run.timetable.row_times().map_err(Error::Invalid)?;
            items.iter_mut().for_each(|item| run.take_into_run(item, job.start, &times));
        }
        Ok(slots_of_items(job, items))
    }

    pub(crate) fn view(&self, job: &Job) -> JobView {
        let bot_name = self.0.senders.bot_name(&job.platform, &[&job.fingerprint, &job.bot]);
        JobView { bot_name: bot_name.or(job.bot_name.clone()), ..JobView::of(job, self.now()) }
    }

    pub(crate) async fn job(&self, id: JobId) -> Result<Job> {
        let now = Moment::default();
        self.0.storage.run(move |tables| Ok(JobTransaction::open(tables, id, now)?.job)).await
    }

    pub(crate) async fn jobs(&self, filter: JobFilter, limit: usize) -> Result<Vec<Job>> {
        let rows = self.0.storage.run(move |tables| Ok(tables.jobs(filter, limit)?)).await?;
        Ok(rows.into_iter().map(Job::from).collect())
    }

    pub(crate) async fn unfinished_jobs(&self) -> Result<Vec<Job>> {
        self.jobs(JobFilter::Unfinished(JobId::MAX), usize::MAX).await
    }

    pub(crate) async fn page(
        &self,
        job: JobId,
        after: i64,
        stages: Vec<Stage>,
        limit: usize,
    ) -> Result<Vec<Item>> {
        let rows = self.0.storage.run(move |tables| {
            let filter = ItemFilter::After(after, &stages);
            Ok(tables.items(job, filter, limit)?)
        });
        Ok(rows.await?.into_iter().map(Item::from).collect())
    }

    /// All of a job's items at these stages, a batch at a time.
    pub(crate) fn pages(
        &self,
        job: JobId,
        stages: Vec<Stage>,
    ) -> impl Stream<Item = Result<Vec<Item>>> + use<> {
        stream::try_unfold((self.clone(), stages, 0), move |(outbox, stages, after)| async move {
            let page = outbox.page(job, after, stages.clone(), BATCH).await?;
            let last = page.last().map(|item| item.number);
            Ok(last.map(|last| (page, (outbox, stages, last))))
        })
    }
}

impl JobView {
    fn of(job: &Job, now: Moment) -> Self {
        let timetable = job.timetable_or_implied();
        let start = match &job.recurrence {
            Some(it) if timetable.has_zone_column() => it.next_run,
            Some(it) => timetable.closed_until(it.next_run, None).unwrap_or(it.next_run),
            None => job.start,
        };
        let zone = timetable.common_zone().unwrap_or(if timetable.zone.is_some() {
            "each recipient's zone"
        } else {
            "UTC"
        });
        let state = match job.phase {
            Phase::Cancelled => JobState::Cancelled,
            Phase::Late => JobState::Expired,
            // An empty queue has finished, and yet its next call would wait.
            Phase::Paused(Stop::Operator) if job.kind == Kind::Queue => JobState::Paused,
            _ if job.finished.is_some() => JobState::Done,
            Phase::Paused(_) => JobState::Paused,
            _ if start > now || job.kind == Kind::Schedule => JobState::Scheduled,
            _ => JobState::Running,
        };
        let left = job.seconds_left(now).filter(|_| state == JobState::Running);
        let in_all = left.map(|left| now.since(start).as_secs_f64() + left);
        let [seconds_left, in_all] = [left, in_all].map(|it| Some((it? * 10.0).round() / 10.0));
        Self {
            id: job.id,
            kind: job.kind,
            state,
            name: job.name.clone(),
            platform: job.platform.clone(),
            bot: job.bot.clone(),
            text: job.message.text.clone(),
            trouble: job.trouble.clone().or_else(|| {
                let is_frozen = job.account.is_waiting_for(&Wait::PlatformPause);
                let closed = timetable.hours.filter(|_| job.account.is_waiting_for(&Wait::Hours));
                let closed = closed.map(|hours| format!("waiting for its hours, {hours}"));
                closed
                    .or(is_frozen
                        .then(|| "waiting out a pause that the platform asked for".to_owned()))
            }),
            counts: job.counts,
            duplicates: job.duplicates,
            estimated_seconds: in_all.unwrap_or(job.estimated_seconds),
            seconds_left,
            created_at: job.created.text(),
            starts_at: start.text(),
            finished_at: job.finished.map(Moment::text),
            cron: job.recurrence.as_ref().map(|it| format!("{} in {zone}", it.cron)),
            parent: job.parent,
            stars_spent: job.budget.map(|it| stars(it.spent, it.price)),
            stars_cap: job.budget.map(|it| stars(it.most, it.price)),
            last_lost_at: job.last_lost.map(Moment::text),
            restored: job.is_restored,
            paused_before_backup: job.was_paused_before_backup,
            bot_name: None,
            zone: timetable.zone.clone(),
            hours: timetable.hours.map(|hours| hours.to_string()),
            audience: job.audience.is_some(),
            condition: job.condition.clone(),
            left_out: job.left_out,
            media: job.message.media.clone(),
            buttons: job.message.buttons.clone(),
            copy: job.message.copy.clone(),
            parse_mode: job.message.parse_mode.clone(),
            fields: job.message.fields.clone(),
            columns: job.message.columns.clone(),
            paused_by: match job.phase {
                Phase::Paused(stop) if state == JobState::Paused => {
                    Some(format!("{stop:?}").to_lowercase())
                }
                _ => None,
            },
            test: job.is_test,
            pattern: job.recurrence.as_ref().map(|it| it.cron.clone()),
            schedule: job.recurrence.as_ref().and_then(|it| it.in_words().ok()),
        }
    }
}

impl Recipient {
    pub(crate) fn of(Item { number, stage, chat, due, detail, .. }: Item, job: &Job) -> Self {
        let cells =
            job.message.columns.iter().cloned().zip(detail.cells.into_iter().map(Into::into));
        Self {
            number,
            chat_id: chat,
            state: stage.into(),
            message_ids: if detail.targets.is_empty() { detail.messages } else { detail.targets },
            reason: detail.reason,
            at: detail.ended.unwrap_or(due).text(),
            row: cells.collect(),
            accepted_at: detail.accepted.map(Moment::text),
            text: None,
            zone: detail.zone,
        }
    }
}

impl From<Stage> for State {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Behind | Stage::Ready | Stage::Claimed | Stage::Flying => Self::Pending,
            Stage::Sent => Self::Sent,
            Stage::Failed => Self::Failed,
            Stage::Unknown => Self::Unknown,
            Stage::Expired => Self::Expired,
            Stage::Cancelled => Self::Cancelled,
        }
    }
}

pub(crate) fn stages(states: &[State]) -> Vec<Stage> {
    let is_wanted = |stage: &Stage| states.is_empty() || states.contains(&State::from(*stage));
    Stage::ALL.into_iter().filter(is_wanted).collect()
}

/// The earliest first.
pub(crate) fn slots_of_items(job: &Job, mut items: Vec<Item>) -> Vec<Slot> {
    items.sort_by_key(|item| item.due);
    let text =
        job.has_posts.then(|| Template::new(&job.message.text, Escape::Nothing).ok()).flatten();
    let slots = items.into_iter().map(|item| {
        let text = text.as_ref().and_then(|it| it.fill(item.row(&job.message.columns)).ok());
        Slot::of(item, text)
    });
    slots.collect()
}
