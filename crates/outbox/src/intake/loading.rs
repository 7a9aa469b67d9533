//! A job is written in many short transactions, so that others go on, and then appears at once.

use futures_util::{Stream, TryStreamExt};

use crate::error::Result;
use crate::records::{Counts, Job, JobTransaction, Phase};
use crate::storage::{ItemRow, Tables};
use crate::{JobId, Outbox};

impl Outbox {
    /// Stores a job with its items. `finish` runs in the transaction that makes it active, before
    /// that writes anything, and may still refuse it.
    pub(super) async fn load(
        &self,
        job: Job,
        batches: impl Stream<Item = Result<Vec<ItemRow>>>,
        finish: impl FnOnce(&mut dyn Tables, JobId) -> Result<()> + Send + 'static,
    ) -> Result<Job> {
        let outbox = self.clone();
        let id = self.0.storage.run(move |tables| outbox.add_job(tables, &job)).await?;
        let loaded = async {
            let (count, now) = (self.store_items(id, batches).await?, self.now());
            let activate = self.0.storage.run(move |tables| {
                let mut tx = JobTransaction::open_any(tables, id, now)?;
                finish(tx.tables, id)?;
                (tx.job.phase, tx.job.counts) = (Phase::Active, Counts::waiting(count));
                tx.job.account.open(now, tx.job.start);
                tx.close()
            });
            activate.await
        };
        let loaded = loaded.await;
        match &loaded {
            Ok(job) => {
                self.log_and_count_changes(job);
                self.nudge(id);
            }
            // What cannot be removed now is pruned later.
            Err(_) => _ = self.remove_job(id, |job| job.phase == Phase::Loading).await,
        }
        loaded
    }

    /// Stores the items of a job that nobody sees yet, and tells how many there are.
    pub(super) async fn store_items(
        &self,
        id: JobId,
        batches: impl Stream<Item = Result<Vec<ItemRow>>>,
    ) -> Result<u64> {
        let count = batches.try_fold(0, |count, rows| async move {
            let (outbox, more) = (self.clone(), rows.len() as u64);
            let put = self.0.storage.run(move |tables| {
                outbox.check_room(tables)?;
                Ok(tables.put_items(id, &rows)?)
            });
            put.await.map(|()| count + more)
        });
        count.await
    }

    pub(super) fn add_job(&self, tables: &mut dyn Tables, job: &Job) -> Result<JobId> {
        if tables.count_unfinished(job.queue.is_some())? >= self.caps().jobs {
            return Err(self.reached("jobs"));
        }
        Ok(tables.add_job(&job.to_row()?)?)
    }

    pub(crate) fn check_room(&self, tables: &mut dyn Tables) -> Result<()> {
        if tables.size()? < self.caps().size { Ok(()) } else { Err(self.reached("outbox")) }
    }
}
