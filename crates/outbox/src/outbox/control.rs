//! What an operator can do to a job. What is done to a schedule is done to its unfinished runs too.

use futures_util::TryStreamExt;

use crate::error::{Error, Result, invalid};
use crate::outbox::view::stages;
use crate::records::{Item, Job, JobTransaction, Phase, Stop, Wait};
use crate::senders::Bot;
use crate::storage::{ItemFilter, Stage};
use crate::{Counts, JobId, JobView, Kind, Outbox, State};

impl Outbox {
    /// Stops a job. Once this returns, no more of its calls leave.
    ///
    /// # Errors
    /// If it has ended.
    pub async fn pause(&self, id: JobId) -> Result<JobView> {
        let paused = self.change(id, |tx| {
            tx.job.ensure_unfinished()?;
            tx.job.phase = Phase::Paused(Stop::Operator);
            Ok(())
        });
        paused.await?;
        self.apply_to_runs(id, |run| self.pause(run)).await
    }

    /// Lets a job go on, and has it look again at the recipients that it has put off.
    ///
    /// # Errors
    /// If it has ended.
    pub async fn resume(&self, id: JobId) -> Result<JobView> {
        self.change(id, |tx| tx.job.ensure_unfinished().and_then(|()| tx.reactivate())).await?;
        self.bring_forward(id, |_| true).await?;
        self.apply_to_runs(id, |run| self.resume(run)).await
    }

