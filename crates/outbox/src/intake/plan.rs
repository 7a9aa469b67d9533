//! The first reading of a job's rows: it finds every mistake, and says what the job would do.

use std::time::Duration;

use botpace_tower::Sender;
use foldhash::HashSet;

use super::estimate::{Estimate, Sample};
use super::message_check::{MessageCheck, checked_writer};
use super::post_order::PostOrder;
use super::rows::{self, Origin, Place, RowCounts, SampledRow, Selection, Source};
use super::starts::Starts;
use super::survey::{Preview, Slot, Survey};
use super::warnings::Findings;
use crate::error::{Error, Result, invalid};
use crate::list::Row;
use crate::moment::{Moment, seconds};
use crate::records::{Detail, Item, Job};
use crate::storage::Stage;
use crate::template::RowRef;
use crate::time::{Recurrence, RowTime, RowTimes, Timetable};
use crate::writer::{self, Writer};

const PREVIEWED: usize = 5;
const SAMPLED: usize = 1_000;
const RUNS_SHOWN: usize = 5;

/// A job that is ready to be stored, and its survey.
pub(super) struct Plan {
    pub(super) job: Job,
    pub(super) survey: Survey,
    /// The first rows that are not left out.
    pub(super) sample: Vec<SampledRow>,
    /// Whether some chat's posts are due in another order than that of their rows.
    pub(super) is_reordered: bool,
    tally: RowCounts,
    /// See [`PostOrder`].
    in_time_order: Vec<(u32, bool)>,
}

/// What a plan is made with, besides the job and its rows.
pub(super) struct Context<'a> {
    pub(super) sender: &'a Sender,
    /// Gives the size of a file that has come with the job.
    pub(super) size_of: &'a dyn Fn(&str) -> Option<u64>,
    pub(super) now: Moment,
    pub(super) left_out: HashSet<i64>,
    pub(super) plan_options: PlanOptions,
}

/// Options that are used only while planning.
#[derive(Clone, Copy, Default)]
pub(super) struct PlanOptions {
    pub(super) paid_stars: Option<f64>,
    pub(super) allows_short_step: bool,
    /// The rows' times are not new, so some may have passed.
    pub(super) allows_past: bool,
    /// If a schedule's next run is to be found anew: the time up to which it has made its runs.
    pub(super) runs_after: Option<Moment>,
}

/// What has been learned of the rows so far.
#[derive(Default)]
struct Reading {
    sample: Vec<SampledRow>,
    starts: Starts,
    /// The start and the chat of each post, if posts have times of their own.
    posts: Vec<(Moment, u32)>,
    rows: usize,
    left_out: u64,
    faults: u64,
    first_fault: Option<String>,
}

impl Plan {
    pub(super) fn make(mut job: Job, source: Source<'_>, context: &Context<'_>) -> Result<Self> {
        let (Context { sender, size_of, plan_options, .. }, origin) = (context, source.origin());
        let (writer, stored) = (checked_writer(&job.message, sender)?, job.message.files.clone());
        let times = job.timetable.row_times().map_err(Error::Invalid)?;
        let mut check = MessageCheck::new(sender, &writer, job.options.fit, size_of, stored);
        let mut reading = Reading::default();
        let tally = rows::distinct(source, &Selection::of(&job), |columns, row, place| {
            let cells = RowRef::of(&row, columns);
            let is_left_out = row.chat.parse().is_ok_and(|chat| context.left_out.contains(&chat));
            // One fault is enough to refuse a list. An audience's few must not stop its newsletter.
            let is_checked = !is_left_out && (reading.faults == 0 || origin == Origin::Audience);
            let time = times.of(cells).and_then(|time| {
                let start = time.start.filter(|_| is_checked && !plan_options.allows_past);
                start.into_iter().try_for_each(|it| {
                    job.timetable.check_not_past(it, time.zone.as_deref(), context.now)
                })?;
                if is_checked { check.check(cells).map(|()| time) } else { Ok(time) }
            });
            reading.add(&job, origin, row, place, time, is_left_out);
            Ok(())
        })?;
        // A misspelt column makes every row look wrong, so a row's own fault is told only after it.
        let mut templates = writer.templates().chain(times.templates());
        templates.try_for_each(|it| it.check_columns(&tally.columns)).map_err(Error::Invalid)?;
        reading.refuse_if_invalid(&job, origin, &tally, context.now)?;
        job.message.columns.clone_from(&tally.columns);
        job.message.files.clone_from(&check.files);
        job.fit_step(tally.chats.most_posts(), plan_options.allows_short_step)?;

        let PostOrder { in_time_order, is_reordered, close_posts } =
            PostOrder::of(&job, &reading.posts, &tally);
        let recipients = tally.rows - reading.left_out - reading.faults;
        let survey = Survey { recipients, left_out: reading.left_out, ..Survey::default() };
        let mut plan =
            Self { job, survey, sample: reading.sample, tally, in_time_order, is_reordered };
        let sample = Sample { rows: &plan.sample, tally: &plan.tally, recipients };
        let estimate = sample
            .estimate(&plan.job, &check, sender, plan_options.paid_stars)
            .map_err(Error::Invalid)?;
        let is_short_lived = plan.set_start_and_estimate(reading.starts, &estimate, context)?;
        plan.describe(origin, &writer, &check, sender).map_err(Error::Invalid)?;
        let findings = Findings {
            job: &plan.job,
            origin,
            posting: sender.profile().posting(),
            used_columns: writer
                .templates()
                .chain(times.templates())
                .flat_map(|it| it.columns())
                .collect(),
            has_markup: writer.has_markup,
            sample: &plan.sample,
            tally: &plan.tally,
            gaps: &check.gaps,
            close_posts,
            is_short_lived,
            faults: reading.first_fault.map(|first| (reading.faults, first)),
        };
        plan.survey.warnings = [check.warnings.clone(), findings.warnings()].concat();
        Ok(plan)
    }

