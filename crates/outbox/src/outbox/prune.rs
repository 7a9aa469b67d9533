//! Finished jobs are kept for a while, and then removed.

use std::time::Duration;

use crate::error::Result;
use crate::records::{Job, Phase};
use crate::storage::{BATCH, ItemFilter, JobFilter, Stage, Tables};
use crate::{JobId, Kind, Outbox};

/// Jobs that are kept only briefly are looked for more often, so that they go soon after their time.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(10);
const EVERY: Duration = Duration::from_secs(10 * 60);
/// No job or file takes this long to be written, so its writer has died.
const ABANDONED: Duration = Duration::from_secs(60 * 60);

impl Outbox {
    pub(crate) async fn keep_pruning(self) {
        loop {
            // The worker has logged a failure, and the next turn tries again.
            _ = self.prune().await;
            tokio::time::sleep((self.caps().keep / 4).clamp(SHORTEST_INTERVAL, EVERY)).await;
        }
    }

    async fn prune(&self) -> Result<()> {
        let now = self.now();
        let (cutoff, abandoned) = (now - self.caps().keep, now - ABANDONED);
        let is_old = move |job: &Job| job.finished.is_some_and(|finished| finished < cutoff);
        while let old @ [_, ..] = &self.jobs(JobFilter::FinishedBefore(cutoff.0), 100).await?[..] {
            for job in old {
                self.remove_job(job.id, is_old).await?;
            }
        }
        for job in self.unfinished_jobs().await? {
            if job.phase == Phase::Loading && job.created < abandoned {
                if !self.holds_a_list(&job).await? {
                    self.remove_job(job.id, |job| job.phase == Phase::Loading).await?;
                }
            } else if job.kind == Kind::Queue && job.created < cutoff {
                while self.prune_queue(job.id).await? {}
            }
        }
        self.0.storage.run(move |tables| Ok(tables.remove_stray_files(abandoned.0)?)).await
    }

    /// Whether a hidden job holds the list of a schedule that is still kept.
    async fn holds_a_list(&self, job: &Job) -> Result<bool> {
        let (Some(parent), id) = (job.parent, job.id) else { return Ok(false) };
        let schedule = self.0.storage.run(move |tables| Ok(tables.job(parent)?.map(Job::from)));
        Ok(schedule.await?.is_some_and(|it| it.list_in == Some(id) || it.is_damaged))
    }

    /// Removes the list that a schedule had before it was given another.
    pub(crate) async fn remove_old_list(&self, schedule: &Job) -> Result<()> {
        let id = schedule.id;
        if let Some(holder) = schedule.list_in {
            return self.remove_job(holder, |job| job.phase == Phase::Loading).await;
        }
        while self.0.storage.run(move |tables| remove_batch(tables, id)).await? {}
        Ok(())
    }

    /// Removes a job if `should_remove` says so. It is hidden first, so that nothing revives half
    /// of it.
    pub(crate) async fn remove_job(
        &self,
        id: JobId,
        should_remove: impl Fn(&Job) -> bool + Copy + Send + 'static,
    ) -> Result<()> {
        let batch = move |tables: &mut dyn Tables| {
            let job = tables.job(id)?.map(Job::from);
            let Some(job) = job.filter(should_remove) else { return Ok(false) };
            tables.put_job(&Job { phase: Phase::Loading, ..job }.to_row()?)?;
            if !remove_batch(tables, id)? {
                tables.remove_job(id)?;
            }
            Ok(true)
        };
        while self.0.storage.run(batch).await? {}
        Ok(())
    }

    /// Removes a batch of old calls from a queue, which may never finish and be pruned whole. Tells
    /// whether there may be more.
    async fn prune_queue(&self, id: JobId) -> Result<bool> {
        let cutoff = self.now() - self.caps().keep;
        let mut old = self.page(id, 0, Stage::ALL[Stage::Sent as usize..].into(), BATCH).await?;
        old.retain(|item| item.detail.ended.is_some_and(|ended| ended < cutoff));
        let removed = self.0.storage.run(move |tables| {
            // The lock keeps another node from reviving one of them meanwhile.
            tables.job(id)?;
            let numbers: Vec<_> = old.iter().map(|item| item.number).collect();
            let mut rows = tables.items(id, ItemFilter::Numbers(&numbers), numbers.len())?;
            rows.retain(|row| row.stage >= Stage::Sent);
            old.retain(|item| rows.binary_search_by_key(&item.number, |row| row.number).is_ok());
            for file in old.iter().flat_map(|item| &item.detail.files) {
                tables.remove_file(*file)?;
            }
            tables.remove_items(id, &old.iter().map(|item| item.number).collect::<Vec<_>>())?;
            Ok(!old.is_empty())
        });
        removed.await
    }
}

/// Removes some of a job's items, and tells whether there may be more.
fn remove_batch(tables: &mut dyn Tables, job: JobId) -> Result<bool> {
    let items = tables.items(job, ItemFilter::After(0, &Stage::ALL), BATCH)?;
    tables.remove_items(job, &items.iter().map(|item| item.number).collect::<Vec<_>>())?;
    Ok(items.len() == BATCH)
}
