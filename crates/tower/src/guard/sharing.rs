//! A warden whose counters are in Redis. Its own enforcer keeps aliases, and a list of penalties.

use std::sync::{Arc, Weak};

use botpace_core::{Decision, LeaseId, Penalty, Receipt, Ruling, Standing, Time, Toll};
use botpace_profile::{Bill, Settlement};

use super::warden::{Shared, Warden};
use crate::redis::{Member, Note, Redis, RedisEnforcer};

impl Warden {
    /// Shares counters and penalties with the other wardens on this Redis. Call it once, before any
    /// call. While Redis is down, no call can be counted.
    pub fn share(&self, redis: Redis) {
        redis.keep(Arc::downgrade(&self.0));
        _ = self.0.redis.set(redis);
    }

    /// The Redis that it shares.
    pub fn redis(&self) -> Option<&Redis> {
        self.0.redis.get()
    }

    /// Whether it can reach its counters. On a Cluster that takes only the master that has them.
    pub fn can_count(&self) -> bool {
        self.redis().is_none_or(|redis| redis.server_of_guards().is_up())
    }

    /// `None` if Redis does not answer.
    pub(super) async fn rule_in(
        &self,
        redis: &Redis,
        bill: &Bill<'_>,
        now: Time,
    ) -> Option<Ruling> {
        let (tolls, lease) = (self.resolve(bill.tolls()), LeaseId(fastrand::u64(..)));
        if tolls.is_empty() {
            let decision = Decision::Pass(Receipt::new(lease, Vec::new()));
            return Some(Ruling { decision, standings: Vec::new().into() });
        }
        let enforcer = RedisEnforcer::new(redis.clone());
        let (ruling, penalties) =
            enforcer.admit(lease, &tolls, |it| bill.label(it), now).await.ok()?;
        penalties.into_iter().for_each(|penalty| self.announce(redis, Note::Penalised(penalty)));
        Some(ruling)
    }

    pub(super) async fn settle_in(&self, redis: &Redis, receipt: Receipt, settlement: Settlement) {
        let (enforcer, now) = (RedisEnforcer::new(redis.clone()), self.now());
        let refunded = enforcer.refund(&receipt, |place| settlement.undoes(place), now).await;
        for counter in refunded.into_iter().flatten().map(|payment| payment.charge.counter) {
            let listed =
                self.drive(|it, now| it.penalties(now).find(|it| it.counter == counter).cloned());
            if let Some(penalty) = listed {
                self.announce(
                    redis,
                    Note::Penalised(Penalty { until: now, kept_until: now, ..penalty }),
                );
            }
        }
        for &(from, into) in settlement.aliases() {
            if let Some(alias) = self.drive(|it, now| it.learn_alias(from, into, now)) {
                enforcer.unite(alias, now).await;
            }
        }
    }

    pub(super) async fn usage_in(&self, redis: &Redis, toll: &Toll) -> Option<Standing> {
        let toll = self.resolve(std::slice::from_ref(toll)).pop()?;
        RedisEnforcer::new(redis.clone()).usage(&toll, self.now()).await.ok()
    }

    fn announce(&self, redis: &Redis, note: Note) {
        Arc::downgrade(&self.0).adopt(note.clone());
        redis.spawn(redis.post(note));
    }

    fn resolve(&self, tolls: &[Toll]) -> Vec<Toll> {
        let mut tolls = tolls.to_vec();
        self.drive(|it, now| {
            tolls.iter_mut().for_each(|toll| toll.charge = it.resolve(toll.charge, now));
        });
        tolls
    }
}

impl Member for Weak<Shared> {
    fn is_alive(&self) -> bool {
        self.strong_count() > 0
    }

    fn adopt(&self, note: Note) {
        let Some(warden) = self.upgrade().map(Warden) else { return };
        warden.drive(|enforcer, now| match note {
            Note::Penalised(penalty) => enforcer.adopt_penalty(penalty, now),
            Note::Pardoned(counter) => enforcer.lift(counter),
            Note::Aliased(alias) => enforcer.handle_alias(alias.from, alias.into, now),
            Note::Frozen(_) | Note::Lifted(_) | Note::Learned(_) => {}
        });
    }

    fn known(&self) -> Vec<Note> {
        let penalties = self.upgrade().map(|it| Warden(it).penalties());
        penalties.into_iter().flatten().map(Note::Penalised).collect()
    }

    fn write_back(&self, enforcer: &RedisEnforcer) {
        let Some(warden) = self.upgrade().map(Warden) else { return };
        warden.penalties().iter().for_each(|penalty| enforcer.write_back(penalty, warden.now()));
    }
}
