//! What a stored job's message looks like, as it is or as a correction would make it.

use super::message_check::checked_writer;
use super::survey::Preview;
use crate::error::{Error, Result};
use crate::storage::Stage;
use crate::template::RowRef;
use crate::{Correction, JobId, Kind, Outbox};

impl Outbox {
    /// The message for a job's first recipient, with a correction that is not stored. A job that
    /// has no recipients yet shows each column's name in its place.
    ///
    /// # Errors
    /// If the job has no message, or the corrected one is wrong.
    pub async fn preview(&self, id: JobId, correction: &Correction) -> Result<Preview> {
        let mut job = self.job(id).await?;
        if matches!(job.kind, Kind::Queue | Kind::Delete) {
            return Err(Error::Conflict("this job has no message of its own".to_owned()));
        }
        job.message = job.message.corrected(correction);
        self.check_text(&job)?;
        let (sender, columns) = (self.sender_of(&job)?, &job.message.columns);
        let items = self.page(job.items_id(), 0, Stage::ALL.into(), 100).await?;
        // The row of a chat that was left out is not kept.
        let row = match items.iter().find(|item| !item.detail.is_left_out) {
            Some(item) => item.row(columns),
            None => {
                let chat = sender.profile().posting().example_address();
                RowRef { chat, columns, cells: columns, ..RowRef::default() }
            }
        };
        Preview::of(&checked_writer(&job.message, &sender)?, &sender, row).map_err(Error::Invalid)
    }
}
