use std::sync::Arc;

use botpace_core::{Answer, Charge, Ledger, Record, Request, Rule, Scheduler, Time};
use futures_util::future::{BoxFuture, join_all};

use crate::redis::{Asker, Note, Redis, RedisLedger, Reply};

/// Gives the shard a reply, and the request that its own ledger is to count if that was granted.
type OnReply = Arc<dyn Fn(Reply, Option<Request>) + Send + Sync>;

/// Carries one shard's requests and records to Redis.
pub(super) struct RedisDriver {
    redis: Redis,
    remote: RedisLedger,
    on_reply: OnReply,
    /// The part of each limit that this node uses while Redis is down.
    part: Option<f64>,
    notes: Vec<Note>,
    requests: Vec<(Option<Request>, BoxFuture<'static, Reply>)>,
    /// Set while another node's note is applied, so that it is not posted back to Redis.
    pub(super) is_adopting: bool,
}

impl RedisDriver {
    pub(super) fn new(redis: Redis, part: Option<f64>, on_reply: OnReply) -> Self {
        let (remote, part) =
            (RedisLedger::new(redis.clone()), part.filter(|it| 0.0 < *it && *it < 1.0));
        Self { redis, remote, on_reply, part, notes: vec![], requests: vec![], is_adopting: false }
    }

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
            let on_reply = self.on_reply.clone();
            async move {
                let reply = reply.await;
                if reply.answer.is_some() {
                    on_reply(reply, copy);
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

impl std::fmt::Debug for RedisDriver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.redis.fmt(f)
    }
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
