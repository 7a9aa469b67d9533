//! The last five minutes, second by second.

use std::collections::VecDeque;

use botpace_core::Time;
use serde::{Deserialize, Serialize};

use super::{Counts, seconds_of};

const SECONDS: u64 = 300;

/// Each second's number and counts. A second in which nothing happened takes no room.
#[derive(Default)]
pub(super) struct Series(VecDeque<(u64, Counts)>);

/// [`Counts`] at even steps, as one list for each figure.
#[derive(Serialize, Deserialize)]
pub(crate) struct SeriesView {
    /// When the first step begins, in seconds since 1970.
    pub(crate) from: u64,
    pub(crate) step_seconds: u64,
    pub(crate) attempts: Vec<u64>,
    /// Only the attempts that a limit counts.
    pub(crate) calls: Vec<u64>,
    pub(crate) errors: Vec<u64>,
    pub(crate) platform_429s: Vec<u64>,
    pub(crate) own_429s: Vec<u64>,
    pub(crate) wait_ms: Vec<u64>,
}

impl Series {
    pub(super) fn add(&mut self, now: Time, counts: Counts) {
        let second = seconds_of(now);
        match self.0.back_mut() {
            Some((last, total)) if *last >= second => total.add(counts),
            _ => {
                while self.0.pop_front_if(|(first, _)| *first + SECONDS < second).is_some() {}
                self.0.push_back((second, counts));
            }
        }
    }

    pub(super) fn last_minute(&self, now: Time) -> Counts {
        let recent = self.0.iter().rev().take_while(|(second, _)| second + 60 > seconds_of(now));
        let mut total = Counts::default();
        recent.for_each(|(_, counts)| total.add(*counts));
        total
    }

    pub(super) fn add_to(&self, view: &mut SeriesView) {
        self.0.iter().for_each(|(second, counts)| view.add(*second, *counts));
    }
}

impl SeriesView {
    /// The second that is still running is left out, or every chart would end in a dip.
    pub(super) fn ending(now: Time) -> Self {
        Self::empty(seconds_of(now).saturating_sub(SECONDS), 1, SECONDS as usize)
    }

    pub(crate) fn empty(from: u64, step_seconds: u64, steps: usize) -> Self {
        let [attempts, calls, errors, platform_429s, own_429s, wait_ms] =
            std::array::from_fn(|_| vec![0; steps]);
        Self { from, step_seconds, attempts, calls, errors, platform_429s, own_429s, wait_ms }
    }

    /// Adds counts to the step that this second is in, if there is one.
    pub(crate) fn add(&mut self, second: u64, counts: Counts) {
        let step = second.checked_sub(self.from).map(|since| (since / self.step_seconds) as usize);
        let Some(step) = step.filter(|step| *step < self.attempts.len()) else { return };
        self.attempts[step] += u64::from(counts.attempts);
        self.calls[step] += u64::from(counts.paced);
        self.errors[step] += u64::from(counts.errors);
        self.platform_429s[step] += u64::from(counts.platform_429s);
        self.own_429s[step] += u64::from(counts.own_429s);
        self.wait_ms[step] = self.wait_ms[step].max(counts.longest_wait_ms.into());
    }
}
