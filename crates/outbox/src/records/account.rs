//! Where a job's time has gone. Each moment from its start to its end is put down to one cause:
//! whatever kept its next call from leaving.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::moment::Moment;

/// A new job's runner takes a moment to start, and that is no downtime.
const RUNNER_START: Duration = Duration::from_millis(500);

/// What keeps a job's next call from leaving.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wait {
    /// The job is not due yet, which does not count as a delay.
    Schedule,
    Limit(String),
    PlatformPause,
    HigherLane,
    Smoothing,
    /// It is outside the hours within which the job may send.
    Hours,
    Downtime,
    Outage,
    Paused,
    /// The job had ended, and was tried again later.
    Ended,
    Sending,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Account {
    spent: Vec<(Wait, u64)>,
    /// The time from here on is not in `spent`.
    since: Moment,
    /// The cause of the current wait. For a call that waits for its turn, the cause is known only
    /// when it leaves.
    cause: Option<Wait>,
    /// When that cause ends by itself.
    until: Option<Moment>,
}

impl Account {
    /// Starts counting. The time until `start` is not a delay.
    pub(crate) fn open(&mut self, now: Moment, start: Moment) {
        (self.since, self.until) = (now, Some(start.max(now)));
        self.cause = Some(Wait::Schedule);
    }

    /// Starts counting again for a job that had ended.
    pub(crate) fn reopen(&mut self, ended: Moment, now: Moment, start: Moment) {
        self.add(Wait::Ended, now.since(ended.max(start)));
        self.open(now, start);
    }

    /// Notes that a process has taken the job over. The time in between is downtime, except for
    /// what the job would have spent waiting anyway.
    pub(crate) fn resume(&mut self, now: Moment, is_paused: bool) {
        let ended = self.until.unwrap_or(self.since).clamp(self.since, now.max(self.since));
        self.close(ended);
        self.cause = Some(match now.since(self.since) {
            _ if is_paused => Wait::Paused,
            gap if gap < RUNNER_START => Wait::Sending,
            _ => Wait::Downtime,
        });
        self.close(now);
    }

    /// Notes that a call leaves. `overtaken` is the share of its wait that went to higher lanes.
    pub(crate) fn depart(&mut self, cause: &Wait, overtaken: f64, now: Moment) {
        let cause = self.cause.take().unwrap_or_else(|| cause.clone());
        let span = now.since(std::mem::replace(&mut self.since, now));
        let lost =
            if matches!(cause, Wait::Limit(_)) { span.mul_f64(overtaken) } else { Duration::ZERO };
        self.add(Wait::HigherLane, lost);
        self.add(cause, span.saturating_sub(lost));
        self.until = None;
    }

    /// From now on the job waits for this.
    pub(crate) fn wait_for(&mut self, cause: Option<Wait>, until: Option<Moment>, now: Moment) {
        if cause != self.cause && self.cause.is_some() {
            self.close(now);
        }
        (self.cause, self.until) = (cause, until);
    }

    pub(crate) fn close(&mut self, now: Moment) {
        let (cause, span) = (self.cause.take().unwrap_or(Wait::Sending), now.since(self.since));
        self.add(cause, span);
        (self.since, self.until) = (now.max(self.since), None);
    }

    pub(crate) fn is_waiting_for(&self, cause: &Wait) -> bool {
        self.cause.as_ref() == Some(cause)
    }

    /// When the current wait ends by itself, if that is known.
    pub(crate) fn waits_until(&self) -> Option<Moment> {
        self.until.filter(|until| *until < Moment::NEVER)
    }

    /// Each cause with its time so far, longest first. `now` is given if the job is still going.
    pub(crate) fn totals(mut self, now: Option<Moment>) -> Vec<(Wait, Duration)> {
        now.into_iter().for_each(|now| self.close(now));
        self.spent.sort_by_key(|(_, micros)| std::cmp::Reverse(*micros));
        self.spent
            .into_iter()
            .map(|(cause, micros)| (cause, Duration::from_micros(micros)))
            .collect()
    }

    fn add(&mut self, cause: Wait, span: Duration) {
        let micros = u64::try_from(span.as_micros()).unwrap_or(u64::MAX);
        match self.spent.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, total)) => *total = total.saturating_add(micros),
            None if micros > 0 && cause != Wait::Schedule => self.spent.push((cause, micros)),
            None => {}
        }
    }
}
