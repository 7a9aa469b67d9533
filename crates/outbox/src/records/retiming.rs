//! Gives a job's items their new times, a batch to a transaction. How far that has got is in the
//! job's record, so a crash cannot leave half of them at the old time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Item, JobTransaction};
use crate::error::Result;
use crate::moment::Moment;
use crate::storage::{BATCH, ItemFilter, Stage};
use crate::time::RowTime;

/// A change of a job's times that is under way. Nothing is sent until it is through.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Retiming {
    /// The last item that has its new time.
    pub(crate) after: i64,
    /// Whether each item's own start and zone are read from its row again.
    pub(crate) rereads_rows: bool,
    /// Whether a chat's posts may now be due in another order than that of their numbers.
    pub(crate) reorders: bool,
    /// How much of a step or a spread is behind the job, so that the rest begins at the new start.
    pub(crate) elapsed: Duration,
    /// The start of a job whose items were stored without their offsets. They count from this.
    pub(crate) old_start: Option<Moment>,
}

impl Retiming {
    /// An item's offset from the job's old start.
    pub(crate) fn offset_of(&self, item: &Item) -> Duration {
        let implied = self.old_start.map(|start| item.detail.slot.unwrap_or(item.due).since(start));
        item.detail.offset.or(implied.filter(|_| item.detail.start.is_none())).unwrap_or_default()
    }
}

impl JobTransaction<'_> {
    /// Retimes the next batch of items, if a change is under way. Tells whether more are left.
    pub(crate) fn retime_batch(&mut self) -> Result<bool> {
        let Some(retiming) = self.job.retiming else { return Ok(false) };
        let waiting = [Stage::Behind, Stage::Ready, Stage::Claimed, Stage::Flying];
        let items = self.items(ItemFilter::After(retiming.after, &waiting), BATCH)?;
        let last = items.last().filter(|_| items.len() == BATCH).map(|item| item.number);
        let times = self.job.timetable.row_times().ok().filter(|_| retiming.rereads_rows);
        // The rest of a message that is partly out goes now.
        for mut item in items.into_iter().filter(|item| item.detail.parts == 0) {
            let offset = retiming.offset_of(&item).saturating_sub(retiming.elapsed);
            item.detail.offset = Some(offset).filter(|offset| !offset.is_zero());
            if let Some(Ok(time)) =
                times.as_ref().map(|it| it.of(item.row(&self.job.message.columns)))
            {
                let start = if item.detail.is_pinned { item.detail.start } else { time.start };
                item.set_time(RowTime { start, ..time });
            }
            if retiming.reorders {
                self.leave_line(&mut item);
            }
            let was_waiting = item.due > self.now;
            self.job.set_due(&mut item);
            // An item that the old hours have kept waiting is not late.
            if was_waiting {
                item.expires = item.expires.max(self.now + self.job.timetable.grace);
            }
            let stage = item.stage;
            self.put(item, stage)?;
        }
        self.job.retiming = last.map(|after| Retiming { after, ..retiming });
        if last.is_none() {
            self.align_start()?;
        }
        Ok(last.is_some())
    }

    /// Makes the start of a job that has not begun the time of its first item.
    pub(crate) fn align_start(&mut self) -> Result<()> {
        if let Some(first) = self.items(ItemFilter::Due(i64::MAX), 1)?.pop()
            && self.job.start > self.now
        {
            self.job.start = first.due.max(self.now);
        }
        Ok(())
    }
}
