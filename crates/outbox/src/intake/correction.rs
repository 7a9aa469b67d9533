//! Changes what a job says, when it goes, and whom a schedule goes to.

use std::collections::BTreeMap;
use std::sync::Arc;

use botpace_profile::PostAction;
use futures_util::TryStreamExt;

use super::change::Change;
use super::input::{self, Attachments, Input};
use super::message_check::checked_writer;
use super::plan::{Plan, PlanOptions};
use super::text_check::TextCheck;
use crate::error::{Error, Result, invalid};
use crate::list::ListOptions;
use crate::moment::Moment;
use crate::order::unless;
use crate::records::{Counts, Item, Job, Message, Retiming};
use crate::storage::{ItemFilter, Stage};
use crate::template::RowRef;
use crate::time::Timetable;
use crate::writer::Addressee;
use crate::{Correction, JobId, JobView, Kind, Outbox};

impl Outbox {
    /// Changes what a job has yet to send, or when. Recipients that failed for what it said get
    /// another try, and a job that paused for that goes on.
    ///
    /// # Errors
    /// If the correction is wrong, or is not one that this job can take.
    pub async fn correct(&self, id: JobId, correction: Correction) -> Result<JobView> {
        self.correct_with(id, correction, Attachments::default()).await
    }

    /// As [`Outbox::correct`], with new files or a schedule's new list. It goes on if the future is
    /// dropped.
    ///
    /// # Errors
    /// If the correction is wrong, or is not one that this job can take.
    pub async fn correct_with(
        &self,
        id: JobId,
        mut correction: Correction,
        attachments: Attachments,
    ) -> Result<JobView> {
        let (id_column, encoding) = (correction.id_column.take(), correction.encoding.take());
        let recipients = std::mem::take(&mut correction.recipients);
        let input =
            Input { attachments, recipients, list_options: ListOptions { id_column, encoding } };
        let outbox = self.clone();
        tokio::spawn(async move { outbox.correct_with_runs(id, correction, input).await }).await?
    }

