//! A pacer whose ledger is in Redis.

use std::sync::{Arc, Weak};

use botpace_core::{
    Answer, Charge, Ledger, Record, Request, Rule, Scheduler, Time, Usage, Verdict,
};
use futures_util::future::{BoxFuture, join_all};

use super::shard::{Engine, Shard};
use super::{Pacer, Shared};
use crate::redis::{Asker, Member, Note, Redis, RedisLedger, Reply};

/// Carries one shard's requests and records to Redis.
pub(super) struct Agent {
    redis: Redis,
    remote: RedisLedger,
    shard: Weak<Shard>,
    /// The part of each limit that this node uses while Redis is down.
    part: Option<f64>,
    notes: Vec<Note>,
    requests: Vec<(Option<Request>, BoxFuture<'static, Reply>)>,
    /// What follows from another node's note is no news.
    is_adopting: bool,
}

impl Pacer {
    /// Shares budgets, freezes and lessons with the other pacers on this Redis. Call it once, before
    /// any call.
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
            let agent = Agent {
                redis: redis.clone(),
                remote: RedisLedger::new(redis.clone()),
                shard: Arc::downgrade(shard),
                part: part.filter(|part| 0.0 < *part && *part < 1.0),
                notes: Vec::new(),
                requests: Vec::new(),
                is_adopting: false,
            };
            shard.drive(|engine, _| {
                engine.scheduler.share_ledger();
                engine.agent = Some(agent);
            });
        }
        redis.keep(Arc::downgrade(&self.0));
        _ = self.0.redis.set(redis);
    }

    /// The Redis that it shares.
    pub fn redis(&self) -> Option<&Redis> {
        self.0.redis.get()
    }

    pub(super) async fn shared_usage(&self, load: &[(Charge, u32)]) -> Option<Vec<Usage>> {
        let remote = RedisLedger::new(self.redis()?.clone());
        let each = load.chunks(1).map(|one| remote.usage(one, self.now()));
        join_all(each).await.into_iter().map(|usage| usage.ok()?.pop()).collect()
    }
}

impl Member for Weak<Shared> {
    fn is_alive(&self) -> bool {
        self.strong_count() > 0
    }

    fn adopt(&self, note: Note) {
        let Some(pacer) = self.upgrade().map(Pacer) else { return };
        let key = match &note {
            Note::Frozen(freeze) => freeze.scope.key,
            Note::Lifted(scope) => scope.key,
            Note::Aliased(alias) => alias.from,
            Note::Learned(teaching) => teaching.topic.key(),
            Note::Penalised(_) | Note::Pardoned(_) => return,
        };
        let (shard, is_lift) = (pacer.shard(key), matches!(note, Note::Lifted(_)));
        shard.drive(|Engine { scheduler, agent, .. }, now| {
            agent.iter_mut().for_each(|agent| agent.is_adopting = true);
            match note {
                Note::Frozen(freeze) => scheduler.adopt_freeze(freeze, now),
                Note::Lifted(scope) => scheduler.lift(scope, now),
                Note::Aliased(alias) => scheduler.handle_alias(alias.from, alias.into, now),
                Note::Learned(teaching) => scheduler.adopt_lesson(teaching, now),
                Note::Penalised(_) | Note::Pardoned(_) => {}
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
                notes.extend(scheduler.teachings(now).map(Note::Learned));
            });
        }
        notes
    }
}

