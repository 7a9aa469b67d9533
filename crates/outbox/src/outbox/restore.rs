//! A storage that comes from a backup does not know what was sent after the backup was made.

use crate::error::Result;
use crate::records::{Job, Phase, Stop};
use crate::storage::{JobFilter, Storage, Tables};
use crate::storage_worker::transact;
use crate::{JobId, Outbox};

const WARNING: &str = "it was restored from a backup, and what was pending then may have been sent \
                       since: resume it to send that anyway, or cancel it";

/// Pauses every unfinished job and queue, each with a warning that resuming it may send duplicates.
/// Tells how many are paused. It is for a storage that is not open as an outbox, and it blocks.
///
/// # Errors
/// If the storage fails. Then no job has been paused.
pub fn pause_restored(storage: &mut dyn Storage) -> Result<usize> {
    transact(storage, pause_all)
}

impl Outbox {
    /// As [`pause_restored`], for an outbox that has not been [started](Self::start).
    ///
    /// # Errors
    /// If the storage fails. Then no job has been paused.
    pub async fn pause_restored(&self) -> Result<usize> {
        self.0.storage.run(pause_all).await
    }
}

fn pause_all(tables: &mut dyn Tables) -> Result<usize> {
    let mut paused = 0;
    for row in tables.jobs(JobFilter::Unfinished(JobId::MAX), usize::MAX)? {
        let may_send =
            |job: &Job| !job.is_damaged && matches!(job.phase, Phase::Active | Phase::Paused(_));
        let Some(mut job) = tables.job(row.id)?.map(Job::from).filter(may_send) else { continue };
        paused += 1;
        if job.is_restored {
            continue;
        }
        job.was_paused_before_backup = job.phase != Phase::Active;
        job.trouble = Some(match (job.was_paused_before_backup, job.trouble) {
            (false, _) => WARNING.to_owned(),
            (true, None) => format!("{WARNING}. It was paused before the backup too"),
            (true, Some(cause)) => {
                format!("{WARNING}. It was paused before the backup too: {cause}")
            }
        });
        // With its old cause, a new token or a correction would resume it unasked.
        (job.phase, job.is_restored) = (Phase::Paused(Stop::Operator), true);
        tables.put_job(&job.to_row()?)?;
    }
    Ok(paused)
}
