//! Runs access logs through the guard's enforcer, on the logs' own clock.

mod arrivals;
mod gaps;
mod log;
mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use botpace_core::{Decision, Enforcer, Receipt, Time};
use botpace_profile::{Caller, Classified, Fields, Settlement};
use http::header::{ACCESS_CONTROL_REQUEST_METHOD, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Uri};

use self::arrivals::{Arrivals, LONGEST_HELD};
use self::gaps::Gaps;
use self::log::{Entry, LogReader};
pub(crate) use self::report::Report;
use self::report::Tallies;
use crate::config::GuardSettings;
use crate::guard::{Proxies, described_target};
use crate::net::listener::parse_target;

struct Replay<'s> {
    settings: &'s GuardSettings,
    proxies: Proxies,
    enforcer: Enforcer,
    now: Time,
    /// The refunds of requests that are under way, by when those end.
    refunds: BTreeMap<(Time, u64), (Receipt, Settlement)>,
    tallies: Tallies,
    gaps: Gaps,
}

pub(crate) fn replay(settings: &GuardSettings, paths: &[PathBuf]) -> Result<Report> {
    let logs = paths.iter().map(|path| LogReader::open(path, wanted_headers(settings)));
    let mut arrivals = Arrivals::new(logs.collect::<Result<_>>()?)?;
    let mut replay = Replay {
        settings,
        proxies: Proxies::new(settings),
        enforcer: Enforcer::new(settings.common.caps.engine.keys, 0),
        now: Time::EPOCH,
        refunds: BTreeMap::new(),
        tallies: Tallies::default(),
        gaps: Gaps::default(),
    };
    arrivals.for_each(|entry| replay.arrive(entry))?;
    if replay.tallies.calls() == 0 {
        bail!(
            "no line is a request in nginx's combined format, or in the JSON of Caddy or Traefik. \
             The log must be in UTF-8 with one request on each line, and a compressed one's name must end in .gz"
        );
    }
    let gaps = replay.gaps.in_words(settings, &Vec::from_iter(arrivals.logs()), &replay.tallies);
    Ok(replay.tallies.into_report(&settings.profile, gaps))
}

/// The headers that say who calls, and those that a limit reads.
fn wanted_headers(GuardSettings { profile, identity, .. }: &GuardSettings) -> Vec<HeaderName> {
    let of_identity = identity.headers.parts().into_iter().filter_map(|(_, it)| Some(&it?.0));
    let usual = ["x-forwarded-for", "origin", "access-control-request-method", "cookie"];
    let named =
        of_identity.chain(profile.token_headers()).cloned().chain(profile.counted_headers());
    let mut wanted: Vec<_> = named.chain(usual.map(HeaderName::from_static)).collect();
    wanted.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    wanted.dedup();
    wanted
}

impl<'s> Replay<'s> {
    fn arrive(&mut self, entry: &Entry) {
        if entry.ended + LONGEST_HELD < self.now {
            self.gaps.out_of_order += 1;
            return;
        }
        self.gaps.judged_late += u64::from(entry.arrived < self.now);
        self.gaps.untimed += u64::from(!entry.is_timed);
        self.advance_to(entry.arrived);

        let Some(mut head) = self.head_of(entry) else {
            return self.tallies.add_unreadable(self.now);
        };
        let mut caller = self.caller_of(entry, &mut head.headers);
        let Some(mut call) = self.classify(&head, &mut caller) else {
            return self.tallies.add_unreadable(self.now);
        };
        let mut is_guessed = false;
        if call.token().is_empty() && self.hides_token(entry) {
            let address = caller.address.map(|it| it.to_string()).unwrap_or_default();
            call = call.with_token(entry.user.as_ref().unwrap_or(&address));
            is_guessed = !call.token().is_empty();
            self.gaps.tokens_hidden += u64::from(is_guessed);
        }
        let is_named = !call.token().is_empty() && (!is_guessed || entry.user.is_some());
        self.judge(&call, &caller, is_named, entry);
    }

