//! How soon a call that has no answer yet is taken to have been counted.
//!
//! A platform counts a call at some moment between its arrival and its answer. A call's slot on a
//! bot-wide limit is therefore held until the answer comes, or until a margin has passed since the
//! call was written. With slow answers every slot is held for the whole margin, and a margin of one
//! second halves a limit of 30 a second.
//!
//! Most platforms count on arrival, but none says so. So on an advisory limit the margin is halved
//! step by step while slow answers keep calls waiting, and widened again by each refusal.

use std::time::Duration;

use crate::table::{Expires, Table, TableCap};
use crate::{Charge, Counter, Time};

/// A platform that is this slow to answer has the call already, and is holding it.
pub(super) const FULL_MARGIN: Duration = Duration::from_secs(1);
/// This covers the jitter of an ordinary network, and lowers a limit per second by only 7%.
const NARROWEST: Duration = Duration::from_millis(70);
/// A refusal doubles the margin, but adds no more than this. A platform that counts late is
/// usually content with less than the full margin, and doubling would skip over that.
const WIDEST_STEP_BACK: Duration = Duration::from_millis(250);
/// Answers become slow when a slot is held for this share of its window, and stop being slow at the
/// second share. Below that there is too little to gain for the risk of a refusal.
const SLOW_FROM: f64 = 1.0 / 6.0;
const SLOW_DOWN_TO: f64 = 1.0 / 10.0;
/// The weight of one answer in the mean. A single answer, however slow, does not make answers slow.
const WEIGHT: f64 = 1.0 / 16.0;
/// The time between two steps after a refusal. It doubles whenever a step is refused again.
const FIRST_BACKOFF: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30 * 60);
const REMEMBERED: Duration = Duration::from_secs(60 * 60);

/// The margin of each advisory counter whose answers have been slow.
#[derive(Debug)]
pub(super) struct Margins {
    by_counter: Table<Counter, Margin>,
}

#[derive(Debug)]
struct Margin {
    length: Duration,
    /// The moving mean of how long a slot is held under the full margin, as a share of its window.
    mean_hold: f64,
    is_slow: bool,
    /// When the margin may next be halved.
    next_step: Time,
    /// The time between steps, or zero while no shortened margin has been refused.
    backoff: Duration,
    /// Whether the margin has been halved since the last refusal.
    is_on_trial: bool,
    expires: Time,
}

impl Expires for Margin {
    fn is_over(&self, now: Time) -> bool {
        self.expires <= now
    }
}

impl Margins {
    pub(super) fn new(cap: &TableCap) -> Self {
        Self { by_counter: Table::new(cap) }
    }

    /// Notes how long a call would have held its slot under the full margin.
    pub(super) fn observe(&mut self, charge: &Charge, hold: Duration, now: Time) {
        let share = hold.min(FULL_MARGIN).div_duration_f64(charge.rule.period());
        if self.by_counter.get(&charge.counter, now).is_none() {
            // A bot whose answers are all quick takes no memory here.
            if share < SLOW_FROM || !self.by_counter.has_room(now) {
                return;
            }
            self.by_counter.insert(charge.counter, Margin::new(now));
        }
        let Some(margin) = self.by_counter.get_mut(&charge.counter) else { return };
        margin.mean_hold += (share - margin.mean_hold) * WEIGHT;
        margin.is_slow = margin.mean_hold > if margin.is_slow { SLOW_DOWN_TO } else { SLOW_FROM };
        margin.expires = now + REMEMBERED;
        // The next slowness may have another cause, such as calls that have not arrived yet.
        if !margin.is_slow {
            margin.length = FULL_MARGIN;
        }
    }

    /// The margin for a call that has just been written, while others wait for this charge's limit.
    pub(super) fn next_margin(&mut self, charge: &Charge, now: Time) -> Duration {
        let margin = self.by_counter.get_mut(&charge.counter);
        let Some(margin) = margin.filter(|it| it.is_slow && !it.is_over(now)) else {
            return FULL_MARGIN;
        };
        if margin.next_step <= now && margin.length > NARROWEST {
            margin.length = NARROWEST.max(margin.length / 2);
            margin.next_step = now + margin.backoff.max(charge.rule.period());
            margin.is_on_trial = true;
        }
        margin.length
    }

    /// A call that had the margin `tried` was refused, `took` after it was written. The margin
    /// grows from the one tried, so many refusals from one step count as one. A slow refusal shows
    /// that the platform counts late, and then the margin goes straight back to at least half the
    /// full one.
    pub(super) fn refused(&mut self, charge: &Charge, tried: Duration, took: Duration, now: Time) {
        let Some(margin) = self.by_counter.get_mut(&charge.counter) else { return };
        if std::mem::take(&mut margin.is_on_trial) {
            margin.backoff = (margin.backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        }
        let needed = (tried + tried.min(WIDEST_STEP_BACK)).max(took.min(FULL_MARGIN / 2));
        margin.length = margin.length.max(needed).min(FULL_MARGIN);
        margin.next_step = now + margin.backoff;
    }
}

impl Margin {
    fn new(now: Time) -> Self {
        Self {
            length: FULL_MARGIN,
            mean_hold: 0.0,
            is_slow: false,
            next_step: now,
            backoff: Duration::ZERO,
            is_on_trial: false,
            expires: now + REMEMBERED,
        }
    }
}
