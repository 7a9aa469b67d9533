//! The ledger of the sending end, kept in Redis.

use std::sync::Arc;
use std::time::Duration;

use botpace_core::{
    Answer, CallId, Charge, Charges, Counter, Freeze, Key, Lane, LeaseId, LimitId, NotUntil,
    Request, Scope, Time, Usage, Verdict,
};
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::script_call::{ScriptCall, Side, freeze_key, line_key, micros, span};
use super::{Note, PendingWrite, Redis, Unreachable};

/// How soon a call asks again while another node has one in flight to its chat.
const LINE_POLL: Duration = Duration::from_millis(10);

/// A [`Ledger`](botpace_core::Ledger) that several schedulers share. Each request is one script.
#[derive(Clone, Debug)]
pub struct RedisLedger {
    redis: Redis,
    /// What each lease holds. A script must be told its keys, and a report names only the lease.
    leases: Arc<Mutex<HashMap<LeaseId, Claim>>>,
}

#[derive(Clone, Debug)]
struct Claim {
    lease: LeaseId,
    charges: Charges,
    line: Option<Key>,
}

/// What a shared ledger needs to know of a call, beyond its charges.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Asker {
    /// Nodes take turns at a limit, and a higher lane goes first.
    pub lane: Lane,
    /// Only one call of a line is in flight.
    pub line: Option<Key>,
    /// It does not go while one of these is frozen.
    pub scopes: Vec<Scope>,
}

/// What a request comes to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// For the scheduler, if the request has an answer.
    pub answer: Option<Answer>,
    /// The freeze behind a [`Verdict::Frozen`], which the scheduler must be given first.
    pub freeze: Option<Freeze>,
}

impl RedisLedger {
    /// A ledger on this connection.
    pub fn new(redis: Redis) -> Self {
        Self { redis, leases: Arc::default() }
    }