    /// The item for the row that has this index among the distinct rows.
    pub(super) fn item(&self, row: Row, index: usize, place: Place, time: RowTime) -> Item {
        let (job, chats) = (&self.job, &self.tally.chats);
        let in_time_order =
            self.in_time_order.get(index).map(|(number, is_first)| (*number as usize, *is_first));
        let (index, is_first) = in_time_order.unwrap_or((index, place.post == 0));
        let mut item = Item {
            number: index as i64 + 1,
            stage: if is_first { Stage::Ready } else { Stage::Behind },
            chat: row.chat,
            line: (chats.posts_to(place.chat) > 1).then_some(place.chat.into()),
            detail: Detail { cells: row.cells, values: row.values, ..Detail::default() },
            ..Item::default()
        };
        let offset = job.offset_at(place, chats);
        if job.recurrence.is_some() {
            // Each run takes the offset from this, and applies its own zones and hours.
            (item.due, item.expires) =
                (job.start + offset, job.start + offset + job.timetable.grace);
        } else {
            item.detail.offset = Some(offset).filter(|offset| !offset.is_zero());
            item.set_time(time);
            job.set_due(&mut item);
        }
        item
    }

    /// Works out when the job starts and ends. Tells whether some rows would expire before that.
    fn set_start_and_estimate(
        &mut self,
        mut starts: Starts,
        estimate: &Estimate,
        context: &Context<'_>,
    ) -> Result<bool> {
        let (job, now, runs_after) = (&mut self.job, context.now, context.plan_options.runs_after);
        let is_by_zone = job.timetable.has_zone_column();
        if let Some(recurrence) = &mut job.recurrence {
            let at = |recurrence: &Recurrence, time: Moment| {
                starts.by_zone(|zone| match is_by_zone {
                    true => recurrence.same_time_in(&job.timetable.zone_for(zone), time),
                    false => time,
                })
            };
            if let Some(after) = runs_after {
                // The pattern's last time may still be ahead in some of the zones.
                let latest = recurrence.latest(now)?;
                let last_due = at(recurrence, latest).last(&Timetable::default(), Duration::ZERO);
                if is_by_zone && latest > after && last_due > Some(now) {
                    (recurrence.occurrence, recurrence.next_run) = (latest, latest);
                } else if recurrence.occurrence <= after {
                    recurrence.advance(after)?;
                }
            }
            let next = |time: &Moment| recurrence.next_after(*time).ok();
            let runs = std::iter::successors(Some(recurrence.occurrence), next).take(RUNS_SHOWN);
            let firsts =
                runs.filter_map(|run| at(recurrence, run).first_after(&job.timetable, now));
            self.survey.runs = firsts.map(Moment::text).collect();
            starts = at(recurrence, recurrence.next_run);
        }
        let (timetable, chats) = (&job.timetable, &self.tally.chats);
        let earliest = if job.recurrence.is_some() { now } else { Moment::default() };
        let first = starts.first_after(timetable, earliest).unwrap_or(job.start).max(now);
        let last_offset = chats.lasts().map(|place| job.offset_at(place, chats)).max();
        let last = starts.last(timetable, last_offset.unwrap_or_default()).unwrap_or(first);
        let sending = seconds(estimate.seconds);
        let has_waits = timetable.hours.is_some() || timetable.is_by_row() || is_by_zone;
        let end = if has_waits {
            starts.end(timetable, seconds(estimate.seconds_at_the_limit), first)
        } else {
            first
        };
        let end = end.max(first + sending).max(last);
        let is_short_lived = end > last + timetable.grace;

        let in_tenths = |span: Duration| (span.as_secs_f64() * 10.0).round() / 10.0;
        self.survey.starts_at = first.text();
        self.survey.estimated_seconds = in_tenths(end.since(first));
        (self.survey.calls, self.survey.estimated_stars) = (estimate.calls, estimate.stars);
        self.survey.reminder.clone_from(&estimate.reminder);
        let start = job.recurrence.as_ref().filter(|_| is_by_zone).map_or(first, |it| it.next_run);
        (job.budget, job.estimated_seconds) = (estimate.budget, in_tenths(end.since(start)));
        job.seconds_each =
            has_waits.then(|| estimate.seconds / self.survey.recipients.max(1) as f64);
        if job.recurrence.is_none() && first > job.start {
            (job.start, job.start_by) = (first, job.start_by.map(|_| first + timetable.lateness));
        }
        Ok(is_short_lived)
    }