    /// A schedule's unfinished runs get its new message and hours, unless those are for a new list.
    async fn correct_with_runs(
        &self,
        id: JobId,
        correction: Correction,
        input: Input,
    ) -> Result<JobView> {
        let (has_list, has_files) = (input.has_list(), !input.attachments.files.is_empty());
        let job = self.correct_one(id, &correction, input, BTreeMap::new()).await?;
        let of_run = Correction {
            at: None,
            cron: None,
            zone: None,
            date_order: None,
            condition: None,
            ..correction
        };
        if !has_list
            && !of_run.from_next_run
            && (of_run.changes_message() || of_run.changes_time() || has_files)
        {
            for run in self.unfinished_runs(&job).await? {
                match self
                    .correct_one(run, &of_run, Input::default(), job.message.files.clone())
                    .await
                {
                    // A conflict means that the run has just ended.
                    Ok(_) | Err(Error::Conflict(_)) => {}
                    Err(Error::Invalid(why)) => {
                        return invalid(format!(
                            "the schedule has changed, but not its run, job {run}: {why}"
                        ));
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        self.show(id).await
    }

    /// `files` are those of its schedule, if the job is a run.
    async fn correct_one(
        &self,
        id: JobId,
        correction: &Correction,
        input: Input,
        files: BTreeMap<String, i64>,
    ) -> Result<Job> {
        let (old, input) = (self.finish_retiming(id).await?, Arc::new(input));
        let has_files = !input.attachments.files.is_empty() || !files.is_empty();
        check_applies(&old, correction, input.has_list(), has_files)?;
        let mut change = Change {
            job: old.clone(),
            has_new_message: correction.changes_message() || has_files || input.has_list(),
            has_new_times: correction.changes_time(),
            has_new_list: input.has_list(),
            is_planned: false,
            files: Vec::new(),
        };
        change.job.message.files.extend(files);
        let applied = async {
            self.prepare(&old, &mut change, correction, input).await?;
            let (change, revision) = (
                Change { job: change.job.clone(), files: change.files.clone(), ..change },
                old.revision,
            );
            self.change(id, move |tx| tx.apply(change, revision)).await
        };
        if let Err(error) = applied.await {
            // A list that was stored in vain is pruned later.
            self.discard_files(change.files).await;
            return Err(error);
        }
        if change.has_new_list {
            self.remove_old_list(&old).await?;
        }
        if change.has_new_message {
            self.revise(
                id,
                vec![Stage::Failed],
                |it| it.detail.bad_payload,
                |tx, it| tx.revive(it),
            )
            .await?;
        }
        self.finish_retiming(id).await
    }

    /// Checks a correction against the job's rows, and stores its files and its list.
    async fn prepare(
        &self,
        old: &Job,
        change: &mut Change,
        correction: &Correction,
        input: Arc<Input>,
    ) -> Result<()> {
        let Correction { media, buttons, copy, condition, .. } = correction;
        let (start, job) = (old.start, &mut change.job);
        let has_audience_to_read = job.has_audience_to_read();
        job.message = job.message.corrected(correction);
        job.condition = condition.clone().or(job.condition.take());
        // A change of text alone is checked on one made-up row, because the old text keeps going
        // out during the check.
        change.is_planned = job.kind != Kind::Edit
            && (change.has_new_list
                || change.has_new_times
                || has_audience_to_read
                || !input.attachments.files.is_empty()
                || media.is_some()
                || buttons.is_some()
                || copy.is_some());
        if !change.is_planned {
            return self.check_text(job);
        }
        if change.has_new_list {
            self.prepare_for_new_list(job).await?;
        }
        let first = self.first_pending(job).await?;
        let (now, has_begun) = (self.now(), job.kind == Kind::Send && start <= self.now());
        if change.has_new_times {
            job.take_new_times(correction, first.as_ref(), now)?;
        }
        let rereads_rows = job.retiming.is_some_and(|it| it.rereads_rows);
        let is_restarted = rereads_rows && (correction.at.is_some() || !has_begun);
        let stored = (!change.has_new_list && !has_audience_to_read).then(|| {
            let mut stages = vec![Stage::Behind, Stage::Ready, Stage::Claimed];
            stages.extend((change.has_new_message && !rereads_rows).then_some(Stage::Failed));
            // The time in a moved post's row may be long past, and no longer counts.
            let skips_moved = rereads_rows && !change.has_new_message;
            let pages = self.pages(job.items_id(), stages).map_ok(move |mut page| {
                page.retain(|item| !(skips_moved && item.detail.is_pinned));
                page.retain(|item| item.stage != Stage::Failed || item.detail.bad_payload);
                page
            });
            input::stored_rows(job.message.columns.clone(), pages)
        });
        let paid_stars =
            job.budget.map(|budget| budget.most as f64 * budget.price).filter(|it| *it > 0.0);
        let has_new_pattern = correction.cron.is_some() || correction.zone.is_some();
        let runs_after = if has_new_pattern { self.runs_made_until(old, job).await? } else { None };
        let plan_options = PlanOptions {
            paid_stars,
            allows_short_step: true,
            allows_past: !rereads_rows,
            runs_after,
        };
        let _turn = self.0.reading_lists.lock().await;
        let mut to_plan = job.clone();
        to_plan.timetable = job.timetable_or_implied();
        let mut plan = self.plan(to_plan, input.clone(), stored, plan_options).await?;
        self.store_files(&mut plan, &input, &mut change.files).await?;
        if job.kind == Kind::Schedule || has_begun && !is_restarted {
            if has_begun {
                plan.job.estimated_seconds += plan.job.start.max(now).since(start).as_secs_f64();
            }
            (plan.job.start, plan.job.start_by) = (start, job.start_by);
        }
        plan.job.retiming.iter_mut().for_each(|it| it.reorders = rereads_rows && plan.is_reordered);
        change.job = plan.job.clone();
        if change.has_new_list {
            change.job.duplicates = plan.survey.duplicates;
            self.load_list(&mut change.job, input, plan).await?;
        }
        Ok(())
    }

    /// A run across zones is made up to 26 hours before it goes. So when such a schedule gets a new
    /// pattern or zone, its next run must be on a later day than its last, or a day would get two.
    async fn runs_made_until(&self, old: &Job, new: &Job) -> Result<Option<Moment>> {
        let is_by_zone = old.timetable.has_zone_column() || new.timetable.has_zone_column();
        let Some((old, new)) =
            old.recurrence.as_ref().zip(new.recurrence.as_ref()).filter(|_| is_by_zone)
        else {
            return Ok(None);
        };
        let Some(id) = old.last_run else { return Ok(Some(Moment::default())) };
        match self.job(id).await {
            Ok(run) => {
                new.end_of_day(old, run.timetable_or_implied().start.min(run.created)).map(Some)
            }
            Err(Error::NoSuchJob(_)) => Ok(Some(Moment::default())),
            Err(error) => Err(error),
        }
    }

    /// Checks a new text on a made-up row.
    pub(super) fn check_text(&self, job: &Job) -> Result<()> {
        let (sender, message) = (self.sender_of(job)?, &job.message);
        let posting = sender.profile().posting();
        checked_writer(message, &sender)?
            .check_columns(&message.columns)
            .map_err(Error::Invalid)?;
        // Buttons are skipped, because a made-up cell gives no valid URL.
        let writer = checked_writer(&Message { buttons: Vec::new(), ..message.clone() }, &sender)?;
        let row = RowRef { chat: posting.example_address(), ..RowRef::default() };
        writer
            .write(&sender, PostAction::Send, Addressee { token: "", row })
            .map_err(Error::Invalid)?;
        // A digit is a fair value for any cell, even one within a link or an id.
        let cells = vec!["1".to_owned(); message.columns.len()];
        if let Ok(text) =
            writer.text.fill(RowRef { columns: &message.columns, cells: &cells, ..row })
        {
            TextCheck::new(&sender, &writer, job.options.fit)
                .check(&text)
                .map_err(Error::Invalid)?;
        }
        Ok(())
    }

    async fn prepare_for_new_list(&self, schedule: &mut Job) -> Result<()> {
        // The first release did not store a schedule's spread, so a new list could not be spaced.
        if schedule.timetable == Timetable::default() {
            let after = schedule.counts.recipients.cast_signed() - 1;
            let last = self.page(schedule.items_id(), after, Stage::ALL.into(), 1).await?.pop();
            if !schedule.step.is_zero() || last.is_some_and(|item| item.due > schedule.start) {
                let why = "an earlier release made this schedule, and did not keep its step or spread: make it anew";
                return Err(Error::Conflict(why.to_owned()));
            }
        }
        let dialect = self.sender_of(schedule)?.dialect();
        schedule.message.topic_column = dialect.and_then(|it| it.topic_column()).map(str::to_owned);
        schedule.audience = None;
        Ok(())
    }

    /// Stores a schedule's new list under a hidden job, so that one transaction can swap the lists.
    async fn load_list(&self, schedule: &mut Job, input: Arc<Input>, plan: Plan) -> Result<()> {
        let (outbox, holder) = (self.clone(), schedule.derived(Kind::Schedule, self.now()));
        let holder = self.0.storage.run(move |tables| outbox.add_job(tables, &holder)).await?;
        let count = self.store_items(holder, input::items(input, plan)).await?;
        (schedule.list_in, schedule.counts) = (Some(holder), Counts::waiting(count));
        Ok(())
    }

    async fn first_pending(&self, job: &Job) -> Result<Option<Item>> {
        let id = job.id;
        let first = self.0.storage.run(move |tables| {
            let held = tables
                .items(id, ItemFilter::Held, 1)?
                .pop()
                .filter(|it| it.stage == Stage::Claimed);
            Ok(held.or(tables.items(id, ItemFilter::Due(i64::MAX), 1)?.pop()))
        });
        Ok(first.await?.map(Item::from))
    }

    /// Finishes any retiming, and gives the job. Its runner would do that too, but may not run.
    async fn finish_retiming(&self, id: JobId) -> Result<Job> {
        let mut job = self.job(id).await?;
        while job.retiming.is_some() {
            job = self.change(id, |tx| tx.retime_batch().map(drop)).await?;
        }
        Ok(job)
    }
}

impl Message {
    pub(super) fn corrected(&self, correction: &Correction) -> Self {
        let (Correction { text, parse_mode, fields, media, buttons, copy, .. }, old) =
            (correction.clone(), self.clone());
        Self {
            checks_cells: old.checks_cells || text.is_some() || media.is_some(),
            text: text.unwrap_or(old.text),
            parse_mode: parse_mode.or(old.parse_mode),
            fills_fields: old.fills_fields || fields.is_some(),
            fields: fields.unwrap_or(old.fields),
            media: media.unwrap_or(old.media),
            buttons: buttons.unwrap_or(old.buttons),
            copy: copy.map_or(old.copy, |copy| unless("none", &copy).map(str::to_owned)),
            ..old
        }
    }
}

impl Job {
    fn has_audience_to_read(&self) -> bool {
        self.audience.as_ref().is_some_and(|cursor| cursor.began.is_none())
    }

    /// `first` is the item that is due next.
    fn take_new_times(
        &mut self,
        correction: &Correction,
        first: Option<&Item>,
        now: Moment,
    ) -> Result<()> {
        let old = self.timetable_or_implied();
        let old_start = (self.timetable == Timetable::default()).then_some(self.start);
        let restarts = self.correct_timetable(old.clone(), correction, now)?;
        if self.kind == Kind::Schedule {
            return Ok(());
        }
        let mut retiming = Retiming {
            rereads_rows: restarts || correction.zone.is_some(),
            old_start,
            ..Retiming::default()
        };
        retiming.elapsed = first.map(|item| retiming.offset_of(item)).unwrap_or_default();
        // What is left of a step or a spread goes on from its next slot.
        let is_open = |item: &&Item| old.closed_until(now, item.detail.zone.as_deref()).is_none();
        if let Some(item) =
            first.filter(|_| !restarts && !retiming.elapsed.is_zero()).filter(is_open)
        {
            self.timetable.start = item.due.max(now);
        }
        self.retiming = Some(retiming);
        Ok(())
    }
}

/// Refuses a correction that is empty, or that is not for this kind of job.
fn check_applies(
    job: &Job,
    correction: &Correction,
    has_list: bool,
    has_files: bool,
) -> Result<()> {
    let conflict = |why: &str| Err(Error::Conflict(why.to_owned()));
    let has_condition = correction.condition.is_some();
    let changes_rows = correction.changes_time() || has_list || has_condition;
    match job.kind {
        _ if job.is_damaged => return Err(Error::Damaged(job.id)),
        Kind::Queue | Kind::Delete => return conflict("this job has no text to correct"),
        _ if !(correction.changes_message() || changes_rows || has_files) => {
            return invalid("say what to change: the message, the time, or a schedule's list");
        }
        Kind::Edit
            if changes_rows
                || has_files
                || correction.media.is_some()
                || correction.copy.is_some() =>
        {
            return conflict(
                "only the text, the fields and the buttons of an edit can be corrected",
            );
        }
        Kind::Send if has_list => return conflict("only a schedule can get a new list"),
        _ if has_condition && !has_list && !job.has_audience_to_read() => {
            return conflict(
                "its recipients are already chosen: --where works only with a new list, or before the audience is read",
            );
        }
        _ => {}
    }
    job.ensure_not_cancelled()?;
    if changes_rows { job.ensure_unfinished() } else { Ok(()) }
}
