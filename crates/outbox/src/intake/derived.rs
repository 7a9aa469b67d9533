//! Jobs that are made from another's items: a schedule's runs, and edits or deletes of sent copies.

use std::collections::HashSet;
use std::future::ready;
use std::pin::pin;
use std::time::Duration;

use botpace_profile::PostAction;
use futures_util::{Stream, TryStreamExt};

use super::message_check::checked_writer;
use crate::error::{Error, Result, invalid};
use crate::records::{Detail, Item, Job, JobTransaction, Phase, SendOptions};
use crate::storage::{ItemRow, Stage, Tables};
use crate::time::{Recurrence, Timetable};
use crate::writer::Addressee;
use crate::{Correction, Counts, JobId, JobView, Kind, Outbox};

impl Outbox {
    /// Starts a job that edits each copy that this one has sent so far.
    ///
    /// # Errors
    /// If the job has no such copies, or the platform cannot edit them.
    pub async fn edit_sent(&self, id: JobId, correction: Correction) -> Result<JobView> {
        let parent = self.job(id).await?;
        if parent.options.digests {
            let why = "posts that were joined into digests cannot be edited";
            return Err(Error::Conflict(why.to_owned()));
        }
        let Correction { media, copy, recipients, condition, .. } = &correction;
        let changes_more =
            media.is_some() || copy.is_some() || condition.is_some() || !recipients.is_empty();
        if parent.message.copy.is_some() {
            return Err(Error::Conflict(
                "copies of a post cannot be edited, only deleted".to_owned(),
            ));
        } else if !correction.changes_message() || changes_more || correction.changes_time() {
            return invalid(
                "say what to change: the text, the parse mode, the fields or the buttons",
            );
        }
        let mut job = parent.derived(Kind::Edit, self.now());
        job.message = parent.message.corrected(&correction);
        self.check_text(&Job { id, is_damaged: parent.is_damaged, ..job.clone() })?;
        self.amend(&parent, job, PostAction::Edit("1")).await
    }

    /// Starts a job that deletes each copy that this one has sent so far.
    ///
    /// # Errors
    /// If the job has no such copies, or the platform cannot delete them.
    pub async fn delete_sent(&self, id: JobId) -> Result<JobView> {
        let parent = self.job(id).await?;
        self.amend(&parent, parent.derived(Kind::Delete, self.now()), PostAction::Delete("1")).await
    }

    async fn amend(&self, parent: &Job, mut job: Job, action: PostAction<'_>) -> Result<JobView> {
        if parent.kind != Kind::Send {
            let only =
                "only the copies of a job with a list, or of one run of a schedule, can be changed";
            return Err(Error::Conflict(only.to_owned()));
        } else if let Some((bot, _)) = &parent.earlier_bot {
            // Under another bot, a message's id may be that of another message.
            let why = format!(
                "the bot {bot} has sent some of its copies, and the bot {} cannot change those",
                parent.bot
            );
            return Err(Error::Conflict(why));
        }
        // A recipient that has failed may have got the first parts of its message.
        let is_shown = |it: &Item| it.stage == Stage::Sent || !it.detail.messages.is_empty();
        let found = self
            .pages(parent.id, Stage::ALL.into())
            .try_filter_map(|page| ready(Ok(page.into_iter().find(is_shown))));
        let sent = pin!(found).try_next().await?;
        let sent = sent.ok_or_else(|| Error::Conflict("the job has sent nothing".into()))?;
        let sender = self.sender_of(parent)?;
        let to = Addressee { token: "", row: sent.row(&job.message.columns) };
        let writer = checked_writer(&job.message, &sender)?;
        writer.write(&sender, action, to).map_err(Error::Conflict)?;

        // Repeating an edit or a delete does no harm.
        job.options =
            SendOptions { at_least_once: true, fit: parent.options.fit, ..SendOptions::default() };
        (job.budget, job.step, job.duplicates) = (None, Duration::ZERO, 0);
        job.lifetime = job.lifetime.max(super::DEFAULT_LIFETIME);
        (job.estimated_seconds, job.seconds_each, job.audience) = (0.0, None, None);
        // Neither notifies anybody, so they go at any hour.
        let zone = parent.timetable.common_zone().map(str::to_owned);
        job.timetable = Timetable { zone, ..Timetable::default() };
        let (due, expires, mut digests) = (job.start, job.start + job.lifetime, HashSet::new());
        let is_joined = parent.options.digests;
        let items = self.copies(parent.id, move |Item { number, chat, detail, .. }| {
            let Detail { cells, values, messages: targets, .. } = detail;
            let is_new = !is_joined || digests.insert((chat.clone(), targets.clone()));
            (is_new && !targets.is_empty()).then(|| {
                let detail = Detail { cells, values, targets, ..Detail::default() };
                Item { number, stage: Stage::Ready, chat, line: None, due, expires, detail }
            })
        });
        let job = self.load(job, items, |_, _| Ok(())).await?;
        Ok(self.view(&job))
    }

