//! Why a job took as long as it did, and how the outbox as a whole is doing.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Totals;
use crate::error::Result;
use crate::records::{Item, Job, Phase, Wait};
use crate::storage::{ItemFilter, JobFilter};
use crate::{JobId, JobState, JobView, Kind, Outbox};

/// A cause with less of a job's time than this is left out of its summary.
const SMALLEST_SHARE: f64 = 0.02;

/// A job's time since it was due, by what kept its next call from leaving.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Explanation {
    /// All of it.
    pub seconds: f64,
    /// The main causes, in a sentence.
    pub summary: String,
    /// Each cause, longest first.
    pub causes: Vec<Delay>,
}

/// The time that one cause took.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Delay {
    /// `limit`, `platform_pause`, `higher_lane`, `smoothing`, `hours`, `downtime`, `outage`,
    /// `paused`, `ended` or `sending`.
    pub cause: String,
    /// Which limit.
    pub limit: Option<String>,
    /// The cause in words.
    pub words: String,
    /// How long.
    pub seconds: f64,
}

/// How an outbox stands.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Census {
    /// Each unfinished job, with how long its oldest call has been due.
    pub jobs: Vec<(JobView, Duration)>,
    /// The bytes in its storage.
    pub size: u64,
}

impl Outbox {
    /// Why a job has taken as long as it has.
    ///
    /// # Errors
    /// If there is no such job.
    pub async fn explain(&self, id: JobId) -> Result<Explanation> {
        let job = self.job(id).await?;
        let now = job.finished.is_none().then(|| self.now());
        let causes: Vec<_> = job.account.totals(now).into_iter().map(Delay::of).collect();
        let seconds = causes.iter().fold(0.0, |sum, delay| sum + delay.seconds);
        let main = causes.iter().filter(|delay| delay.seconds >= seconds * SMALLEST_SHARE);
        let main: Vec<_> =
            main.map(|it| format!("{} {}", in_words(it.seconds), it.words)).collect();
        let total = in_words(seconds);
        let summary = match (&main[..], now) {
            _ if let Some(run) = job.recurrence.as_ref().and_then(|it| it.last_run) => {
                format!(
                    "Each of its runs is a job, with an explanation of its own. The last was job {run}."
                )
            }
            ([], Some(_)) if job.start > self.now() || job.kind == Kind::Schedule => {
                "Its time has not come.".to_owned()
            }
            ([], Some(_)) => "It has waited for nothing so far.".to_owned(),
            ([], None) if job.finished < Some(job.start) => "It ended before its time.".to_owned(),
            ([], None) => "It waited for nothing.".to_owned(),
            (_, Some(_)) => format!("It has taken {total} so far: {}.", main.join(", ")),
            (_, None) => format!("It took {total}: {}.", main.join(", ")),
        };
        Ok(Explanation { seconds: (seconds * 1e3).round() / 1e3, summary, causes })
    }

