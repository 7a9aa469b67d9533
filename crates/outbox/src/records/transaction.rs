use std::collections::BTreeMap;

use super::{Item, Job, Kind, Phase};
use crate::JobId;
use crate::error::{Error, Result};
use crate::moment::Moment;
use crate::storage::{ItemFilter, ItemRow, Stage, Tables};

/// One job, open for changes within a transaction.
///
/// It keeps two things true: the job's counts are those of its items, and each line with an item
/// that has not ended has exactly one head.
pub(crate) struct JobTransaction<'t> {
    pub(crate) tables: &'t mut dyn Tables,
    pub(crate) job: Job,
    pub(crate) now: Moment,
    as_opened: String,
    unwritten: BTreeMap<i64, ItemRow>,
    /// The lines that may have lost their head, and the earliest that each one's next may go.
    changed_lines: BTreeMap<i64, Moment>,
}

impl<'t> JobTransaction<'t> {
    pub(crate) fn open(tables: &'t mut dyn Tables, id: JobId, now: Moment) -> Result<Self> {
        let tx = Self::open_any(tables, id, now)?;
        if tx.job.phase == Phase::Loading { Err(Error::NoSuchJob(id)) } else { Ok(tx) }
    }

    /// As [`JobTransaction::open`], but not a damaged job: writing it would destroy what is left of
    /// its record.
    pub(crate) fn open_to_change(
        tables: &'t mut dyn Tables,
        id: JobId,
        now: Moment,
    ) -> Result<Self> {
        let tx = Self::open(tables, id, now)?;
        if tx.job.is_damaged { Err(Error::Damaged(id)) } else { Ok(tx) }
    }

    /// As [`JobTransaction::open`], but also opens a job that is still loading.
    pub(crate) fn open_any(tables: &'t mut dyn Tables, id: JobId, now: Moment) -> Result<Self> {
        let row = tables.job(id)?.ok_or(Error::NoSuchJob(id))?;
        let (as_opened, (unwritten, changed_lines)) = (row.data.clone(), Default::default());
        Ok(Self { tables, job: row.into(), now, as_opened, unwritten, changed_lines })
    }

    pub(crate) fn items(&mut self, filter: ItemFilter<'_>, limit: usize) -> Result<Vec<Item>> {
        self.flush()?;
        self.read(filter, limit)
    }

    /// Writes the changed items, and makes the next item ready in each line that has lost its head.
    fn flush(&mut self) -> Result<()> {
        self.write()?;
        while let Some((line, not_before)) = self.changed_lines.pop_first() {
            if self.read(ItemFilter::Head(line), 1)?.is_empty()
                && let Some(mut next) = self.read(ItemFilter::Behind(line), 1)?.pop()
            {
                next.due = next.due.max(not_before);
                self.put(next, Stage::Ready)?;
            }
        }
        self.write()
    }

    pub(crate) fn put(&mut self, mut item: Item, stage: Stage) -> Result<()> {
        self.job.counts.shift(std::mem::replace(&mut item.stage, stage), stage);
        self.unwritten.insert(item.number, item.into_row()?);
        Ok(())
    }

    /// Makes an item wait, in its old place in its line.
    pub(crate) fn requeue(&mut self, item: Item) -> Result<()> {
        let Some(line) = item.line else { return self.put(item, Stage::Ready) };
        self.changed_lines.entry(line).or_default();
        self.put(item, Stage::Behind)
    }

    /// Takes an item out of its line, so that it and the others go each at its own time.
    pub(crate) fn leave_line(&mut self, item: &mut Item) {
        if let Some(line) = item.line.take() {
            self.changed_lines.entry(line).or_default();
        }
        item.stage = item.stage.max(Stage::Ready);
    }

    /// Counts one more item, and gives its number. The caller stores it.
    pub(crate) fn count_new_item(&mut self) -> i64 {
        let counts = &mut self.job.counts;
        (counts.recipients, counts.pending) = (counts.recipients + 1, counts.pending + 1);
        counts.recipients.cast_signed()
    }

