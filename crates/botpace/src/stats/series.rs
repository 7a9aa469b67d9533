//! The last five minutes, second by second.

use std::collections::VecDeque;

use botpace_core::{Outcome, Time};
use botpace_tower::{CallEvent, Fate};
use serde::Serialize;

use super::seconds_of;

const SECONDS: u64 = 300;

/// A second in which nothing happened takes no room.
#[derive(Default)]
pub(super) struct Series(VecDeque<Second>);

#[derive(Clone, Copy, Default)]
pub(super) struct Second {
    at: u64,
    /// The attempts that spent a budget.
    pub(super) calls: u32,
    pub(super) platform_429s: u32,
    pub(super) own_429s: u32,
    longest_wait_ms: u32,
}

#[derive(Serialize)]
pub(crate) struct SeriesView {
    from: u64,
    calls: Vec<u32>,
    platform_429s: Vec<u32>,
    own_429s: Vec<u32>,
    wait_ms: Vec<u32>,
}

impl Series {
    pub(super) fn add(&mut self, event: &CallEvent<'_>) {
        let at = seconds_of(event.at);
        if self.0.back().is_none_or(|last| last.at < at) {
            while self.0.pop_front_if(|first| first.at + SECONDS < at).is_some() {}
            self.0.push_back(Second { at, ..Second::default() });
        }
        let Some(second) = self.0.back_mut() else { return };
        match event.fate {
            Fate::Refused => second.own_429s += 1,
            Fate::Attempted { outcome: Outcome::NotSent, .. } => {}
            Fate::Attempted { outcome, .. } => {
                second.calls += u32::from(!event.charges.is_empty());
                second.platform_429s += u32::from(matches!(outcome, Outcome::Paused(_)));
                let waited = event.waited.as_millis().try_into().unwrap_or(u32::MAX);
                second.longest_wait_ms = second.longest_wait_ms.max(waited);
            }
            _ => {}
        }
    }

    pub(super) fn last_minute(&self, now: Time, count: fn(&Second) -> u32) -> u64 {
        let recent = self.0.iter().rev().take_while(|second| second.at + 60 > seconds_of(now));
        recent.map(|second| u64::from(count(second))).sum()
    }
}

impl SeriesView {
    /// The second that is still running is left out, or every chart would end in a dip.
    pub(super) fn ending(now: Time) -> Self {
        let zeros = || vec![0; SECONDS as usize];
        let from = seconds_of(now).saturating_sub(SECONDS);
        Self { from, calls: zeros(), platform_429s: zeros(), own_429s: zeros(), wait_ms: zeros() }
    }

    pub(super) fn add(&mut self, series: &Series) {
        let shown = self.from..self.from + SECONDS;
        for second in series.0.iter().filter(|it| shown.contains(&it.at)) {
            let index = (second.at - self.from) as usize;
            self.calls[index] += second.calls;
            self.platform_429s[index] += second.platform_429s;
            self.own_429s[index] += second.own_429s;
            self.wait_ms[index] = self.wait_ms[index].max(second.longest_wait_ms);
        }
    }
}
