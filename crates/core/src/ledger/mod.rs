//! The sending end's account: what each limit has spent, and what calls in flight hold.

mod protocol;

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

pub(crate) use self::protocol::LEASE;
pub use self::protocol::{Answer, Arrival, NotUntil, Request, Usage, Verdict};
use crate::meters::Meters;
use crate::rule::BRIEF;
use crate::table::TableCap;
use crate::timers::Timers;
use crate::{Charge, Charges, Counter, Counts, Key, LeaseId, Record, Spend, Time};

/// Counts calls against limits, in memory. A call is charged to all its limits or to none.
///
/// A platform counts a call when it arrives, which the sender learns only from the response. So a
/// call holds a slot while it is in flight, and its window starts when it is settled.
#[derive(Debug)]
pub struct Ledger {
    cap: TableCap,
    meters: Meters,
    leases: HashMap<LeaseId, Lease>,
    expiries: Timers<LeaseId>,
    brief_limits_spent_until: Time,
    records: VecDeque<Record>,
}

#[derive(Debug)]
struct Lease {
    /// The charges whose windows have not started yet.
    held: Charges,
    reserved: Time,
}

impl Ledger {
    /// An empty ledger that counts for at most `max_keys` keys at a time.
    pub fn new(max_keys: usize) -> Self {
        let cap = TableCap::new(max_keys);
        Self {
            meters: Meters::new(&cap, 1),
            cap,
            leases: HashMap::default(),
            expiries: Timers::default(),
            brief_limits_spent_until: Time::EPOCH,
            records: VecDeque::new(),
        }
    }

    /// Changes the cap given to [`Ledger::new`].
    pub fn set_max_keys(&mut self, max_keys: usize) {
        self.cap.set(max_keys);
    }

    /// Takes over from an earlier process, given what that one recorded.
    ///
    /// Limits of a second or less are not recorded, so they start as spent.
    pub fn restore(&mut self, spends: impl IntoIterator<Item = Spend>, now: Time) {
        self.brief_limits_spent_until = now + BRIEF;
        let mut spends: Vec<_> = spends.into_iter().collect();
        spends.sort_by_key(|spend| spend.since.unwrap_or(now));
        for Spend { lease, charge, since, .. } in spends {
            match since {
                Some(since) => _ = self.meters.of(&charge).spend(charge.cost, since),
                None => self.spend(lease, &charge, now),
            }
        }
    }

    /// Carries out a scheduler's request.
    pub fn handle(&mut self, request: Request, now: Time) -> Option<Answer> {
        self.end_expired(now);
        match request {
            Request::Reserve { call, lease, charges, spread } => {
                let fullest = self.fullest(&charges, now);
                let verdict = self.reserve(lease, charges, spread, now);
                return Some(Answer::Reserve { call, lease, verdict, fullest });
            }
            Request::Forecast { call, load } => {
                return self
                    .forecast(&load, now)
                    .map(|earliest| Answer::Forecast { call, earliest });
            }
            Request::Renew { lease, presumed_arrived } => self.renew(lease, presumed_arrived, now),
            Request::Settle { lease, arrival } => self.settle(lease, arrival),
            Request::Release(lease) => self.release(lease),
            Request::Merge { from, into } => self.merge(from, into, now),
        }
        None
    }

    /// Where a charge's counter stands, given the units that wait ahead of it. It spends nothing.
    pub fn usage(&mut self, charge: &Charge, ahead: u32, now: Time) -> Usage {
        self.end_expired(now);
        self.meters.read(charge, now, |meter| Usage {
            limit: charge.counter.limit,
            rule: meter.rule().on(&charge.terms),
            used: meter.used(now),
            ahead,
            free_at: meter.free_behind(ahead, charge, now),
        })
    }

    /// The next change for a journal to store.
    pub fn poll_record(&mut self) -> Option<Record> {
        self.records.pop_front()
    }

    fn end_expired(&mut self, now: Time) {
        while let Some(answered) = self.expiries.next()
            && let Some(lease) = self.expiries.pop_due(now)
        {
            self.settle(lease, Arrival { answered, credit: Duration::ZERO, rejected: false });
        }
    }