impl Agent {
    /// Takes a request to Redis. The answer comes later, unless the local ledger stands in.
    pub(super) fn ask(
        &mut self,
        request: Request,
        scheduler: &Scheduler,
        local: &mut Ledger,
        now: Time,
    ) -> Option<Answer> {
        let mut asker = Asker::default();
        match request {
            Request::Reserve { call, .. } | Request::Forecast { call, .. }
                if let Some(server) =
                    scheduler.call(call).map(|it| self.redis.server_of(it.bot))
                    && !server.is_up() =>
            {
                let part = self.part.filter(|_| server.is_long_down())?;
                return local.handle(within_part(request, part, false), now);
            }
            Request::Reserve { call, .. } => {
                let (call, lane) = scheduler.asker(call, now)?;
                (asker.lane, asker.line, asker.scopes) =
                    (lane, call.line, call.stopped_by().collect());
            }
            Request::Forecast { .. } => {}
            Request::Merge { .. } if self.is_adopting => return local.handle(request, now),
            _ => _ = local.handle(request.clone(), now),
        }
        // The local ledger follows what this node spends, so that it can stand in.
        let reserves = matches!(request, Request::Reserve { .. });
        let copy = self.part.filter(|_| reserves).map(|it| within_part(request.clone(), it, true));
        self.requests.push((copy, self.remote.handle(request, asker, now)));
        None
    }

    pub(super) fn note(&mut self, record: &Record) {
        self.notes.extend(match record {
            _ if self.is_adopting => None,
            Record::Frozen(freeze) => Some(Note::Frozen(freeze.clone())),
            Record::Lifted(scope) => Some(Note::Lifted(*scope)),
            Record::Aliased(alias) => Some(Note::Aliased(*alias)),
            _ => None,
        });
    }

    /// Sends off all that one event gave rise to.
    pub(super) fn dispatch(&mut self, scheduler: &mut Scheduler, now: Time) {
        self.is_adopting = false;
        self.notes.extend(std::iter::from_fn(|| scheduler.poll_lesson(now)).map(Note::Learned));
        if self.notes.is_empty() && self.requests.is_empty() {
            return;
        }
        let notes: Vec<_> = self.notes.drain(..).map(|note| self.redis.post(note)).collect();
        let requests = self.requests.drain(..).map(|(copy, reply)| {
            let shard = self.shard.clone();
            async move {
                let reply = reply.await;
                if let Some(shard) = shard.upgrade().filter(|_| reply.answer.is_some()) {
                    shard.drive(|engine, now| hear(engine, reply, copy, now));
                }
            }
        });
        let requests = join_all(requests);
        self.redis.spawn(async {
            // A freeze must be there before its call's chat is let go.
            for note in notes {
                note.await;
            }
            requests.await;
        });
    }
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.redis.fmt(f)
    }
}

fn hear(engine: &mut Engine, Reply { answer, freeze }: Reply, copy: Option<Request>, now: Time) {
    if let Some(freeze) = freeze {
        engine.agent.iter_mut().for_each(|agent| agent.is_adopting = true);
        engine.scheduler.adopt_freeze(freeze, now);
    }
    if let (Some(Answer::Reserve { verdict: Verdict::Now, .. }), Some(copy)) = (answer, copy) {
        engine.ledger.handle(copy, now);
    }
    answer.into_iter().for_each(|answer| engine.scheduler.handle_answer(answer, now));
}

/// The same request under this part of each rule. A `granted` one is only to be counted.
fn within_part(mut request: Request, part: f64, granted: bool) -> Request {
    let shrink = |charge: &mut Charge| {
        charge.rule = part_of(charge.rule, part);
        // Leeway is reckoned on the whole limit, so each node would take all of it.
        (charge.terms.forced, charge.terms.burst) = (granted, 0);
        charge.terms.gap = charge.terms.gap.div_f64(part);
        charge.terms.count = charge.terms.count.map(|count| (f64::from(count) * part) as u32);
    };
    match &mut request {
        Request::Reserve { charges, .. } => charges.iter_mut().for_each(shrink),
        Request::Forecast { load, .. } => load.iter_mut().for_each(|(charge, _)| shrink(charge)),
        _ => {}
    }
    request
}

/// Less than one call in a period becomes one in a longer period.
fn part_of(rule: Rule, part: f64) -> Rule {
    let count = f64::from(rule.count()) * part;
    let period = rule.period().div_f64(count.clamp(0.001, 1.0));
    let shrunk = match rule.burst() {
        Some(burst) => Rule::bucket(count as u32, period, (f64::from(burst) * part) as u32),
        None => Rule::window(count as u32, period),
    };
    if rule.is_bot_wide() { shrunk.bot_wide() } else { shrunk }
}
