//! A pacer whose ledger is in Redis.

use std::sync::{Arc, Weak};

use botpace_core::{Answer, Charge, Request, Time, Usage, Verdict};
use futures_util::future::join_all;

use super::redis_driver::RedisDriver;
use super::shard::Engine;
use super::{Pacer, Shared};
use crate::redis::{Note, Redis, RedisLedger, Reply, Subscriber};

impl Pacer {
    /// Shares budgets, freezes and lessons with the other pacers on this Redis. Call it once,
    /// before any call.
    ///
    /// While Redis is down, calls wait. Given a `part` between 0 and 1, they go on within that part
    /// of each limit instead.
    ///
    /// ```no_run
    /// # use botpace_tower::{Pacer, Redis};
    /// # fn main() -> Result<(), botpace_tower::BoxError> {
    /// let pacer = Pacer::new();
    /// pacer.share(Redis::new("redis://127.0.0.1".parse()?, None), None);
    /// # Ok(())
    /// # }
    /// ```
    pub fn share(&self, redis: Redis, part: Option<f64>) {
        for shard in &self.0.shards {
            let weak = Arc::downgrade(shard);
            let on_reply = move |reply, copy| {
                weak.upgrade()
                    .inspect(|it| it.drive(|engine, now| apply_reply(engine, reply, copy, now)));
            };
            let driver = RedisDriver::new(redis.clone(), part, Arc::new(on_reply));
            shard.drive(|engine, _| {
                engine.scheduler.share_ledger();
                engine.driver = Some(driver);
            });
        }
        redis.keep(Arc::downgrade(&self.0));
        _ = self.0.resources.redis.set(redis);
    }

    /// The Redis that it shares.
    pub fn redis(&self) -> Option<&Redis> {
        self.0.resources.redis.get()
    }

    pub(super) async fn shared_usage(&self, load: &[(Charge, u32)]) -> Option<Vec<Usage>> {
        let remote = RedisLedger::new(self.redis()?.clone());
        let each = load.chunks(1).map(|one| remote.usage(one, self.now()));
        join_all(each).await.into_iter().map(|usage| usage.ok()?.pop()).collect()
    }
}

impl Subscriber for Weak<Shared> {
    fn is_alive(&self) -> bool {
        self.strong_count() > 0
    }

    fn adopt(&self, note: Note) {
        let Some(pacer) = self.upgrade().map(Pacer) else { return };
        let key = match &note {
            Note::Frozen(freeze) => freeze.scope.key,
            Note::Lifted(scope) => scope.key,
            Note::Aliased(alias) => alias.from,
            Note::Learned(shared) => shared.topic.key(),
            Note::Penalised(_) | Note::Pardoned(_) | Note::Granted(_) => return,
        };
        let (shard, is_lift) = (pacer.shard(key), matches!(note, Note::Lifted(_)));
        shard.drive(|Engine { scheduler, driver, .. }, now| {
            driver.iter_mut().for_each(|driver| driver.is_adopting = true);
            match note {
                Note::Frozen(freeze) => scheduler.adopt_freeze(freeze, now),
                Note::Lifted(scope) => scheduler.lift(scope, now),
                Note::Aliased(alias) => scheduler.handle_alias(alias.from, alias.into, now),
                Note::Learned(shared) => scheduler.adopt_lesson(shared, now),
                Note::Penalised(_) | Note::Pardoned(_) | Note::Granted(_) => {}
            }
        });
        if is_lift {
            pacer.0.lifts.send_replace(());
        }
    }

    fn known(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for shard in self.upgrade().iter().flat_map(|shared| &shared.shards) {
            shard.drive(|Engine { scheduler, .. }, now| {
                notes.extend(scheduler.announced_freezes(now).cloned().map(Note::Frozen));
                notes.extend(scheduler.shared_lessons(now).map(Note::Learned));
            });
        }
        notes
    }
}

fn apply_reply(
    engine: &mut Engine,
    Reply { answer, freeze }: Reply,
    copy: Option<Request>,
    now: Time,
) {
    if let Some(freeze) = freeze {
        engine.driver.iter_mut().for_each(|driver| driver.is_adopting = true);
        engine.scheduler.adopt_freeze(freeze, now);
    }
    if let (Some(Answer::Reserve { verdict: Verdict::Now, .. }), Some(copy)) = (answer, copy) {
        engine.ledger.handle(copy, now);
    }
    answer.into_iter().for_each(|answer| engine.scheduler.handle_answer(answer, now));
}
