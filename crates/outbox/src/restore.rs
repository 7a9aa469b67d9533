//! A storage that comes from a backup does not know what was sent after the backup was made.

use crate::JobId;
use crate::desk::transact;
use crate::error::Result;
use crate::records::{Job, Phase, Stop};
use crate::storage::{Shelf, Storage};

const WARNING: &str = "it was restored from a backup, and what was pending then may have been sent \
                       since: resume it to send that anyway, or cancel it";

/// Pauses every unfinished job and queue, each with a warning that resuming it may send duplicates.
/// Tells how many are paused. Call it before the storage is opened as an outbox. It blocks.
///
/// # Errors
/// If the storage fails. Then no job has been paused.
pub fn pause_restored(storage: &mut dyn Storage) -> Result<usize> {
    transact(storage, |tables| {
        let mut paused = 0;
        for row in tables.jobs(Shelf::Unfinished(JobId::MAX), usize::MAX)? {
            let may_send = |job: &Job| {
                !job.is_damaged && matches!(job.phase, Phase::Active | Phase::Paused(_))
            };
            if let Some(mut job) = tables.job(row.id)?.map(Job::from).filter(may_send) {
                (job.phase, job.is_restored) = (Phase::Paused(Stop::Operator), true);
                job.trouble = Some(WARNING.to_owned());
                tables.put_job(&job.to_row()?)?;
                paused += 1;
            }
        }
        Ok(paused)
    })
}