    /// Gives an item that has ended a new lifetime.
    pub(crate) fn revive(&mut self, mut item: Item) -> Result<()> {
        item.due = item.due.max(self.now);
        item.expires = item.due + self.job.lifetime;
        let detail = &mut item.detail;
        (detail.reason, detail.ended, detail.setbacks, detail.bad_payload) = Default::default();
        self.requeue(item)
    }

    /// An item that may have got through ends as unknown, whatever stopped its later attempts.
    pub(crate) fn end(
        &mut self,
        mut item: Item,
        stage: Stage,
        reason: Option<String>,
    ) -> Result<()> {
        let (detail, is_sent) = (&mut item.detail, stage == Stage::Sent);
        let stage = if detail.in_doubt && !is_sent { Stage::Unknown } else { stage };
        if !is_sent && self.job.kind == Kind::Queue {
            self.job.last_lost = Some(self.now);
            self.job.changes.last_reason.clone_from(&reason);
        }
        (detail.reason, detail.ended, detail.wait) = (reason, Some(self.now), None);
        *self.job.changes.ended.of(stage) += 1;
        if is_sent {
            (detail.call, detail.in_doubt) = (None, false);
            detail.files.drain(..).try_for_each(|file| self.tables.remove_file(file))?;
        }
        if let Some(line) = item.line {
            let not_before = self.changed_lines.entry(line).or_default();
            if !self.job.step.is_zero() && matches!(stage, Stage::Sent | Stage::Unknown) {
                *not_before = self.now + self.job.step;
            }
        }
        self.put(item, stage)
    }

    /// Notes in the job that sent a message that this one has deleted it, so that no later edit or
    /// delete looks for it. An item has the same number in both.
    pub(crate) fn forget_message_in_parent(&mut self, number: i64, id: &str) -> Result<()> {
        let Some(parent) = self.job.parent else { return Ok(()) };
        let row = self.tables.items(parent, ItemFilter::Numbers(&[number]), 1)?.pop();
        // Only an item that was sent can no longer be changed by its own job meanwhile.
        let Some(mut item) = row.map(Item::from).filter(|it| it.stage == Stage::Sent) else {
            return Ok(());
        };
        item.detail.messages.retain(|other| other != id);
        Ok(self.tables.put_items(parent, &[item.into_row()?])?)
    }

    /// Writes all that has changed, and gives the job as it now stands.
    pub(crate) fn close(mut self) -> Result<Job> {
        self.flush()?;
        let (ended, job) = (self.job.finished, &mut self.job);
        let was_finished = ended.is_some();
        // A schedule's new list is stored under a hidden job, so only the counts change.
        match job.phase {
            _ if job.list_in.is_none() => {}
            Phase::Cancelled => job.counts.cancelled += std::mem::take(&mut job.counts.pending),
            Phase::Late => job.counts.expired += std::mem::take(&mut job.counts.pending),
            _ => {}
        }
        job.finished = match job.counts.pending {
            0 if job.phase != Phase::Loading && !job.awaits_audience() => {
                job.finished.or(Some(self.now))
            }
            _ => None,
        };
        match (ended, job.finished) {
            // A queue that was empty was not waiting for anything.
            (Some(_), None) if job.kind == Kind::Queue => job.account.open(self.now, job.start),
            (Some(ended), None) => job.account.reopen(ended, self.now, job.start),
            (None, Some(now)) => job.account.close(now),
            _ => {}
        }
        let row = job.to_row()?;
        if row.data != self.as_opened || job.finished.is_some() != was_finished {
            self.tables.put_job(&row)?;
        }
        job.changes.has_finished = !was_finished && job.finished.is_some();
        Ok(self.job)
    }

    fn read(&mut self, filter: ItemFilter<'_>, limit: usize) -> Result<Vec<Item>> {
        if limit == 0 {
            return Ok(Vec::new());
        }
        Ok(self.tables.items(self.job.id, filter, limit)?.into_iter().map(Item::from).collect())
    }

    fn write(&mut self) -> Result<()> {
        let rows: Vec<_> = std::mem::take(&mut self.unwritten).into_values().collect();
        if rows.is_empty() { Ok(()) } else { Ok(self.tables.put_items(self.job.id, &rows)?) }
    }
}
