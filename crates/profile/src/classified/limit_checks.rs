//! A call as the enforcer needs it, and the enforcer's ruling in the platform's words.

use std::time::Duration;

use botpace_core::{
    Charge, Counts, Decision, Enforcer, Key, Label, LimitCheck, Outcome, Receipt, Rule, Ruling,
    Standing, Time,
};
use bytes::Bytes;
use http::response::Parts;
use http::{HeaderMap, Response, StatusCode};
use smallvec::SmallVec;

use super::costs::Price;
use super::refusals::{ReplyValues, exact_seconds};
use crate::compile::Limit;
use crate::format::{Announced, KeySpec, Meaning};
use crate::{Classified, Grants};

/// The limits that a guard checks one call against.
pub struct LimitChecks<'c> {
    call: &'c Classified<'c>,
    checks: SmallVec<[LimitCheck; 3]>,
}

/// What the API's response changes about a call's charges.
#[derive(Debug)]
pub struct Settlement {
    undone: Vec<bool>,
    aliases: Vec<(Key, Key)>,
}

impl<'p> Classified<'p> {
    /// The limits that a guard checks it against.
    pub fn limit_checks(&self) -> LimitChecks<'_> {
        LimitChecks { call: self, checks: self.checks().map(|(_, check)| check).collect() }
    }

    pub(crate) fn checks(&self) -> impl Iterator<Item = (Limit<'p>, LimitCheck)> {
        let price = self.price();
        let limits =
            self.limits(price).filter(|it| self.strict || self.has_all(it.spec.per.indexes()));
        limits.filter_map(move |limit| {
            let mut check = LimitCheck::from(self.charge(limit, self.counted_key(limit), price)?);
            // A cautious cost is a guess, and no reason to refuse a call for good.
            if price == Price::Cautious && self.route.cautious_cost.is_some() {
                check.charge.cost = check.charge.cost.min(check.charge.rule.capacity());
            }
            (check.sanction, check.shadow) = (limit.spec.sanction(), limit.spec.shadow);
            Some((limit, check))
        })
    }

    fn counted_key(&self, limit: Limit<'_>) -> Key {
        if self.is_shared(limit) {
            self.key_under(self.profile.everyone, limit.spec.per.indexes())
        } else {
            self.own_key(limit.spec.per.indexes())
        }
    }

    pub(crate) fn is_shared(&self, limit: Limit<'_>) -> bool {
        limit.spec.shared || self.is_per(limit, KeySpec::is_of_caller)
    }

    fn is_per(&self, limit: Limit<'_>, kind: fn(&KeySpec) -> bool) -> bool {
        limit.spec.per.indexes().iter().any(|key| kind(&self.profile.spec.keys[*key]))
    }

    /// Writes where a limit stands, if it is one that senders learn.
    pub(crate) fn add_limit_headers(
        &self,
        limit: Limit<'_>,
        it: &Standing,
        now: Time,
        headers: &mut HeaderMap,
    ) {
        let Some(learned) = &limit.spec.learned else { return };
        let is_bucket = it.rule.burst().is_some();
        let resets_in = if is_bucket { it.rule.time_for(it.used) } else { it.rule.period() };
        let name = self.key_under(self.profile.everyone, learned.route.indexes());
        let values = [
            (learned.name.as_ref(), format!("{:016x}", name.to_bits())),
            (Some(&learned.count), it.rule.capacity().to_string()),
            (Some(&learned.remaining), it.remaining.to_string()),
            (learned.reset_after.as_ref(), exact_seconds(resets_in)),
            (learned.reset_at.as_ref(), exact_seconds((now + resets_in).since(Time::EPOCH))),
        ];
        for (name, value) in values {
            if let (Some(name), Ok(value)) = (name, value.try_into()) {
                headers.insert(&name.0, value);
            }
        }
    }
}

