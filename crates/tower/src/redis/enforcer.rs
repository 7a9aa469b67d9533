//! The enforcer of the receiving end, kept in Redis.

use botpace_core::{
    Alias, Charge, Decision, Label, LeaseId, LimitCheck, Payment, Penalty, Receipt, Rule, Ruling,
    Sanction, Standing, Time,
};

use super::script_call::{PREFIX, ScriptCall, Side, micros, span, unpack};
use super::{Note, PendingWrite, Redis, Unreachable};

/// How many numbers the script gives for each check.
const ROW: usize = 9;

/// An [`Enforcer`](botpace_core::Enforcer) that several guards share. Each ruling is one script.
#[derive(Clone, Debug)]
pub struct RedisEnforcer(Redis);

impl RedisEnforcer {
    /// An enforcer on this connection.
    pub fn new(redis: Redis) -> Self {
        Self(redis)
    }

    /// Judges a call that has just arrived, and tells which penalties it has earned. A repeat with
    /// the same lease gets the same ruling. `label` names the check at an index.
    ///
    /// # Errors
    /// If Redis does not answer. The call may have been charged.
    pub async fn admit(
        &self,
        lease: LeaseId,
        checks: &[LimitCheck],
        label: impl Fn(usize) -> Label,
        now: Time,
    ) -> Result<(Ruling, Vec<Penalty>), Unreachable> {
        let mut script = self.script("admit", checks, now);
        script.keys.push(format!("{PREFIX}:{{guard}}:ruling:{:x}", lease.0));
        self.0.remember_limits(checks.iter().map(|check| check.charge));
        let mut numbers = self.ask(&script, now).await?;
        if let [at, windows @ ..] = &numbers[..]
            && windows.len() == 2 * checks.len()
        {
            numbers = expand(*at, windows.as_chunks().0, checks);
        }
        let [kind, culprit, rows @ ..] = &numbers[..] else { return Err(Unreachable) };

        let (mut standings, mut payments, mut penalties) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (check, row)) in checks.iter().zip(rows.as_chunks().0).enumerate() {
            let charge = check.charge;
            let standing = standing(charge.rule, row, now);
            let [.., since, ends, step] = *row;
            if since > 0.0 {
                let span = (Time::EPOCH + span(since), Time::EPOCH + span(ends));
                payments.push(Payment { place: index, charge, span });
            }
            if let Some(until) = standing.paused_until.filter(|_| step >= 0.0) {
                let Charge { counter, rule, .. } = charge;
                let kept_until = until + rule.time_for(rule.capacity());
                let label = label(index);
                penalties.push(Penalty { counter, step: step as u8, until, kept_until, label });
            }
            standings.push(standing);
        }
        let decision = match *kind as u8 {
            0 => Decision::Pass(Receipt::new(lease, payments)),
            1 => Decision::Later,
            _ => Decision::Never(*culprit as usize),
        };
        Ok((Ruling { decision, standings: standings.into() }, penalties))
    }

    /// Gives back what a call paid on the checks at the indices that `undone` picks, and tells
    /// which of those payments had brought a pause on.
    ///
    /// # Errors
    /// If Redis does not answer. The call may stay charged.
    pub async fn refund(
        &self,
        receipt: &Receipt,
        undone: impl Fn(usize) -> bool,
        now: Time,
    ) -> Result<Vec<Payment>, Unreachable> {
        let payments: Vec<_> = receipt.payments().iter().filter(|it| undone(it.place)).collect();
        if payments.is_empty() {
            return Ok(Vec::new());
        }
        let mut script = self.script("refund", &[], now);
        for Payment { charge, span, .. } in &payments {
            let span = [span.0, span.1].map(|it| micros(it.since(Time::EPOCH)));
            script.charge(Side::Guard, charge, span);
        }
        script.keys.push(format!("{PREFIX}:{{guard}}:refund:{:x}", receipt.lease().0));
        let were_paused = self.ask(&script, now).await?;
        let paused = payments.into_iter().zip(were_paused).filter(|(_, was)| *was > 0.0);
        Ok(paused.map(|(payment, _)| *payment).collect())
    }

    /// Where a check stands. It changes nothing.
    ///
    /// # Errors
    /// If Redis does not answer.
    pub async fn usage(&self, check: &LimitCheck, now: Time) -> Result<Standing, Unreachable> {
        let script = self.script("usage", std::slice::from_ref(check), now);
        let row = self.ask(&script, now).await?;
        Ok(standing(check.charge.rule, row.first_chunk().ok_or(Unreachable)?, now))
    }

    /// Merges the counters of two keys that name one chat, and tells the other nodes.
    pub(crate) async fn unite(&self, alias: Alias, now: Time) {
        if let Some(script) = self.0.merge_script(Side::Guard, alias.from, alias.into, now) {
            self.0.deliver(PendingWrite::Run(script)).await;
        }
        self.0.post(Note::Aliased(alias)).await;
    }

    /// Puts a penalty in the backlog, so that Redis gets it back before it is next used.
    pub(crate) fn write_back(&self, &Penalty { counter, step, until, .. }: &Penalty, now: Time) {
        let left = until.since(now);
        let known = self.0.0.limits.lock().get(&counter.limit).copied();
        let rule = known.unwrap_or_else(|| Rule::window(1, left));
        let numbers = [micros(left), step.into(), 0.0];
        let mut script = self.0.script(Side::Guard, "punish", LeaseId(0), now, numbers);
        script.charge(Side::Guard, &Charge::new(counter.limit, counter.key, rule, 0), [0.0; 2]);
        self.0.defer(PendingWrite::Run(script));
    }

    async fn ask(&self, script: &ScriptCall, now: Time) -> Result<Vec<f64>, Unreachable> {
        let (reply, _): (Vec<u8>, _) = self.0.ask(script, now).await?;
        Ok(unpack(&reply))
    }

    fn script(&self, operation: &str, checks: &[LimitCheck], now: Time) -> ScriptCall {
        let mut script = self.0.script(Side::Guard, operation, LeaseId(0), now, [0.0; 3]);
        for LimitCheck { charge, sanction, shadow, .. } in checks {
            let (kind, pauses) = match sanction {
                Some(Sanction::Block(pause)) => (1.0, std::slice::from_ref(pause)),
                Some(Sanction::Ladder(pauses)) => (2.0, &pauses[..]),
                _ => (0.0, &[][..]),
            };
            let pauses = pauses.iter().copied().map(micros);
            script.charge(
                Side::Guard,
                charge,
                [f64::from(*shadow), kind].into_iter().chain(pauses),
            );
        }
        script
    }
}

/// Expands the short reply of `plain.lua` into the one that `enforcer.lua` would have given.
fn expand(at: f64, windows: &[[f64; 2]], checks: &[LimitCheck]) -> Vec<f64> {
    let rows = windows.iter().zip(checks).flat_map(|(&[oldest, used], check)| {
        let period = micros(check.charge.rule.period());
        let remaining = f64::from(check.charge.rule.count()) - used;
        let gains_in = oldest + period - at;
        let fits_in = if remaining > 0.0 { 0.0 } else { gains_in };
        [0.0, fits_in, used, remaining, gains_in, 0.0, at, at + period, -1.0]
    });
    [0.0, 0.0].into_iter().chain(rows).collect()
}

fn standing(rule: Rule, row: &[f64; ROW], now: Time) -> Standing {
    let [objected, fits_in, used, remaining, gains_in, paused_for, ..] = *row;
    let mut standing = Standing::unspent(rule, now);
    standing.objected = objected > 0.0;
    (standing.used, standing.remaining) = (used as u32, remaining as u32);
    (standing.fits_at, standing.gains_at) = (now + span(fits_in), now + span(gains_in));
    standing.paused_until = (paused_for > 0.0).then(|| now + span(paused_for));
    standing
}
