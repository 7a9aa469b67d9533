//! Counts what becomes of each call in a replay, by limit and by caller.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;

use botpace_core::{LimitId, Ruling, Time};
use botpace_profile::{LimitChecks, Profile};
use foldhash::HashMap;
use serde::Serialize;

use crate::stats::timestamp;

/// Further callers are counted in the totals, and together under one name.
const MOST_CALLERS: usize = 1_000_000;
const FURTHER_CALLERS: &str = "(further callers)";

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) from: String,
    pub(crate) until: String,
    pub(crate) calls: u64,
    pub(crate) callers: u64,
    /// By a limit that is not a shadow.
    pub(crate) refused: u64,
    /// The calls that a guard would answer with 400, as ambiguous or malformed.
    pub(crate) unreadable: u64,
    pub(crate) limits: Vec<LimitRow>,
    /// The most refused first. A caller has a row for each limit that refused it.
    pub(crate) refusals: Vec<RefusalRow>,
    pub(crate) could_not_tell: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct LimitRow {
    pub(crate) limit: String,
    /// If so, `refused` counts what it would refuse once it is enforced.
    pub(crate) shadow: bool,
    /// The calls that it applies to.
    pub(crate) calls: u64,
    pub(crate) refused: u64,
    pub(crate) callers_refused: u64,
}

#[derive(Serialize)]
pub(crate) struct RefusalRow {
    /// Its id or its token's fingerprint or, with no token, its address.
    pub(crate) caller: String,
    /// Of its last refused call.
    pub(crate) address: Option<IpAddr>,
    pub(crate) limit: String,
    pub(crate) refused: u64,
    /// All of the caller's.
    pub(crate) calls: u64,
    pub(crate) first: String,
    pub(crate) last: String,
}

#[derive(Default)]
pub(super) struct Tallies {
    span: Option<(Time, Time)>,
    calls: u64,
    refused: u64,
    unreadable: u64,
    calls_by_limit: HashMap<LimitId, u64>,
    callers: HashMap<String, CallerTally>,
}

#[derive(Default)]
struct CallerTally {
    calls: u64,
    address: Option<IpAddr>,
    /// By each limit's name: how many, the first and the last.
    refusals: BTreeMap<String, (u64, Time, Time)>,
}

impl Tallies {
    pub(super) fn calls(&self) -> u64 {
        self.calls
    }

    /// Whether any call has paid the limit with this name.
    pub(super) fn has_met(&self, limit: &str) -> bool {
        self.calls_by_limit.contains_key(&LimitId::named(limit))
    }

    pub(super) fn add_unreadable(&mut self, now: Time) {
        self.add_call(now);
        self.unreadable += 1;
    }

    pub(super) fn add(
        &mut self,
        caller: String,
        address: Option<IpAddr>,
        checks: &LimitChecks<'_>,
        ruling: &Ruling,
        now: Time,
    ) {
        self.add_call(now);
        checks
            .charges()
            .for_each(|it| *self.calls_by_limit.entry(it.counter.limit).or_default() += 1);
        let has_room = self.callers.len() < MOST_CALLERS || self.callers.contains_key(&caller);
        let tally =
            self.callers.entry(if has_room { caller } else { FURTHER_CALLERS.into() }).or_default();
        tally.calls += 1;
        let refuser = checks.rejection(ruling, now).map(|(limit, _)| limit);
        self.refused += u64::from(refuser.is_some());
        for limit in refuser.into_iter().chain(checks.shadowed(ruling)) {
            let (count, _, last) = tally.refusals.entry(limit.to_owned()).or_insert((0, now, now));
            (*count, *last, tally.address) = (*count + 1, now, address);
        }
    }

    pub(super) fn into_report(self, profile: &Profile, could_not_tell: Vec<String>) -> Report {
        let callers = self.callers.len() as u64;
        let refusals = self.callers.into_iter().flat_map(|(caller, tally)| {
            let CallerTally { calls, address, refusals } = tally;
            refusals.into_iter().map(move |(limit, (refused, first, last))| {
                let (caller, first, last) = (caller.clone(), timestamp(first), timestamp(last));
                RefusalRow { caller, address, limit, refused, calls, first, last }
            })
        });
        let mut refusals: Vec<_> = refusals.collect();
        refusals
            .sort_by_cached_key(|it| (Reverse(it.refused), it.caller.clone(), it.limit.clone()));
        let limits = profile.limits().map(|(name, _)| {
            let rows = refusals.iter().filter(|it| it.limit == name);
            LimitRow {
                limit: name.to_owned(),
                shadow: profile.is_shadow(name),
                calls: self.calls_by_limit.get(&LimitId::named(name)).copied().unwrap_or(0),
                refused: rows.clone().map(|it| it.refused).sum(),
                callers_refused: rows.count() as u64,
            }
        });
        let (from, until) = self.span.unwrap_or_default();
        Report {
            from: timestamp(from),
            until: timestamp(until),
            calls: self.calls,
            callers,
            refused: self.refused,
            unreadable: self.unreadable,
            limits: limits.collect(),
            refusals,
            could_not_tell,
        }
    }

    fn add_call(&mut self, now: Time) {
        self.calls += 1;
        self.span.get_or_insert((now, now)).1 = now;
    }
}

/// The name of a caller that has no token.
pub(super) fn name_of(address: Option<IpAddr>) -> String {
    address.map_or_else(|| "(unknown)".to_owned(), |address| address.to_string())
}