impl<'c> LimitChecks<'c> {
    /// Has the call judged, and charged if it fits.
    pub fn admit(&self, enforcer: &mut Enforcer, now: Time) -> Ruling {
        enforcer.admit(&self.checks, |index| self.label(index), now)
    }

    /// The checks themselves, for an enforcer that is kept elsewhere.
    pub fn as_slice(&self) -> &[LimitCheck] {
        &self.checks
    }

    /// The counter of the check at this index, for people.
    pub fn label(&self, index: usize) -> Label {
        let label = |limit: Limit<'_>| self.call.label(limit.name, limit.spec.per.iter());
        self.limits().nth(index).map(label).unwrap_or_default()
    }

    /// What it pays on each limit.
    pub fn charges(&self) -> impl Iterator<Item = Charge> {
        self.checks.iter().map(|check| check.charge)
    }

    /// Changes the checks as the grants that are in force for this call say.
    #[must_use]
    pub fn granted(mut self, grants: &Grants, now: Time) -> Self {
        grants.apply(self.call, &mut self.checks, now);
        self
    }

    /// Loosens the checks as a lenient platform would: it allows the profile's bursts, and replies
    /// past an advisory limit.
    #[must_use]
    pub fn tolerant(mut self, is_reply: bool) -> Self {
        for LimitCheck { charge, shadow, .. } in &mut self.checks {
            let (rule, burst) = (charge.rule, u32::from(charge.leeway.reply_burst));
            if burst > rule.capacity() {
                charge.rule = Rule::bucket(rule.count(), rule.period(), burst);
            }
            *shadow |= is_reply && charge.leeway.advisory;
        }
        self
    }

    /// Whether any of its limits is counted for each address.
    pub fn is_per_address(&self) -> bool {
        self.limits().any(|limit| self.call.is_per(limit, KeySpec::is_address))
    }

