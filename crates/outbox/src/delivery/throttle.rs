//! How many of a job's items are out at a time.
//!
//! A call that is written into a dead connection ends as unknown. So the window is as wide as the
//! last second's answers, and shuts by itself when the platform falls silent.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::verdict::Verdict;

const NARROWEST: usize = 16;
/// Well under the cap on one bot's waiting calls.
const WIDEST: usize = 2_000;
const LATELY: Duration = Duration::from_secs(1);
/// This many failures with no answer between them are an outage.
const OUTAGE: u32 = 3;
const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(5);
/// A probe that ends as unknown costs a recipient, so those go seldom.
const LONGEST_COSTLY_REST: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Throttle {
    answers: VecDeque<Instant>,
    failures: u32,
    rests: u32,
    rests_until: Option<Instant>,
}

impl Throttle {
    /// How many items may be out.
    pub(super) fn window(&mut self, now: Instant) -> usize {
        while self.answers.pop_front_if(|at| *at + LATELY < now).is_some() {}
        match self.rests_until {
            Some(until) => usize::from(until <= now),
            None => WIDEST.min(NARROWEST + self.answers.len()),
        }
    }

    pub(super) fn is_in_outage(&self) -> bool {
        self.rests_until.is_some()
    }

    pub(super) fn rests_until(&self, now: Instant) -> Option<Instant> {
        self.rests_until.filter(|until| *until > now)
    }

    pub(super) fn note(&mut self, verdict: &Verdict, is_repeated: bool, now: Instant) {
        let (failures, longest) = match verdict {
            Verdict::Parked(..) | Verdict::Withdrawn => return,
            Verdict::Unreached(_) => (OUTAGE, LONGEST_REST),
            Verdict::Doubt { .. } => {
                (1, if is_repeated { LONGEST_REST } else { LONGEST_COSTLY_REST })
            }
            _ => {
                self.answers.push_back(now);
                (self.failures, self.rests, self.rests_until) = Default::default();
                return;
            }
        };
        self.failures = self.failures.saturating_add(failures);
        if self.failures >= OUTAGE && self.rests_until(now).is_none() {
            let rest = FIRST_REST.saturating_mul(2_u32.saturating_pow(self.rests));
            (self.rests, self.rests_until) = (self.rests + 1, Some(now + rest.min(longest)));
        }
    }
}