    /// Starts the run that is due, or records that it was missed.
    pub(crate) async fn recur(&self, schedule: &Job, due: &Recurrence) -> Result<()> {
        let (now, mut next) = (self.now(), due.clone());
        let (latest, mut run) = (due.latest(now)?, schedule.run_at(due, now)?);
        let (unfinished, is_by_zone) =
            (self.unfinished_runs(schedule).await?, run.timetable.has_zone_column());
        // A run across zones takes over a day, so it may overlap the next.
        let is_busy = !unfinished.is_empty() && !is_by_zone;
        let last_start =
            if is_by_zone { due.next_run + Recurrence::ZONES_APART } else { due.next_run };
        let missed = match () {
            () if latest > due.occurrence || now >= last_start + due.lateness => {
                Some("its time had passed when the outbox next ran")
            }
            () if is_busy => Some("the run before it had not finished"),
            () => None,
        };
        // Of several times that have passed, only the last can still be in time.
        let after =
            if latest > due.occurrence { latest - Duration::from_secs(1) } else { due.occurrence };
        let is_last = next.advance(after).is_err();

        let (id, revision, due) = (schedule.id, schedule.revision, due.clone());
        let advance_schedule = move |tables: &mut dyn Tables, run: Option<JobId>| {
            let mut tx = JobTransaction::open(tables, id, now)?;
            let job = &mut tx.job;
            let is_same = job.revision == revision && job.recurrence.as_ref() == Some(&due);
            if job.phase != Phase::Active || !is_same {
                return Err(Error::Conflict("the schedule has changed".to_owned()));
            }
            if run.is_some() {
                (next.last_run, next.earlier_runs) = (run, unfinished);
            }
            job.recurrence = Some(next);
            job.phase = if is_last { Phase::Late } else { job.phase };
            tx.close().map(drop)
        };
        let Some(why) = missed else {
            let (times, rules) = (run.timetable.row_times().map_err(Error::Invalid)?, run.clone());
            let items = self.copies(schedule.items_id(), |mut item| {
                rules.take_into_run(&mut item, schedule.start, &times);
                (!rules.is_too_new_for(&item)).then_some(item)
            });
            return self
                .load(run, items, |tables, run| advance_schedule(tables, Some(run)))
                .await
                .map(drop);
        };
        let recipients = schedule.counts.recipients;
        run.counts = Counts { recipients, expired: recipients, ..Counts::default() };
        (run.phase, run.finished, run.trouble) = (Phase::Late, Some(now), Some(why.to_owned()));
        tracing::warn!(job = id, due = run.start.text(), "a run was left out: {why}");
        let record = self.0.storage.run(move |tables| {
            advance_schedule(tables, None)?;
            Ok(tables.add_job(&run.to_row()?).map(drop)?)
        });
        record.await?;
        self.0.totals.lock().ended.expired += recipients;
        Ok(())
    }

    fn copies(
        &self,
        job: JobId,
        mut copy: impl FnMut(Item) -> Option<Item>,
    ) -> impl Stream<Item = Result<Vec<ItemRow>>> {
        self.pages(job, Stage::ALL.into()).and_then(move |page| {
            ready(page.into_iter().filter_map(&mut copy).map(Item::into_row).collect())
        })
    }
}