    fn judge(&mut self, charges: &[Charge], spread: bool, now: Time) -> Verdict {
        let waits = charges.iter().filter(|charge| !charge.terms.forced).map(|charge| {
            let mut until = self.meters.read(charge, now, |meter| {
                let turn = if spread { meter.next_departure() } else { now };
                meter.free_at(charge.cost, &charge.terms, now).max(turn)
            });
            if charge.rule.is_brief() {
                until = until.max(self.brief_limits_spent_until);
            }
            NotUntil { until, counter: charge.counter }
        });
        match waits.max().filter(|longest| longest.until > now) {
            Some(longest) => Verdict::Later(longest),
            None if self.meters.has_room_for(charges.iter().map(|it| it.counter.key), now) => {
                Verdict::Now
            }
            None => Verdict::Full,
        }
    }

    fn fullest(&mut self, charges: &[Charge], now: Time) -> Option<(Counter, u32)> {
        let bot_wide = charges.iter().filter(|charge| charge.rule.is_bot_wide());
        Charge::fullest(bot_wide.map(|it| (it, self.meters.read(it, now, |meter| meter.used(now)))))
    }

    fn forecast(&mut self, load: &[(Charge, u32)], now: Time) -> Option<NotUntil> {
        let waits = load.iter().map(|(charge, ahead)| NotUntil {
            until: self.meters.read(charge, now, |m| m.free_behind(*ahead, charge, now)),
            counter: charge.counter,
        });
        waits.max().filter(|longest| longest.until > now)
    }

    fn reserve(&mut self, lease: LeaseId, charges: Charges, spread: bool, now: Time) -> Verdict {
        if self.leases.contains_key(&lease) {
            return Verdict::Now;
        }
        let verdict = self.judge(&charges, spread, now);
        if verdict == Verdict::Now {
            for charge in &charges {
                self.meters.of(charge).hold(charge, now);
                self.record_in_flight(lease, charge, now);
            }
            self.leases.insert(lease, Lease { held: charges, reserved: now });
            self.expiries.set(lease, now + LEASE);
        }
        verdict
    }

    fn renew(&mut self, id: LeaseId, presumed_arrived: bool, now: Time) {
        let Some(mut lease) = self.leases.remove(&id) else { return };
        lease.held.retain(|charge| {
            let starts = presumed_arrived && charge.rule.is_bot_wide();
            if starts {
                self.meters.of(charge).let_go(charge.cost);
                self.spend(id, charge, now);
            } else {
                self.record_in_flight(id, charge, now);
            }
            !starts
        });
        self.leases.insert(id, lease);
        self.expiries.set(id, now + LEASE);
    }

    fn settle(&mut self, id: LeaseId, arrival: Arrival) {
        let Some(lease) = self.end_lease(id) else { return };
        for charge in &lease.held {
            if arrival.rejected && charge.counts == Counts::Successes {
                self.record_release(id, charge);
            } else {
                let credit = arrival.credit.min(charge.rule.largest_credit());
                self.spend(id, charge, (arrival.answered - credit).max(lease.reserved));
            }
        }
    }

    fn release(&mut self, id: LeaseId) {
        let Some(lease) = self.end_lease(id) else { return };
        lease.held.iter().for_each(|charge| self.record_release(id, charge));
    }

    fn merge(&mut self, from: Key, into: Key, now: Time) {
        self.meters.merge(from, into, now);
        let in_flight = self.leases.values_mut().flat_map(|lease| &mut lease.held);
        for charge in in_flight.filter(|charge| charge.counter.key == from) {
            charge.counter.key = into;
        }
    }

    fn end_lease(&mut self, id: LeaseId) -> Option<Lease> {
        let lease = self.leases.remove(&id)?;
        self.expiries.clear(id);
        for charge in &lease.held {
            self.meters.of(charge).let_go(charge.cost);
        }
        Some(lease)
    }

    fn spend(&mut self, lease: LeaseId, charge: &Charge, since: Time) {
        let (since, until) = self.meters.of(charge).spend(charge.cost, since);
        self.record(Spend { lease, charge: *charge, since: Some(since), until });
    }

    fn record_in_flight(&mut self, lease: LeaseId, charge: &Charge, now: Time) {
        let until = now + LEASE + charge.rule.period() + charge.rule.time_for(charge.cost);
        self.record(Spend { lease, charge: *charge, since: None, until });
    }

    fn record_release(&mut self, lease: LeaseId, charge: &Charge) {
        if !charge.rule.is_brief() {
            self.records.push_back(Record::Released(lease, charge.counter.limit));
        }
    }

    fn record(&mut self, spend: Spend) {
        if !spend.charge.rule.is_brief() {
            self.records.push_back(Record::Spent(spend));
        }
    }
}