    /// Only the part that does not depend on who the caller turns out to be, or on its body.
    #[must_use]
    pub fn for_address(mut self) -> Self {
        let is_kept = |limit: Limit<'_>| {
            let mut keys = limit.spec.keys().filter_map(|key| self.call.spec_of(key));
            !limit.spec.per.is_empty() && keys.all(KeySpec::is_address)
        };
        let profile = self.call.profile;
        self.checks.retain(|it| profile.limit_by_id(it.charge.counter.limit).is_some_and(is_kept));
        self
    }

    /// The refusal for the longest of the waits, if there is one, and the name of its limit.
    fn refusal(&self, ruling: &Ruling, now: Time) -> Option<(&'c str, Response<Bytes>)> {
        let waits = self.enforced(ruling).filter(|(_, it)| it.fits_at > now).map(|(limit, it)| {
            let least = match limit.spec.wait {
                Announced::Window => limit.spec.window,
                Announced::Left => Duration::ZERO,
            };
            (it.fits_at.since(now).max(least), limit, it)
        });
        let (wait, limit, standing) = waits.max_by_key(|(wait, ..)| *wait)?;
        let mut values = ReplyValues::of_limit(limit.name, standing.rule, wait, now);
        values.remaining = standing.remaining;
        let mut refusal = self.call.refuse(Some(limit), values);
        self.call.add_limit_headers(limit, standing, now, refusal.headers_mut());
        Some((limit.name, refusal))
    }

    /// The answer to a call that a ruling keeps out, and the name of the limit that did.
    pub fn rejection(&self, ruling: &Ruling, now: Time) -> Option<(&'c str, Response<Bytes>)> {
        let Decision::Never(index) = ruling.decision else {
            return (ruling.decision == Decision::Later).then(|| self.refusal(ruling, now))?;
        };
        let (name, charge) = (self.limits().nth(index)?.name, self.checks.get(index)?.charge);
        let (cost, most) = (charge.cost, charge.rule.capacity());
        let cause =
            format!("the call costs {cost}, and the limit `{name}` never allows over {most}");
        Some((name, self.call.profile.error(StatusCode::BAD_REQUEST, &cause)))
    }

    /// The names of the shadow limits that would have refused the call.
    pub fn shadowed(&self, ruling: &Ruling) -> impl Iterator<Item = &'c str> {
        let limits = self.limits().zip(&ruling.standings);
        limits.filter(|(limit, it)| limit.spec.shadow && it.objected).map(|(limit, _)| limit.name)
    }

    /// Adds the headers of the limit that senders learn, for a call that has passed.
    pub fn add_limit_headers(&self, ruling: &Ruling, now: Time, headers: &mut HeaderMap) {
        self.enforced(ruling)
            .for_each(|(limit, it)| self.call.add_limit_headers(limit, it, now, headers));
    }

    /// Whether the body of a response with this status matters to its
    /// [settlement](Self::settlement).
    pub fn reads_body(&self, status: StatusCode) -> bool {
        let is_undone_by_failure = |limit: Limit<'_>| limit.spec.counts() == Counts::Successes;
        let may_fail = self.limits().any(is_undone_by_failure)
            && self.call.kinds_of(status).any(|kind| kind.means != Meaning::Success);
        status.is_success() && (may_fail || self.call.may_reveal())
    }

    /// What a response changes, if anything.
    pub fn settlement(&self, head: &Parts, body: &[u8]) -> Option<Settlement> {
        let failed = head.status.is_client_error()
            || head.status.is_server_error()
            || self.reads_body(head.status)
                // The API is the guard's own, so a 2xx in a shape that the profile lacks still
                // counts.
                && self.call.recognise(head, body).is_some_and(|found| {
                    self.call.outcome_of(head, body, Some(found), false) != Outcome::Answered
                });
        let undone = self.limits().map(|limit| {
            // A forged token must not spend what real ones share. Its address still pays.
            let is_forged = head.status == StatusCode::UNAUTHORIZED
                && !self.call.is_per(limit, KeySpec::is_address);
            is_forged || failed && limit.spec.counts() == Counts::Successes
        });
        let revealed = self.call.revealed(head, body);
        let names =
            revealed.iter().flat_map(|(proper, all)| all.iter().map(move |it| (it, proper)));
        let aliases = names.flat_map(|(other, proper)| {
            self.limits().map(|limit| (other.counted_key(limit), proper.counted_key(limit)))
        });
        let aliases: Vec<_> = aliases.filter(|(from, into)| from != into).collect();
        (failed || !aliases.is_empty()).then(|| Settlement { undone: undone.collect(), aliases })
    }

    /// The settlement of a call that never reached the API.
    pub fn full_refund(&self) -> Settlement {
        Settlement { undone: vec![true; self.checks.len()], aliases: Vec::new() }
    }

    /// The limit of each check.
    fn limits(&self) -> impl Iterator<Item = Limit<'c>> {
        self.charges().filter_map(|charge| self.call.profile.limit_by_id(charge.counter.limit))
    }

    pub(super) fn enforced<'s>(
        &self,
        ruling: &'s Ruling,
    ) -> impl Iterator<Item = (Limit<'c>, &'s Standing)> {
        let all = self.limits().zip(&ruling.standings).zip(&self.checks);
        all.filter(|(_, check)| !check.shadow).map(|(item, _)| item)
    }
}

impl Settlement {
    /// Whether the check at this index is given back.
    pub fn undoes(&self, index: usize) -> bool {
        self.undone.get(index) == Some(&true)
    }

    /// Each key that turned out to be another name, with the key that it stands for.
    pub fn aliases(&self) -> &[(Key, Key)] {
        &self.aliases
    }

    /// Tells the enforcer that gave the receipt.
    pub fn apply(self, receipt: Receipt, enforcer: &mut Enforcer, now: Time) {
        enforcer.refund(receipt, |index| self.undoes(index), now);
        self.aliases.into_iter().for_each(|(from, into)| enforcer.handle_alias(from, into, now));
    }
}