    /// Carries out a scheduler's request, once the future is polled. Requests count in the order of
    /// these calls. A report that does not get through is made when Redis is back.
    pub fn handle(&self, request: Request, asker: Asker, now: Time) -> BoxFuture<'static, Reply> {
        let this = self.clone();
        let take = |lease| self.leases.lock().remove(&lease);
        let report = match request {
            Request::Reserve { call, lease, charges, spread } => {
                let claim = Claim { lease, charges, line: asker.line };
                self.leases.lock().insert(lease, claim.clone());
                return async move { this.reserve(call, &claim, spread, &asker, now).await }
                    .boxed();
            }
            Request::Forecast { call, load } => {
                return async move { this.forecast(call, &load, now).await }.boxed();
            }
            Request::Renew { lease, presumed_arrived } => {
                let claim = self.leases.lock().get(&lease).cloned();
                claim.map(|it| {
                    self.script("renew", &it, [presumed_arrived.into(), 0.0], |_| 0.0, now)
                })
            }
            Request::Settle { lease, arrival } => take(lease).map(|claim| {
                let age = now.since(arrival.answered);
                let ago = |it: &Charge| micros(age + arrival.credit.min(it.rule.largest_credit()));
                self.script("settle", &claim, [arrival.rejected.into(), 0.0], ago, now)
            }),
            Request::Release(lease) => take(lease).map(|claim| self.release(&claim, now)),
            Request::Merge { from, into } => self.redis.merge_script(Side::Sender, from, into, now),
            _ => None,
        };
        Box::pin(async move {
            if let Some(script) = report {
                this.redis.deliver(PendingWrite::Run(script)).await;
            }
            Reply::default()
        })
    }

    /// Where each charge's counter stands, given the units that wait ahead of it. All the charges
    /// must belong to one bot.
    ///
    /// # Errors
    /// If Redis does not answer.
    pub async fn usage(
        &self,
        load: &[(Charge, u32)],
        now: Time,
    ) -> Result<Vec<Usage>, Unreachable> {
        if load.is_empty() {
            return Ok(Vec::new());
        }
        let mut script = self.redis.script(Side::Sender, "usage", LeaseId(0), now, [0.0; 3]);
        for (charge, ahead) in load {
            script.charge(Side::Sender, charge, [f64::from(*ahead), 0.0]);
        }
        let (rows, replied): (Vec<(u32, f64)>, _) = self.redis.ask(&script, now).await?;
        let each = load.iter().zip(rows).map(|(&(charge, ahead), (used, wait))| Usage {
            limit: charge.counter.limit,
            rule: charge.rule.on(&charge.terms),
            used,
            ahead,
            free_at: if wait > 0.0 { replied + span(wait) } else { now },
        });
        Ok(each.collect())
    }

    async fn forecast(&self, call: CallId, load: &[(Charge, u32)], now: Time) -> Reply {
        let usage = self.usage(load, now).await.unwrap_or_default();
        let waits = load.iter().zip(usage);
        let longest =
            waits.map(|((it, _), usage)| NotUntil { until: usage.free_at, counter: it.counter });
        let earliest = longest.max().filter(|longest| longest.until > now);
        Reply { answer: earliest.map(|earliest| Answer::Forecast { call, earliest }), freeze: None }
    }

    async fn reserve(
        &self,
        call: CallId,
        claim: &Claim,
        spread: bool,
        asker: &Asker,
        now: Time,
    ) -> Reply {
        let Claim { lease, charges, line } = claim;
        // The script takes the node and the lane as one number.
        let who = f64::from(self.redis.0.node) * 4.0 + f64::from(asker.lane as u8);
        let mut script = self.script("reserve", claim, [spread.into(), who], |_| 0.0, now);
        script.keys.extend(asker.scopes.iter().copied().map(freeze_key));
        self.redis.remember_limits(charges.iter().copied());

        let Ok(((numbers, note), now)) = self.redis.ask::<(Vec<u64>, Vec<u8>)>(&script, now).await
        else {
            // Redis may have granted the lease although its reply was lost, so release it.
            self.leases.lock().remove(lease);
            self.redis.defer(PendingWrite::Run(self.release(claim, now)));
            return Reply::default();
        };
        let [kind, index, wait, used @ ..] = &numbers[..] else { return Reply::default() };
        let until = now + Duration::from_micros(*wait);
        // `kind` is `NOW`, `LATER`, `FROZEN` or `BUSY` of `ledger.lua`.
        let (verdict, freeze) =
            match (kind, charges.get(*index as usize), Note::read(&note, until), line) {
                (0, ..) => (Verdict::Now, None),
                (1, Some(it), ..) => {
                    (Verdict::Later(NotUntil { until, counter: it.counter }), None)
                }
                (2, _, Some((_, Note::Frozen(freeze))), _) => (Verdict::Frozen, Some(freeze)),
                (3, .., &Some(key)) => {
                    let counter = Counter { limit: LimitId::ORDER, key };
                    (Verdict::Later(NotUntil { until: now + LINE_POLL, counter }), None)
                }
                _ => return Reply::default(),
            };
        if verdict != Verdict::Now {
            self.leases.lock().remove(lease);
        } else if !self.leases.lock().contains_key(lease) {
            // The lease was released meanwhile, and Redis may have seen the release first.
            self.redis.deliver(PendingWrite::Run(self.release(claim, now))).await;
        }
        let used = used.iter().map(|used| u32::try_from(*used).unwrap_or(u32::MAX));
        let fullest = Charge::fullest(charges.iter().zip(used));
        Reply { answer: Some(Answer::Reserve { call, lease: *lease, verdict, fullest }), freeze }
    }

    fn release(&self, claim: &Claim, now: Time) -> ScriptCall {
        self.script("release", claim, [0.0; 2], |_| 0.0, now)
    }

    /// An operation on a lease. `of_charge` gives the number that the operation takes per charge.
    fn script(
        &self,
        operation: &str,
        Claim { lease, charges, line }: &Claim,
        [second, third]: [f64; 2],
        of_charge: impl Fn(&Charge) -> f64,
        now: Time,
    ) -> ScriptCall {
        let numbers = [line.is_some().into(), second, third];
        let mut script = self.redis.script(Side::Sender, operation, *lease, now, numbers);
        charges.iter().for_each(|it| script.charge(Side::Sender, it, [of_charge(it), 0.0]));
        script.keys.extend(line.map(line_key));
        script
    }
}