    fn describe(
        &mut self,
        origin: Origin,
        writer: &Writer,
        check: &MessageCheck<'_>,
        sender: &Sender,
    ) -> Result<(), String> {
        let (job, columns) = (&self.job, &self.tally.columns);
        let mut preview = Vec::new();
        for SampledRow { row, .. } in self.sample.iter().take(PREVIEWED) {
            let (cells, mut calls) = (RowRef::of(row, columns), Vec::new());
            let sends = check.calls(cells, job.options)?;
            let mut rest = &sends[..];
            while let Some((call, taken)) = writer::pack(sender, job.options, rest) {
                calls.push(call.into());
                rest = &rest[taken..];
            }
            preview.push(Preview { calls, ..Preview::of(writer, sender, cells)? });
        }
        let has_slots =
            job.is_smoothed() || job.timetable.is_by_row() || job.timetable.has_zone_column();
        let run = job.recurrence.as_ref().and_then(|it| job.run_at(it, it.next_run).ok());
        let run = run.and_then(|run| Some((run.timetable.row_times().ok()?, run)));
        let slots = self.sample.iter().filter(|_| has_slots).map(|sampled| {
            let SampledRow { row, index, place, time } = sampled.clone();
            let mut item = self.item(row, index, place, time);
            run.iter().for_each(|(times, run): &(RowTimes, Job)| {
                run.take_into_run(&mut item, job.start, times);
            });
            let text = job.has_posts.then(|| writer.text.fill(item.row(columns)).ok()).flatten();
            Slot::of(item, text)
        });
        // A new schedule's first run leaves out the zones in which its time has passed.
        let given = job.timetable.given.text();
        let mut slots: Vec<_> = slots.filter(|slot| run.is_none() || slot.at >= given).collect();
        slots.sort_by(|a, b| a.at.cmp(&b.at));

        let survey = &mut self.survey;
        (survey.preview, survey.slots, survey.files) = (preview, slots, check.new_files.clone());
        (survey.duplicates, survey.not_picked) = (self.tally.duplicates, self.tally.not_picked);
        let id_place =
            self.sample.first().filter(|_| origin == Origin::List).map(|it| it.row.id_place);
        survey.id_column =
            id_place.and_then(|place| columns.get(place)).filter(|_| columns.len() > 1).cloned();
        survey.zone.clone_from(&job.timetable.zone);
        survey.hours = job.timetable.hours.map(|hours| hours.to_string());
        survey.schedule = job.recurrence.as_ref().and_then(|it| it.in_words().ok());
        Ok(())
    }
}

impl Reading {
    fn add(
        &mut self,
        job: &Job,
        origin: Origin,
        row: Row,
        place: Place,
        time: Result<RowTime, String>,
        is_left_out: bool,
    ) {
        let (index, timetable) = (self.rows, &job.timetable);
        let start = time.as_ref().ok().and_then(|it| it.start).unwrap_or(timetable.start);
        self.rows += 1;
        self.posts.extend((job.has_posts && timetable.is_by_row()).then_some((start, place.chat)));
        match time {
            _ if is_left_out => self.left_out += 1,
            Err(why) => {
                self.faults += 1;
                self.first_fault.get_or_insert_with(|| format!("{}: {why}", origin.name_of(&row)));
            }
            Ok(time) => {
                self.starts.add(start, time.zone.clone(), 1);
                self.sample.extend((self.sample.len() < SAMPLED).then_some(SampledRow {
                    row,
                    index,
                    place,
                    time,
                }));
            }
        }
    }

    /// Refuses a job that has a faulty row, or nobody to go to.
    fn refuse_if_invalid(
        &mut self,
        job: &Job,
        origin: Origin,
        tally: &RowCounts,
        now: Moment,
    ) -> Result<()> {
        if origin == Origin::Audience && job.timetable.has_zone_column() {
            let zones = Timetable { at: None, ..job.timetable.clone() }.row_times();
            let newcomer = zones.and_then(|it| it.of(RowRef { chat: "1", ..RowRef::default() }));
            newcomer.or_else(|why| invalid(format!("a chat that joins the audience: {why}")))?;
        }
        if let Some(fault) = self
            .first_fault
            .as_ref()
            .filter(|_| origin != Origin::Audience || self.sample.is_empty())
        {
            return invalid(fault);
        }
        let may_fill = origin == Origin::Audience && job.start > now;
        if tally.rows == 0 && !may_fill && origin != Origin::Job {
            return invalid(match tally.not_picked {
                0 => "the audience has no private chats".to_owned(),
                rows => format!("--where picks none of the {rows} rows"),
            });
        }
        if self.sample.is_empty() {
            self.starts.add(job.timetable.start, None, 1);
        }
        Ok(())
    }
}
