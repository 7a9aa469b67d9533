//! One transaction of a job: what has come back, what is leaving, and what goes next.

use std::collections::{BTreeMap, HashSet};

use super::event::{Clearance, Departure, Report};
use crate::error::Result;
use crate::moment::Moment;
use crate::records::{Item, Job, JobTransaction, Kind, Phase, Wait};
use crate::storage::{BATCH, ItemFilter, Stage};

/// What a runner brings to a round.
#[derive(Debug, Default)]
pub(super) struct RoundInput {
    pub(super) reports: Vec<Report>,
    pub(super) departures: Vec<Departure>,
    /// How many more items it has room for.
    pub(super) room: usize,
    /// The items that it has out, if the storage may say otherwise: at its start, and after a
    /// transaction that may or may not have happened.
    pub(super) out: Option<HashSet<i64>>,
    /// Whether any of its deliveries waits for its turn, and whether any is in flight.
    pub(super) is_waiting: bool,
    pub(super) is_sending: bool,
    /// What holds up all of its deliveries, if that is known.
    pub(super) held_by: Option<Wait>,
    pub(super) audience_cap: u64,
}

/// What a round gives back to its runner.
#[derive(Debug)]
pub(super) struct RoundOutput {
    pub(super) job: Job,
    pub(super) clearances: Vec<Clearance>,
    /// Each claimed item, with those that it may take along.
    pub(super) claims: Vec<(Item, Vec<Item>)>,
    /// When the next round is due, if nothing happens before.
    pub(super) next: Moment,
}

