//! The receiving end: it counts calls as they arrive, and refuses those that do not fit.

mod check;
mod penalties;

use std::collections::VecDeque;

use fastrand::Rng;
use smallvec::SmallVec;

pub use self::check::{Decision, LimitCheck, Payment, Receipt, Ruling, Sanction, Standing};
use self::penalties::Penalties;
use crate::aliases::Aliases;
use crate::meters::{Meter, Meters};
use crate::table::TableCap;
use crate::{
    Alias, Charge, Counter, Counts, Key, Label, LeaseId, Penalty, Record, Spend, Terms, Time,
};

/// Holds calls to their limits, in memory. A call is charged to all its limits or to none, but for
/// those that count attempts.
#[derive(Debug)]
pub struct Enforcer {
    cap: TableCap,
    meters: Meters,
    penalties: Penalties,
    aliases: Aliases,
    records: VecDeque<Record>,
    rng: Rng,
}

impl Enforcer {
    /// An enforcer with room for `max_keys` each of keys, penalties and aliases. Its records are
    /// named from `seed`, so those that share a journal need different seeds.
    pub fn new(max_keys: usize, seed: u64) -> Self {
        let cap = TableCap::new(max_keys);
        Self {
            // One enforcer has all callers' keys, where a ledger has those of one shard.
            meters: Meters::new(&cap, 16),
            penalties: Penalties::new(&cap),
            aliases: Aliases::new(&cap),
            cap,
            records: VecDeque::new(),
            rng: Rng::with_seed(seed),
        }
    }

    /// Changes the cap given to [`Enforcer::new`].
    pub fn set_max_keys(&mut self, max_keys: usize) {
        self.cap.set(max_keys);
    }

    /// Takes over what an earlier process recorded. Limits of a second or less are not recorded.
    pub fn restore(
        &mut self,
        mut spends: Vec<Spend>,
        penalties: Vec<Penalty>,
        aliases: Vec<Alias>,
        now: Time,
    ) {
        spends.sort_by_key(|spend| spend.since.unwrap_or(now));
        for Spend { charge, since, .. } in spends {
            self.meters.of(&charge).count(charge.cost, since.unwrap_or(now));
        }
        penalties.into_iter().for_each(|penalty| self.penalties.add(penalty));
        aliases.into_iter().for_each(|alias| self.unite(alias, now));
    }

    /// Judges a call that has just arrived. `label` names the check at an index, for a penalty.
    pub fn admit(
        &mut self,
        checks: &[LimitCheck],
        label: impl Fn(usize) -> Label,
        now: Time,
    ) -> Ruling {
        let (mut objections, mut keys) =
            (SmallVec::<[bool; 8]>::new(), SmallVec::<[Key; 4]>::new());
        for check in checks {
            let charge = self.resolve(check.charge, now);
            let meter = self.meters.current(&charge, now);
            let fits = meter.is_none_or(|it| it.free_at(charge.cost, &charge.terms, now) <= now);
            let is_paused = self.paused_until(check, charge.counter, now).is_some();
            objections.push(!fits || is_paused || charge.never_fits());
            keys.push(charge.counter.key);
        }
        let refused =
            checks.iter().zip(&objections).any(|(check, objected)| *objected && !check.shadow);
        let dead_end = match checks.iter().position(|it| !it.shadow && it.charge.never_fits()) {
            Some(index) => Some(Decision::Never(index)),
            None => (!refused && !self.meters.has_room_for(keys.iter().copied(), now))
                .then_some(Decision::Full),
        };

        let items = Vec::with_capacity(if refused { 0 } else { checks.len() });
        let mut receipt = Receipt { lease: LeaseId(self.rng.u64(..)), items };
        let mut standings = SmallVec::new();
        for (index, check) in checks.iter().enumerate() {
            let (objected, mut charge) = (objections[index], check.charge);
            charge.counter.key = keys[index];
            match () {
                () if dead_end.is_some() => {}
                () if objected => self.penalise(check, &charge, || label(index), now),
                () if !refused => {
                    let (meter, span) = self.spend(receipt.lease, &charge, now);
                    standings.push(Standing { objected, ..standing(meter, &charge, None, now) });
                    receipt.items.push(Payment { place: index, charge, span });
                    self.reset_penalty(charge.counter, now);
                    continue;
                }
                () if charge.counts == Counts::Attempts
                    && self.meters.has_room_for([keys[index]], now) =>
                {
                    self.spend(receipt.lease, &charge, now);
                }
                () => {}
            }
            // A caller that waits as it is told must pass, so the wait allows for this attempt.
            standings.push(Standing { objected, ..self.judge(check, &charge, now) });
        }
        let decision =
            dead_end.unwrap_or(if refused { Decision::Later } else { Decision::Pass(receipt) });
        Ruling { decision, standings }
    }

    /// Gives back what a call paid on the checks at the indexes that `undone` picks.
    pub fn refund(&mut self, receipt: Receipt, undone: impl Fn(usize) -> bool, now: Time) {
        for item in receipt.items.into_iter().filter(|item| undone(item.place)) {
            let Charge { counter, rule, cost, .. } = self.resolve(item.charge, now);
            if let Some(meter) = self.meters.find(counter) {
                meter.refund(cost, item.span, now);
            }
            if !rule.is_brief() {
                self.records.push_back(Record::Released(receipt.lease, counter.limit));
            }
            // A penalty can only have come after this call passed, so the refunded units helped to
            // cause it.
            self.reset_penalty(counter, now);
        }
    }