    /// How it stands. It takes a look at each unfinished job.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn census(&self) -> Result<Census> {
        let size = self.0.storage.run(|tables| Ok(tables.size()?)).await?;
        Ok(Census { jobs: self.unfinished_with_age(|_| true).await?, size })
    }

    /// Each queue that has calls, with how long its oldest has been due.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn queues(&self) -> Result<Vec<(JobView, Duration)>> {
        self.unfinished_with_age(|job| job.kind == Kind::Queue).await
    }

    /// How many queued calls are waiting for their turn in the pacer, which counts them too.
    pub fn queued_calls_in_pacer(&self) -> usize {
        // Each holds a clone while it waits there.
        Arc::strong_count(&self.0.queued_in_pacer) - 1
    }

    async fn unfinished_with_age(
        &self,
        is_wanted: fn(&Job) -> bool,
    ) -> Result<Vec<(JobView, Duration)>> {
        let (jobs, now) = (self.unfinished_jobs().await?, self.now());
        let jobs = jobs.iter().filter(|job| job.phase != Phase::Loading && is_wanted(job));
        let jobs = jobs.map(async |job| {
            let (view, id) = (self.view(job), job.id);
            if view.state == JobState::Scheduled {
                return Ok((view, Duration::ZERO));
            }
            let heads = self.0.storage.run(move |tables| {
                let held = tables.items(id, ItemFilter::Held, 1)?;
                Ok([held, tables.items(id, ItemFilter::Due(i64::MAX), 1)?])
            });
            let heads = heads.await?.into_iter().flatten().map(Item::from);
            let age = heads.map(|item| now.since(item.detail.slot.unwrap_or(item.due))).max();
            Ok((view, age.unwrap_or_default()))
        });
        futures_util::future::try_join_all(jobs).await
    }

    /// What this process's jobs have come to since it started.
    pub fn totals(&self) -> Totals {
        *self.0.totals.lock()
    }

    /// The queues that have lost a call within this span, newest first. It looks through all jobs.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn queues_with_losses(&self, within: Duration) -> Result<Vec<JobView>> {
        let (now, mut before, mut found) = (self.now(), JobId::MAX, Vec::new());
        loop {
            let filter = JobFilter::Before(before);
            let rows = self.0.storage.run(move |tables| Ok(tables.jobs(filter, 1_000)?)).await?;
            let Some(last) = rows.last() else { return Ok(found) };
            before = last.id;
            let queues = rows.into_iter().filter(|row| row.queue.is_some()).map(Job::from);
            let has_lost = |job: &Job| job.counts.lost() > 0 && job.last_lost > Some(now - within);
            found.extend(queues.filter(has_lost).map(|job| self.view(&job)));
        }
    }

    /// Counts and logs what a transaction has done to a job, once that is committed.
    pub(crate) fn log_and_count_changes(&self, Job { id, bot, kind, counts, changes, .. }: &Job) {
        let mut totals = self.0.totals.lock();
        totals.ended.add_ended(changes.ended);
        totals.stars += changes.stars;
        if *kind == Kind::Queue {
            totals.queued.add_ended(changes.ended);
        }
        drop(totals);
        match (kind, changes.ended.lost()) {
            (Kind::Queue, 0) => {}
            (Kind::Queue, calls) => tracing::warn!(
                job = id,
                bot,
                calls,
                reason = changes.last_reason,
                "queued calls ended without being sent"
            ),
            _ if changes.has_finished => tracing::info!(
                job = id,
                counts.sent,
                counts.failed,
                counts.unknown,
                counts.expired,
                counts.cancelled,
                "a job has finished"
            ),
            _ => {}
        }
    }
}

impl Delay {
    fn of((wait, span): (Wait, Duration)) -> Self {
        let (cause, words) = match &wait {
            Wait::Limit(name) => ("limit", &*format!("for the limit `{name}`")),
            Wait::PlatformPause => ("platform_pause", "in pauses that the platform asked for"),
            Wait::HigherLane => ("higher_lane", "behind calls in a higher lane"),
            Wait::Smoothing | Wait::Schedule => ("smoothing", "between posts that were kept apart"),
            Wait::Hours => ("hours", "outside its sending hours"),
            Wait::Downtime => ("downtime", "while botpace or its storage was down"),
            Wait::Outage => ("outage", "while the platform was failing or out of reach"),
            Wait::Paused => ("paused", "while the job was paused"),
            Wait::Ended => ("ended", "between its end and its retry"),
            Wait::Sending => ("sending", "for the platform's answers"),
        };
        let (cause, words) = (cause.to_owned(), words.to_owned());
        let limit = if let Wait::Limit(name) = wait { Some(name) } else { None };
        Self { cause, limit, words, seconds: span.as_millis() as f64 / 1e3 }
    }
}

fn in_words(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1}s"),
        _ => humantime::format_duration(Duration::from_secs(seconds.round() as u64)).to_string(),
    }
}
