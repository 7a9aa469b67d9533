//! What the shards have in common: the one address from which all their bots call.

use std::sync::Arc;

use botpace_core::{
    Answer, Call, Counter, Key, LimitId, NotUntil, Outcome, Request, Rule, SchedulerCaps, Strikes,
    Time, Verdict,
};
use botpace_profile::Report;
use foldhash::HashMap;
use parking_lot::Mutex;

/// This node's strikes at each platform that counts them. Other platforms' calls never take the
/// lock.
#[derive(Clone, Debug, Default)]
pub(super) struct AddressStrikes(Arc<Mutex<HashMap<Key, Strikes>>>);

impl AddressStrikes {
    pub(super) fn note(&self, call: &Call, report: &Report, now: Time) {
        if !matches!(report.outcome, Outcome::NotSent | Outcome::Unknown) {
            self.with(call, |it, rule| it.handle_answer(call.bot, report.is_strike, rule, now));
        }
    }

    /// The answer to a reservation that must wait for the address's sake.
    pub(super) fn objection(&self, request: &Request, call: &Call, now: Time) -> Option<Answer> {
        let &Request::Reserve { call: id, lease, .. } = request else { return None };
        call.queued.then_some(())?;
        let until = self.with(call, |it, rule| it.take_turn(call.bot, rule, now))?.err()?;
        let counter = Counter { limit: LimitId::STRIKES, key: call.bot };
        let verdict = Verdict::Later(NotUntil { until, counter });
        Some(Answer::Reserve { call: id, lease, verdict, fullest: None })
    }

    fn with<T>(&self, call: &Call, work: impl FnOnce(&mut Strikes, &Rule) -> T) -> Option<T> {
        let tolerance = call.tolerance.as_ref()?;
        let mut platforms = self.0.lock();
        let new = || Strikes::new(SchedulerCaps::default().keys);
        Some(work(platforms.entry(tolerance.platform).or_insert_with(new), &tolerance.rule))
    }
}
