//! A guard whose counters are in Redis. Its own enforcer keeps only aliases and a copy of the
//! penalties.

use std::sync::{Arc, Weak};

use botpace_core::{
    Counter, Decision, LeaseId, LimitCheck, Penalty, Receipt, Ruling, Standing, Time,
};
use botpace_profile::{LimitChecks, Settlement};

use super::state::{GuardState, Shared};
use crate::redis::{Note, Redis, RedisEnforcer, SharedPenalty, Subscriber};

impl GuardState {
    /// Shares counters and penalties with the other guards on this Redis. Call it once, before any
    /// call. While Redis is down, no call can be counted.
    pub fn share(&self, redis: Redis) {
        redis.keep(Arc::downgrade(&self.0));
        _ = self.0.resources.redis.set(redis);
    }

    /// The Redis that it shares.
    pub fn redis(&self) -> Option<&Redis> {
        self.0.resources.redis.get()
    }

    /// Whether it can reach its counters. On a Cluster that takes only the master that has them.
    pub fn can_count(&self) -> bool {
        self.redis().is_none_or(|redis| redis.server_of_guards().is_up())
    }

    /// `None` if Redis does not answer.
    pub(super) async fn rule_in(
        &self,
        redis: &Redis,
        checks: &LimitChecks<'_>,
        now: Time,
    ) -> Option<Ruling> {
        let (resolved, lease) = (self.resolve(checks.as_slice()), LeaseId(fastrand::u64(..)));
        if resolved.is_empty() {
            let decision = Decision::Pass(Receipt::new(lease, Vec::new()));
            return Some(Ruling { decision, standings: Vec::new().into() });
        }
        let enforcer = RedisEnforcer::new(redis.clone());
        let (ruling, penalties) =
            enforcer.admit(lease, &resolved, |it| checks.label(it), now).await.ok()?;
        for penalty in penalties {
            let mut standings = resolved.iter().zip(&ruling.standings);
            let own = standings.find(|(check, _)| check.charge.counter == penalty.counter);
            let full_for = own.map(|(_, it)| it.fits_at.since(penalty.until)).unwrap_or_default();
            self.announce(redis, Note::Penalised(SharedPenalty { penalty, full_for }));
        }
        Some(ruling)
    }

    pub(super) async fn settle_in(&self, redis: &Redis, receipt: Receipt, settlement: Settlement) {
        let (enforcer, now) = (RedisEnforcer::new(redis.clone()), self.now());
        let refunded = enforcer.refund(&receipt, |index| settlement.undoes(index), now).await;
        for counter in refunded.into_iter().flatten().map(|payment| payment.charge.counter) {
            let listed =
                self.drive(|it, now| it.penalties(now).find(|it| it.counter == counter).cloned());
            if let Some(penalty) = listed {
                self.announce(
                    redis,
                    Note::penalised(Penalty { until: now, kept_until: now, ..penalty }),
                );
            }
        }
        for &(from, into) in settlement.aliases() {
            if let Some(alias) = self.drive(|it, now| it.learn_alias(from, into, now)) {
                enforcer.unite(alias, now).await;
            }
        }
    }

    pub(super) async fn usage_in(&self, redis: &Redis, check: &LimitCheck) -> Option<Standing> {
        let check = self.resolve(std::slice::from_ref(check)).pop()?;
        RedisEnforcer::new(redis.clone()).usage(&check, self.now()).await.ok()
    }

    fn note_full_until(&self, counter: Counter, until: Time) {
        let (all, now) = (&mut *self.0.full_until.lock(), self.now());
        // Ended ones go whenever the table would otherwise have to grow.
        if all.len() == all.capacity() {
            all.retain(|_, until| *until > now);
            all.reserve(all.len());
        }
        all.insert(counter, until);
    }

    fn announce(&self, redis: &Redis, note: Note) {
        Arc::downgrade(&self.0).adopt(note.clone());
        redis.spawn(redis.post(note));
    }

    fn resolve(&self, checks: &[LimitCheck]) -> Vec<LimitCheck> {
        let mut resolved = checks.to_vec();
        self.drive(|it, now| {
            resolved.iter_mut().for_each(|check| check.charge = it.resolve(check.charge, now));
        });
        resolved
    }
}

impl Subscriber for Weak<Shared> {
    fn is_alive(&self) -> bool {
        self.strong_count() > 0
    }

    fn adopt(&self, note: Note) {
        let Some(state) = self.upgrade().map(GuardState) else { return };
        match note {
            Note::Penalised(SharedPenalty { penalty, full_for }) => {
                state.note_full_until(penalty.counter, penalty.until + full_for);
                state.drive(|enforcer, now| enforcer.adopt_penalty(penalty, now));
            }
            Note::Pardoned(counter) => state.drive(|enforcer, _| enforcer.lift(counter)),
            Note::Aliased(alias) => {
                state.drive(|enforcer, now| enforcer.handle_alias(alias.from, alias.into, now));
            }
            Note::Granted(grant) => {
                // After Redis has lost its data, a node that was away may offer an old revision.
                if let Some((newer, redis)) = state.adopt_grant(grant).zip(state.redis()) {
                    redis.spawn(redis.post(Note::Granted(newer)));
                }
            }
            Note::Frozen(_) | Note::Lifted(_) | Note::Learned(_) => {}
        }
    }

    fn known(&self) -> Vec<Note> {
        let Some(state) = self.upgrade().map(GuardState) else { return Vec::new() };
        let grants = state.kept_grants().into_iter().map(Note::Granted);
        state.penalties().into_iter().map(Note::penalised).chain(grants).collect()
    }

    fn write_back(&self, enforcer: &RedisEnforcer) {
        let Some(state) = self.upgrade().map(GuardState) else { return };
        state.penalties().iter().for_each(|penalty| enforcer.write_back(penalty, state.now()));
    }
}
