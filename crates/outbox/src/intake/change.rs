//! Writes a checked correction into its job's record, which may have moved on meanwhile.

use crate::Kind;
use crate::error::{Error, Result};
use crate::records::{Job, JobTransaction, Phase, Stop};

/// A correction that has been checked.
pub(super) struct Change {
    /// The job as it is to be.
    pub(super) job: Job,
    pub(super) has_new_message: bool,
    pub(super) has_new_times: bool,
    pub(super) has_new_list: bool,
    /// Whether its rows were read, so that its estimate is new.
    pub(super) is_planned: bool,
    /// The files that have been stored for it.
    pub(super) files: Vec<i64>,
}

impl JobTransaction<'_> {
    /// `revision` is that of the job when the change was checked.
    pub(super) fn apply(&mut self, change: Change, revision: u32) -> Result<()> {
        let (Change { job: new, has_new_message, has_new_times, has_new_list, .. }, job) =
            (&change, &mut self.job);
        job.ensure_not_cancelled()?;
        if *has_new_times || *has_new_list {
            job.ensure_unfinished()?;
        }
        let began = |job: &Job| job.audience.as_ref().map(|cursor| cursor.began);
        if job.revision != revision || !has_new_list && began(job) != began(new) {
            return Err(Error::Conflict(format!(
                "job {} has changed meanwhile: try again",
                job.id
            )));
        }
        job.revision += 1;
        (job.message, job.condition) = (new.message.clone(), new.condition.clone());
        if *has_new_list || began(job) == Some(None) {
            job.audience.clone_from(&new.audience);
        }
        if *has_new_list {
            (job.list_in, job.counts) = (new.list_in, new.counts);
            (job.duplicates, job.step) = (new.duplicates, new.step);
        }
        if *has_new_times {
            (job.timetable, job.retiming) = (new.timetable.clone(), new.retiming);
            (job.start, job.start_by) = (new.start, new.start_by);
            if let Some((own, new)) = job.recurrence.as_mut().zip(new.recurrence.clone())
                && (own.cron != new.cron || own.zone != new.zone)
            {
                (own.cron, own.zone) = (new.cron, new.zone);
                (own.occurrence, own.next_run) = (new.occurrence, new.next_run);
            }
        }
        if change.is_planned && (*has_new_times || job.kind == Kind::Schedule) {
            (job.estimated_seconds, job.seconds_each) = (new.estimated_seconds, new.seconds_each);
        }
        let id = job.id;
        change.files.iter().try_for_each(|file| self.tables.adopt_file(*file, id))?;
        if *has_new_message {
            self.job.rejections = 0;
            if self.job.phase == Phase::Paused(Stop::Payload) {
                return self.reactivate();
            }
        }
        Ok(())
    }
}
