//! Notes in [`new_counters`](super::new_counters) what becomes of one call.

use botpace_core::{Counter, Counts, Decision, LimitCheck, Ruling};

use super::GuardState;
use super::new_counters::Usage;

/// One call's part in its counters of attempts, until it is dropped.
pub(super) struct CountedCall {
    state: GuardState,
    /// Each counter, after the index of its limit and before its cost.
    counters: Vec<(usize, Counter, u32)>,
}

impl CountedCall {
    /// `None` if no limit counts the call's attempts.
    pub(super) fn begin(state: &GuardState, checks: &[LimitCheck]) -> Option<Self> {
        let charges = checks.iter().map(|check| check.charge).enumerate();
        let counters: Vec<_> = charges
            .filter(|(_, charge)| charge.counts == Counts::Attempts)
            .map(|(index, charge)| (index, charge.counter, charge.cost))
            .collect();
        let call = (!counters.is_empty()).then(|| Self { state: state.clone(), counters })?;
        call.note(|_, _, usage| usage.calls += 1);
        Some(call)
    }

    pub(super) fn ruled(&self, ruling: &Ruling) {
        self.note(|index, cost, usage| {
            usage.was_empty |= ruling.standings.get(index).is_some_and(|it| it.used == cost);
            usage.has_refusal |= ruling.decision == Decision::Later;
        });
    }

    /// The API has answered. `is_rejected` tells whether that refunds a check as a forged token's.
    pub(super) fn answered(&self, is_rejected: impl Fn(usize) -> bool) {
        self.note(|index, _, usage| {
            usage.has_rejection |= is_rejected(index);
            usage.has_other_answer |= !is_rejected(index);
        });
    }

    fn note(&self, note: impl Fn(usize, u32, &mut Usage)) {
        let mut all = self.state.new_counters().0.lock();
        for &(index, counter, cost) in &self.counters {
            note(index, cost, all.entry(counter).or_default());
        }
    }
}

impl Drop for CountedCall {
    fn drop(&mut self) {
        let mut all = self.state.new_counters().0.lock();
        for (_, counter, _) in &self.counters {
            let Some(usage) = all.get_mut(counter) else { continue };
            usage.calls -= 1;
            if usage.calls == 0
                && let Some(Usage {
                    was_empty, has_refusal, has_rejection, has_other_answer, ..
                }) = all.remove(counter)
                && (was_empty && has_refusal && has_rejection && !has_other_answer)
            {
                self.state.remove_counter(*counter);
            }
        }
    }
}