    /// Has every job look again at the recipients that it has put off for a pause. Jobs do so by
    /// themselves when a freeze is lifted, so this is for one that was lifted while no outbox ran.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn recheck_pauses(&self) -> Result<()> {
        for job in self.unfinished_jobs().await? {
            if let Err(error @ Error::Storage(_)) = self.recheck_pauses_of(job.id).await {
                return Err(error);
            }
        }
        Ok(())
    }

    pub(crate) async fn recheck_pauses_of(&self, id: JobId) -> Result<()> {
        self.bring_forward(id, |item| item.detail.wait == Some(Wait::PlatformPause)).await
    }

    /// Makes items that were put off due again. The pacer still knows each freeze, so none of them
    /// goes early unless that was lifted.
    async fn bring_forward(&self, id: JobId, is_wanted: fn(&Item) -> bool) -> Result<()> {
        let now = self.now();
        let is_put_off = move |it: &Item| it.detail.slot.is_some() && it.due > now && is_wanted(it);
        let revised = self.revise(id, vec![Stage::Ready], is_put_off, |tx, mut item| {
            item.due = item.detail.slot.take().unwrap_or(item.due);
            tx.put(item, Stage::Ready)
        });
        revised.await
    }

    /// Ends a job for good. Calls in flight finish.
    ///
    /// # Errors
    /// If it has finished.
    pub async fn cancel(&self, id: JobId) -> Result<JobView> {
        if self.job(id).await?.is_damaged {
            self.replace_damaged(id).await?;
        }
        let cancelled = self.change(id, |tx| {
            if tx.job.phase != Phase::Cancelled {
                tx.job.ensure_unfinished()?;
            }
            (tx.job.phase, tx.job.trouble) = (Phase::Cancelled, None);
            Ok(())
        });
        if cancelled.await?.list_in.is_none() {
            let waiting = vec![Stage::Behind, Stage::Ready];
            self.revise(id, waiting, |_| true, |tx, item| tx.end(item, Stage::Cancelled, None))
                .await?;
        }
        self.apply_to_runs(id, |run| self.cancel(run)).await
    }

    /// Gives a damaged job the record of a cancelled one, with the counts that its items have.
    async fn replace_damaged(&self, id: JobId) -> Result<()> {
        let counts =
            self.pages(id, Stage::ALL.into()).try_fold(Counts::default(), |mut counts, page| {
                counts.recipients += page.len() as u64;
                page.iter().for_each(|item| *counts.of(item.stage) += 1);
                std::future::ready(Ok(counts))
            });
        let (counts, now) = (counts.await?, self.now());
        let replaced = self.0.storage.run(move |tables| {
            let mut tx = JobTransaction::open(tables, id, now)?;
            let job = &mut tx.job;
            if std::mem::take(&mut job.is_damaged) {
                (job.phase, job.counts) = (Phase::Cancelled, counts);
                (job.created, job.start) = (now, now);
                job.account.open(now, now);
            }
            tx.close().map(drop)
        });
        replaced.await
    }

    /// Gives a job a new token. One that paused for its token goes on.
    ///
    /// # Errors
    /// If the token is none.
    pub async fn replace_token(&self, id: JobId, token: &str) -> Result<JobView> {
        let (job, token) = (self.job(id).await?, token.trim());
        if job.is_damaged {
            return Err(Error::Damaged(id));
        }
        let bot = Bot::of(&*self.0.senders, &job.platform, token)?;
        let sealed = self.0.key.seal(&token)?;
        let replaced = self.change(id, |tx| {
            let job = &mut tx.job;
            // A file's id holds for one bot only.
            if job.bot != bot.label {
                job.file_ids.clear();
                job.bot_name = None;
                job.note_new_bot(&bot.label);
            }
            (job.token, job.bot, job.fingerprint) = (sealed, bot.label, bot.fingerprint);
            job.revision += 1;
            // Whoever still has the old token must not get to send under the new one.
            job.queue = job.queue.map(|_| job.queue_key());
            if job.phase == Phase::Paused(Stop::Token) { tx.reactivate() } else { Ok(()) }
        });
        replaced.await?;
        self.apply_to_runs(id, |run| self.replace_token(run, token)).await
    }

    /// Gives the recipients in these states another try. An unknown one may then get two copies.
    ///
    /// # Errors
    /// If the job was cancelled, or a state is not one to try again.
    pub async fn retry(&self, id: JobId, states: &[State]) -> Result<JobView> {
        let has_ended_unsent =
            |it: &State| matches!(it, State::Failed | State::Unknown | State::Expired);
        if states.is_empty() || !states.iter().all(has_ended_unsent) {
            return invalid("say whom to try again: any of failed, unknown and expired");
        }
        let reopened = self.change(id, |tx| {
            tx.job.ensure_not_cancelled()?;
            if tx.job.phase == Phase::Late { tx.reactivate() } else { Ok(()) }
        });
        reopened.await?;
        self.revise(id, stages(states), |_| true, |tx, item| tx.revive(item)).await?;
        self.show(id).await
    }

    /// Does `same` to a schedule's unfinished runs, and gives the job as it then stands.
    async fn apply_to_runs<F>(&self, id: JobId, same: impl Fn(JobId) -> F) -> Result<JobView>
    where
        F: Future<Output = Result<JobView>>,
    {
        let job = self.job(id).await?;
        for run in self.unfinished_runs(&job).await? {
            match Box::pin(same(run)).await {
                // A conflict means that the run has just ended.
                Ok(_) | Err(Error::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.view(&job))
    }

    pub(crate) async fn unfinished_runs(&self, schedule: &Job) -> Result<Vec<JobId>> {
        let Some(recurrence) = &schedule.recurrence else { return Ok(Vec::new()) };
        let mut unfinished = Vec::new();
        for id in recurrence.earlier_runs.iter().copied().chain(recurrence.last_run) {
            match self.job(id).await {
                Ok(run) => unfinished.extend(run.finished.is_none().then_some(id)),
                Err(Error::NoSuchJob(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(unfinished)
    }

    /// Changes a job in one transaction, and gives it as it then stands.
    pub(crate) async fn change(
        &self,
        id: JobId,
        change: impl FnOnce(&mut JobTransaction<'_>) -> Result<()> + Send + 'static,
    ) -> Result<Job> {
        let now = self.now();
        let changed = self.0.storage.run(move |tables| {
            let mut tx = JobTransaction::open_to_change(tables, id, now)?;
            change(&mut tx)?;
            tx.close()
        });
        let changed = changed.await;
        // A commit that seems to have failed may have worked.
        if matches!(changed, Ok(_) | Err(Error::Storage(_))) {
            self.0.runners.revoke_clearances(id);
            self.nudge(id);
        }
        changed.inspect(|job| self.log_and_count_changes(job))
    }

    /// Changes the items at these stages for which `is_wanted` holds, a batch to a transaction.
    pub(crate) async fn revise(
        &self,
        id: JobId,
        stages: Vec<Stage>,
        is_wanted: impl Fn(&Item) -> bool,
        revise: fn(&mut JobTransaction<'_>, Item) -> Result<()>,
    ) -> Result<()> {
        let mut pages = std::pin::pin!(self.pages(id, stages.clone()));
        while let Some(page) = pages.try_next().await? {
            let numbers: Vec<_> =
                page.iter().filter(|it| is_wanted(it)).map(|it| it.number).collect();
            if numbers.is_empty() {
                continue;
            }
            let stages = stages.clone();
            let batch = self.change(id, move |tx| {
                let mut items = tx.items(ItemFilter::Numbers(&numbers), numbers.len())?;
                items.retain(|item| stages.contains(&item.stage));
                items.into_iter().try_for_each(|item| revise(tx, item))
            });
            batch.await?;
        }
        Ok(())
    }
}

impl JobTransaction<'_> {
    /// Makes the job active again. Its lateness limit no longer applies once its start has passed,
    /// because the operator has chosen to start it late. A schedule skips the runs that it missed.
    pub(crate) fn reactivate(&mut self) -> Result<()> {
        let (job, now) = (&mut self.job, self.now);
        if let Some(recurrence) = job.recurrence.as_mut().filter(|it| it.next_run < now) {
            recurrence.advance(now)?;
        }
        job.start_by = job.start_by.filter(|_| job.start > now);
        (job.phase, job.trouble, job.rejections) = (Phase::Active, None, 0);
        (job.is_restored, job.was_paused_before_backup) = (false, false);
        Ok(())
    }
}

impl Job {
    /// Remembers that another bot has sent some of its copies. Where bots have no public id, a new
    /// token cannot be told from a new bot.
    fn note_new_bot(&mut self, label: &str) {
        let reached = self.counts.sent + self.counts.unknown;
        if self.earlier_bot == Some((label.to_owned(), reached)) {
            self.earlier_bot = None;
        } else if reached > 0 && self.bot != self.fingerprint {
            self.earlier_bot.get_or_insert((self.bot.clone(), reached));
        }
    }

    pub(crate) fn ensure_unfinished(&self) -> Result<()> {
        let is_going = self.finished.is_none() || self.kind == Kind::Queue;
        match self.phase {
            Phase::Active | Phase::Paused(_) if is_going => Ok(()),
            _ => Err(Error::Conflict(format!("job {} has ended", self.id))),
        }
    }

    pub(crate) fn ensure_not_cancelled(&self) -> Result<()> {
        match self.phase {
            Phase::Cancelled => Err(Error::Conflict(format!("job {} was cancelled", self.id))),
            _ => Ok(()),
        }
    }
}