impl JobTransaction<'_> {
    pub(super) fn round(mut self, input: &RoundInput) -> Result<RoundOutput> {
        let numbers: Vec<_> =
            input.reports.iter().flat_map(|it| &it.load.numbers).copied().collect();
        let mut back = self.by_number(&numbers)?;
        for report in &input.reports {
            // A round whose answer was lost may have written the report, and claimed its item anew.
            let is_unsettled = |item: &Item| {
                item.stage == Stage::Flying || item.stage == Stage::Claimed && !report.has_left
            };
            let items = report.load.numbers.iter().filter_map(|number| back.remove(number));
            let items = items.filter(is_unsettled);
            self.settle(items.collect(), report)?;
        }
        self.mark_unreachable(&input.reports, input.audience_cap)?;
        if let Some(out) = &input.out {
            if self.job.finished.is_none() {
                self.job.account.resume(self.now, matches!(self.job.phase, Phase::Paused(_)));
            }
            self.job.progress = None;
            self.recover(out)?;
        }
        self.check_lateness()?;

        let numbers: Vec<_> = input.departures.iter().flat_map(|it| &it.numbers).copied().collect();
        let mut leaving = self.by_number(&numbers)?;
        let clearances = input.departures.iter().map(|it| self.clear(it, &mut leaving));
        let clearances = clearances.collect::<Result<_>>()?;
        if let Some(Departure { waited: (cause, overtaken), .. }) = input.departures.first() {
            self.job.account.depart(cause, *overtaken, self.now);
        }
        let is_retiming = self.retime_batch()?;
        let mut next = if is_retiming { self.now } else { self.sweep()? };
        let mut claims = Vec::new();
        if self.job.phase == Phase::Active && !is_retiming {
            match &self.job.recurrence {
                Some(recurrence) => next = recurrence.next_run,
                None => {
                    let due = self.read_audience()?.min(self.claim(input.room, &mut claims)?);
                    next = next.min(due).min(self.job.start_by.unwrap_or(Moment::NEVER));
                }
            }
        }
        if matches!(self.job.phase, Phase::Paused(_)) && self.job.start > self.now {
            // From its start on, the pause is a delay, and a round must note that.
            next = next.min(self.job.start);
        }
        let (cause, until) = self.waits_for(input, !claims.is_empty())?;
        self.job.account.wait_for(cause, until, self.now);
        self.job.note_progress(self.now);
        Ok(RoundOutput { job: self.close()?, clearances, claims, next })
    }

    /// Marks the job as late if its deadline has passed. If the items that were due first have been
    /// dropped, moved or left out, the deadline counts from the next one instead.
    fn check_lateness(&mut self) -> Result<()> {
        if self.job.phase != Phase::Active || self.job.start_by.is_none_or(|by| by > self.now) {
            return Ok(());
        }
        let is_idle = self.items(ItemFilter::Held, 1)?.is_empty();
        let next = self
            .items(ItemFilter::Due(i64::MAX), 1)?
            .pop()
            .filter(|it| is_idle && (it.detail.start.is_some() || it.detail.zone.is_some()));
        let deadline = next
            .map(|it| it.detail.slot.unwrap_or(it.due) + self.job.timetable_or_implied().lateness);
        if deadline > Some(self.now) {
            self.job.start_by = deadline;
        } else {
            self.job.phase = Phase::Late;
            self.job.trouble = Some("it could not start soon enough after its set time".to_owned());
        }
        Ok(())
    }

    /// What keeps the job's next call from leaving, and until when if that does not depend on
    /// botpace.
    fn waits_for(
        &mut self,
        input: &RoundInput,
        has_claimed: bool,
    ) -> Result<(Option<Wait>, Option<Moment>)> {
        let job = &self.job;
        Ok(match job.phase {
            _ if job.kind == Kind::Schedule || job.finished.is_some() => {
                (Some(Wait::Schedule), Some(Moment::NEVER))
            }
            _ if job.start > self.now.max(job.created) => (Some(Wait::Schedule), Some(job.start)),
            Phase::Paused(_) => (Some(Wait::Paused), Some(Moment::NEVER)),
            _ if input.held_by.is_some() => (input.held_by.clone(), None),
            _ if has_claimed || input.is_waiting => (None, None),
            _ if input.is_sending => (Some(Wait::Sending), None),
            _ => match self.items(ItemFilter::Due(i64::MAX), 1)?.pop() {
                Some(next) if !self.is_due(&next) => {
                    // Waiting for a row's own time is no delay.
                    let usual =
                        if next.detail.start.is_some() { Wait::Schedule } else { Wait::Smoothing };
                    let has_come = next.detail.start.is_none_or(|start| start <= self.now);
                    (next.detail.wait.filter(|_| has_come).or(Some(usual)), Some(next.due))
                }
                _ => (None, None),
            },
        })
    }

    /// Requeues or ends the claimed and flying items that have no delivery, as after a crash. Only
    /// the flying ones may have been sent.
    fn recover(&mut self, out: &HashSet<i64>) -> Result<()> {
        for mut item in self.items(ItemFilter::Held, usize::MAX)? {
            if out.contains(&item.number) {
                continue;
            }
            let was_flying = item.stage == Stage::Flying;
            item.detail.in_doubt |= was_flying;
            if was_flying && !item.options(&self.job).at_least_once {
                let reason = "botpace stopped while the call was in flight".to_owned();
                self.end(item, Stage::Unknown, Some(reason))?;
            } else {
                self.requeue(item)?;
            }
        }
        Ok(())
    }

    fn clear(
        &mut self,
        departure: &Departure,
        leaving: &mut BTreeMap<i64, Item>,
    ) -> Result<Clearance> {
        let stages = [Stage::Claimed].into_iter().chain(std::iter::repeat(Stage::Behind));
        let items = departure.numbers.iter().zip(stages).map(|(number, stage)| {
            let is_in_time = |item: &Item| {
                self.is_due(item) && item.expires > self.now && self.closed_until(item).is_none()
            };
            leaving.remove(number).filter(|item| item.stage == stage && is_in_time(item))
        });
        let is_current = (self.job.phase, self.job.revision) == (Phase::Active, departure.revision);
        let Some(items) = items.collect::<Option<Vec<_>>>().filter(|_| is_current) else {
            return Ok(Clearance::Withheld);
        };
        if departure.cost > 0 {
            match self.job.budget.as_mut().filter(|it| it.spent + departure.cost <= it.most) {
                Some(budget) => budget.spent += departure.cost,
                None => return Ok(Clearance::Unaffordable),
            }
        }
        items.into_iter().try_for_each(|item| self.put(item, Stage::Flying))?;
        Ok(Clearance::Go)
    }

    /// Ends a batch of the items that will never go, and tells when there will be more.
    fn sweep(&mut self) -> Result<Moment> {
        let (stage, by) = match self.job.phase {
            _ if self.job.list_in.is_some() => return Ok(Moment::NEVER),
            Phase::Cancelled => (Stage::Cancelled, Moment::NEVER),
            Phase::Late => (Stage::Expired, Moment::NEVER),
            _ if self.job.kind == Kind::Schedule => return Ok(Moment::NEVER),
            _ => (Stage::Expired, self.now),
        };
        let first = self.items(ItemFilter::Expiring(i64::MAX), 1)?.pop().map(|item| item.expires);
        if first.is_none_or(|expires| expires > by) {
            return Ok(first.unwrap_or(Moment::NEVER));
        }
        for mut item in self.items(ItemFilter::Expiring(by.0), BATCH)? {
            let reason = item.detail.reason.take().or_else(|| self.job.trouble.clone());
            self.end(item, stage, reason.filter(|_| stage == Stage::Expired))?;
        }
        Ok(self.now)
    }

    fn by_number(&mut self, numbers: &[i64]) -> Result<BTreeMap<i64, Item>> {
        let items = self.items(ItemFilter::Numbers(numbers), numbers.len())?;
        Ok(items.into_iter().map(|item| (item.number, item)).collect())
    }
}