    fn advance_to(&mut self, time: Time) {
        self.now = self.now.max(time);
        while let Some(due) = self.refunds.first_entry().filter(|it| it.key().0 <= self.now) {
            let ((at, _), (receipt, settlement)) = due.remove_entry();
            settlement.apply(receipt, &mut self.enforcer, at);
        }
    }

    /// The line is the proxy's own, so an identity in it is believed, whatever the client's address.
    fn caller_of(&mut self, entry: &Entry, headers: &mut HeaderMap) -> Caller {
        let identity = self.proxies.identity_in(headers);
        let is_behind_proxy =
            |it| !self.proxies.trusts(it) && headers.contains_key("x-forwarded-for");
        self.gaps.forwarded += u64::from(entry.address.is_some_and(is_behind_proxy));
        let identify = |address| self.proxies.identify_caller(headers, address);
        let mut caller = entry.address.map(identify).unwrap_or_default();
        caller.identity = identity;
        caller
    }

    /// Whether the request may have had a token that the log does not show.
    fn hides_token(&self, entry: &Entry) -> bool {
        entry.method != "OPTIONS"
            && !self.settings.profile.token_headers().any(|it| entry.shows(it))
    }

    fn head_of(&mut self, entry: &Entry) -> Option<Parts> {
        let request =
            Request::builder().method(&*entry.method).uri(self.target_of(entry)?).body(());
        let (mut head, ()) = request.ok()?.into_parts();
        for (name, value) in &entry.headers {
            value
                .iter()
                .try_for_each(|it| head.headers.try_append(name, it.clone()).map(drop))
                .ok()?;
        }
        // Nearly every OPTIONS is a preflight, so one is taken for that unless the log says otherwise.
        for name in [ORIGIN, ACCESS_CONTROL_REQUEST_METHOD] {
            if entry.method == "OPTIONS" && !entry.shows(&name) {
                head.headers.insert(name, HeaderValue::from_static("unknown"));
                self.gaps.has_assumed_preflight = true;
            }
        }
        Some(head)
    }

    fn target_of(&self, Entry { uri, .. }: &Entry) -> Option<Uri> {
        match self.settings.decides_only {
            true => described_target(uri.as_bytes()).ok(),
            false => parse_target(uri.as_bytes()),
        }
    }

    /// `None` if a guard would answer 400. It adds what the token table knows to `caller`.
    fn classify(&self, head: &Parts, caller: &mut Caller) -> Option<Classified<'s>> {
        let (GuardSettings { profile, identity, .. }, fields) = (self.settings, Fields::default());
        let call = profile.inspect(head, &fields, caller).ok()?;
        let has_table = !identity.by_fingerprint.is_empty();
        let Some(listed) =
            has_table.then(|| identity.by_fingerprint.get(&call.fingerprint())).flatten()
        else {
            return Some(call);
        };
        caller.identity = std::mem::take(&mut caller.identity).or(listed.clone());
        profile.inspect(head, &fields, caller).ok()
    }

    fn judge(&mut self, call: &Classified<'_>, caller: &Caller, is_named: bool, entry: &Entry) {
        let (checks, now) = (call.limit_checks(), self.now);
        let ruling = checks.admit(&mut self.enforcer, now);
        while self.enforcer.poll_record().is_some() {}
        let name = if is_named { call.bot_label() } else { report::name_of(caller.address) };
        self.tallies.add(name, caller.address, &checks, &ruling, now);
        self.gaps.uncounted += u64::from(ruling.decision == Decision::Full);

        let Decision::Pass(receipt) = ruling.decision else { return };
        let status = StatusCode::from_u16(entry.status).unwrap_or(StatusCode::OK);
        // The API never saw a call that was refused then, so its answer is not known.
        if status == StatusCode::TOO_MANY_REQUESTS {
            self.gaps.refused_then += 1;
        } else if status.as_u16() >= 400 && !self.settings.decides_only {
            let (mut response, ()) = Response::new(()).into_parts();
            response.status = status;
            // nginx writes 499 if the caller hangs up, and then the call counts.
            let settlement = checks.settlement(&response, &[]).filter(|_| entry.status != 499);
            let key = (entry.ended.max(now), self.tallies.calls());
            self.refunds.extend(settlement.map(|it| (key, (receipt, it))));
        }
    }
}