    /// A reply showed that `from` is another name for `into`. They share their counters from now
    /// on.
    pub fn handle_alias(&mut self, from: Key, into: Key, now: Time) {
        self.learn_alias(from, into, now);
    }

    /// As [`Enforcer::handle_alias`], and returns the alias unless it was known already.
    pub fn learn_alias(&mut self, from: Key, into: Key, now: Time) -> Option<Alias> {
        let alias = self.aliases.new_alias(from, into, now)?;
        self.records.push_back(Record::Aliased(alias));
        self.unite(alias, now);
        Some(alias)
    }

    /// Takes on a penalty that was imposed elsewhere, if there is room.
    pub fn adopt_penalty(&mut self, penalty: Penalty, now: Time) {
        if self.penalties.has_room_for(penalty.counter, now) {
            self.records.push_back(Record::Penalised(penalty.clone()));
            self.penalties.add(penalty);
        }
    }

    /// Where a check stands, under the rule of the last call unless the check's is newer. It
    /// changes nothing.
    pub fn usage(&mut self, check: &LimitCheck, now: Time) -> Standing {
        let charge = self.resolve(check.charge, now);
        let meter = self.meters.copy(&charge, now);
        standing(&meter, &charge, self.paused_until(check, charge.counter, now), now)
    }

    /// How many keys are in memory. Idle ones are dropped as others come.
    pub fn keys(&self) -> usize {
        self.meters.keys()
    }

    /// The pauses that are being served, in no set order.
    pub fn penalties(&self, now: Time) -> impl Iterator<Item = &Penalty> {
        self.penalties.in_force(now)
    }

    /// When a counter next has room for one unit, whatever penalty it is serving.
    pub fn has_room_at(&mut self, counter: Counter, now: Time) -> Time {
        let meter = self.meters.find(counter);
        meter.map_or(now, |it| it.free_at(1, &Terms::default(), now).max(now))
    }

    /// Ends a penalty on an operator's word, and empties its counter: the next call would only earn
    /// another.
    pub fn lift(&mut self, counter: Counter) {
        self.penalties.remove(counter);
        self.meters.clear(counter);
        self.records.push_back(Record::Pardoned(counter));
    }

    /// The next change for a journal to store.
    pub fn poll_record(&mut self) -> Option<Record> {
        self.records.pop_front()
    }

    /// The charge under the proper name of its key.
    pub fn resolve(&self, mut charge: Charge, now: Time) -> Charge {
        charge.counter.key = self.aliases.resolve(charge.counter.key, now);
        charge
    }

    fn unite(&mut self, alias: Alias, now: Time) {
        self.aliases.add(alias);
        self.meters.merge(alias.from, alias.into, now);
    }

    fn judge(&mut self, check: &LimitCheck, charge: &Charge, now: Time) -> Standing {
        let paused_until = self.paused_until(check, charge.counter, now);
        self.meters.read(charge, now, |meter| standing(meter, charge, paused_until, now))
    }

    fn paused_until(&self, check: &LimitCheck, counter: Counter, now: Time) -> Option<Time> {
        check.sanction.as_ref().filter(|_| !check.shadow)?;
        self.penalties.paused_until(counter, now)
    }

    /// Counts an attempt that did not fit a limit, and imposes that limit's sanction.
    fn penalise(
        &mut self,
        check: &LimitCheck,
        charge: &Charge,
        label: impl FnOnce() -> Label,
        now: Time,
    ) {
        match &check.sanction {
            Some(sanction) if !check.shadow => {
                let extended = self.penalties.impose(charge, sanction, label, now);
                self.records.extend(extended.map(Record::Penalised));
            }
            // This is not recorded, or a flood would fill the journal.
            None if charge.counts == Counts::Attempts && !charge.never_fits() => {
                self.meters.of(charge).overfill(charge.cost, now);
            }
            _ => {}
        }
    }

    fn reset_penalty(&mut self, counter: Counter, now: Time) {
        if let Some(served) = self.penalties.remove(counter) {
            self.records.push_back(Record::Penalised(Penalty { kept_until: now, ..served }));
        }
    }

    fn spend(&mut self, lease: LeaseId, charge: &Charge, now: Time) -> (&Meter, (Time, Time)) {
        let meter = self.meters.of(charge);
        let (since, until) = meter.count(charge.cost, now);
        if !charge.rule.is_brief() {
            let spend = Spend { lease, charge: *charge, since: Some(since), until };
            self.records.push_back(Record::Spent(spend));
        }
        (meter, (since, until))
    }
}

fn standing(meter: &Meter, charge: &Charge, paused_until: Option<Time>, now: Time) -> Standing {
    let resumes = paused_until.unwrap_or(now);
    let fits_at = meter.free_at(charge.cost, &charge.terms, now).max(resumes);
    let (rule, used) = (meter.rule(), meter.used(now));
    let remaining = if paused_until.is_some() { 0 } else { rule.capacity().saturating_sub(used) };
    Standing {
        rule,
        used,
        objected: fits_at > now || charge.never_fits(),
        fits_at,
        remaining,
        gains_at: meter.free_at(remaining.saturating_add(1), &charge.terms, now).max(resumes),
        paused_until,
    }
}
