//! How many items are out at a time: of one job, or of all the jobs of a bot.
//!
//! Keeping up a rate takes as many calls in flight as are answered in one answer time. But a call
//! that is written into a dead connection ends as unknown, so the window must not be wider than
//! that by much. It is as wide as the answers of the last answer time, or of the last second, and a
//! little more. So it closes within about one answer time of the uplink going silent.
//!
//! The calls that a silence swallowed stay out until they time out, minutes later. Meanwhile single
//! probes go at growing intervals, and once one is answered those calls no longer fill the window.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::verdict::Verdict;

pub(super) const NARROWEST: usize = 16;
pub(super) const WIDEST: usize = 2_000;
const SHORTEST_SPAN: Duration = Duration::from_secs(1);
/// Answers are counted over this many answer times, which leaves room for the rate to waver.
const SLACK: f64 = 1.125;
/// The mean answer time is over about this many answers, so that one slow answer hardly moves it.
const ANSWERS_IN_MEAN: u32 = 64;
/// A call is overdue after this many answer times, and never sooner than `SOONEST_OVERDUE`.
const OVERDUE_AFTER: u32 = 4;
const SOONEST_OVERDUE: Duration = Duration::from_secs(5);
/// This many failures with no answer between them are an outage.
const OUTAGE: u32 = 3;
const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(5);
/// A probe that ends as unknown costs a recipient, so those go seldom.
const LONGEST_COSTLY_REST: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Throttle {
    answers: VecDeque<Instant>,
    last_answer: Option<Instant>,
    answer_time: Duration,
    /// How many answers are in `answer_time`, up to `ANSWERS_IN_MEAN`.
    timed: u32,
    failures: u32,
    rests: u32,
    rests_until: Option<Instant>,
}

impl Throttle {
    /// How many more items may go out. `out` has the moment at which each item that is out was
    /// sent, or `None` for one that waits its turn. `narrowest` is the window when nothing is
    /// answered.
    pub(super) fn room(
        &mut self,
        out: impl ExactSizeIterator<Item = Option<Instant>> + Clone,
        narrowest: usize,
        now: Instant,
    ) -> usize {
        let span = SHORTEST_SPAN.max(self.answer_time.mul_f64(SLACK));
        while self.answers.pop_front_if(|at| *at + span * 2 < now).is_some() {}
        let earlier = self.answers.partition_point(|at| *at + span < now);
        let recent = self.answers.len() - earlier;
        // With slow answers, steps of `NARROWEST` would take minutes to reach the rate. So a window
        // that has just grown is given that growth again.
        let growth = if span > SHORTEST_SPAN { recent.saturating_sub(earlier) } else { 0 };
        let all = out.len();
        if let Some(until) = self.rests_until {
            return usize::from(until <= now && all == 0);
        }
        let is_due = self.next_probe(out.clone()).is_some_and(|probe| probe <= now);
        let overdue = out.flatten().filter(|sent| *sent + self.overdue_after() <= now);
        let written_off = if recent > 0 { overdue.count() } else { 0 };
        let window = WIDEST.min(narrowest + recent + growth + written_off);
        window.saturating_sub(all).max(usize::from(is_due && all < WIDEST))
    }

    /// When there may be room again, if no answer comes first.
    pub(super) fn next_change(
        &self,
        out: impl Iterator<Item = Option<Instant>>,
        now: Instant,
    ) -> Option<Instant> {
        self.rests_until(now).or(self.next_probe(out).filter(|probe| *probe > now))
    }

    /// How many answers have come in the last second.
    pub(super) fn rate(&self, now: Instant) -> usize {
        self.answers.len() - self.answers.partition_point(|at| *at + SHORTEST_SPAN < now)
    }

    /// When one more item may go if all that are out stay unanswered. The wait is as long as the
    /// silence before the latest of them, so it doubles with each probe.
    fn next_probe(&self, mut out: impl Iterator<Item = Option<Instant>>) -> Option<Instant> {
        let first = out.next()??;
        let (oldest, latest) = out.try_fold((first, first), |(oldest, latest), sent| {
            sent.map(|sent| (oldest.min(sent), latest.max(sent)))
        })?;
        let silence = latest - self.last_answer.map_or(oldest, |answer| answer.max(oldest));
        Some(latest + silence.min(LONGEST_COSTLY_REST).max(self.overdue_after()))
    }

    fn overdue_after(&self) -> Duration {
        SOONEST_OVERDUE.max(self.answer_time * OVERDUE_AFTER)
    }

    pub(super) fn is_in_outage(&self) -> bool {
        self.rests_until.is_some()
    }

    fn rests_until(&self, now: Instant) -> Option<Instant> {
        self.rests_until.filter(|until| *until > now)
    }

    pub(super) fn note(
        &mut self,
        verdict: &Verdict,
        took: Option<Duration>,
        is_repeated: bool,
        now: Instant,
    ) {
        let (failures, longest) = match verdict {
            Verdict::Parked(..) | Verdict::Withdrawn => return,
            Verdict::Unreached(_) => (OUTAGE, LONGEST_REST),
            Verdict::Doubt { .. } => {
                (1, if is_repeated { LONGEST_REST } else { LONGEST_COSTLY_REST })
            }
            _ => {
                self.answers.push_back(now);
                self.last_answer = Some(now);
                if let Some(took) = took {
                    self.timed = ANSWERS_IN_MEAN.min(self.timed + 1);
                    self.answer_time = (self.answer_time * (self.timed - 1) + took) / self.timed;
                }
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
