//! Runs access logs through the guard's enforcer, on the logs' own clock.

mod arrivals;
mod gaps;
mod log;
mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use botpace_core::{Decision, Enforcer, Receipt, Time};
use botpace_profile::{Caller, Classified, Fields, Need, Settlement};
use http::header::{ACCESS_CONTROL_REQUEST_METHOD, ORIGIN};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};

use self::arrivals::{Arrivals, LONGEST_HELD};
use self::gaps::Gaps;
use self::log::{Entry, LogReader};
pub(crate) use self::report::Report;
use self::report::Tallies;
use crate::config::GuardSettings;
use crate::guard::Proxies;

struct Replay<'s> {
    settings: &'s GuardSettings,
    proxies: Proxies,
    enforcer: Enforcer,
    now: Time,
    /// The refunds of requests that are under way, by when those end.
    refunds: BTreeMap<(Time, u64), (Receipt, Settlement)>,
    /// The headers that the logs have shown that they record.
    recorded: Vec<HeaderName>,
    tallies: Tallies,
    gaps: Gaps,
}

pub(crate) fn replay(settings: &GuardSettings, paths: &[PathBuf]) -> Result<Report> {
    let logs = paths.iter().map(|path| LogReader::open(path, wanted_headers(settings)));
    let mut arrivals = Arrivals::new(logs.collect::<Result<_>>()?)?;
    let mut replay = Replay {
        settings,
        proxies: Proxies::new(settings.trusted_proxies.clone(), settings.identity.headers.clone()),
        enforcer: Enforcer::new(settings.common.caps.engine.keys, 0),
        now: Time::EPOCH,
        refunds: BTreeMap::new(),
        recorded: Vec::new(),
        tallies: Tallies::default(),
        gaps: Gaps::default(),
    };
    arrivals.for_each(|entry| replay.arrive(entry))?;
    if replay.tallies.calls() == 0 {
        bail!(
            "no line is a request in nginx's combined format, or in the JSON of Caddy or Traefik. \
             The log must be in UTF-8, and a compressed one's name must end in .gz"
        );
    }
    let gaps = replay.gaps.in_words(settings, arrivals.logs(), &replay.recorded, &replay.tallies);
    Ok(replay.tallies.into_report(&settings.profile, gaps))
}

/// The headers that say who calls, and those that a limit reads.
fn wanted_headers(GuardSettings { profile, identity, .. }: &GuardSettings) -> Vec<HeaderName> {
    let of_limits = profile.needs().into_iter().filter_map(|(_, need)| match need {
        Need::Header(name) => Some(name),
        _ => None,
    });
    let of_identity = identity.headers.parts().into_iter().filter_map(|(_, it)| Some(&it?.0));
    let usual = ["x-forwarded-for", "origin", "access-control-request-method", "cookie"];
    let named = of_limits.chain(of_identity).chain(profile.token_headers()).cloned();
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
        let shown = entry.headers.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name);
        for name in shown.chain(&entry.absent) {
            if !self.recorded.contains(name) {
                self.recorded.push(name.clone());
            }
        }

        let Some(mut head) = self.head_of(entry) else {
            return self.tallies.add_unreadable(self.now);
        };
        let identify = |address| self.proxies.identify_caller(&mut head.headers, address);
        let mut caller = entry.address.map(identify).unwrap_or_default();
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

    /// Whether the request may have had a token that the log does not show.
    fn hides_token(&self, entry: &Entry) -> bool {
        let headers = || self.settings.profile.token_headers();
        let is_redacted = |name| entry.headers.iter().any(|it| it.0 == name && it.1.is_none());
        let is_shown = |name| self.recorded.contains(name);
        entry.method != "OPTIONS" && (headers().any(is_redacted) || !headers().any(is_shown))
    }

    fn head_of(&mut self, entry: &Entry) -> Option<Parts> {
        let request = Request::builder().method(&*entry.method).uri(&entry.uri).body(());
        let (mut head, ()) = request.ok()?.into_parts();
        for (name, value) in &entry.headers {
            value
                .iter()
                .try_for_each(|it| head.headers.try_append(name, it.clone()).map(drop))
                .ok()?;
        }
        // Nearly every OPTIONS is a preflight, so one is taken for that unless the log says otherwise.
        for name in [ORIGIN, ACCESS_CONTROL_REQUEST_METHOD] {
            if entry.method == "OPTIONS" && !self.recorded.contains(&name) {
                head.headers.insert(name, HeaderValue::from_static("unknown"));
                self.gaps.has_assumed_preflight = true;
            }
        }
        Some(head)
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
        } else if status.is_client_error() || status.is_server_error() {
            let (mut response, ()) = Response::new(()).into_parts();
            response.status = status;
            // nginx writes 499 if the caller hangs up, and then the call counts.
            let settlement = checks.settlement(&response, &[]).filter(|_| entry.status != 499);
            let key = (entry.ended.max(now), self.tallies.calls());
            self.refunds.extend(settlement.map(|it| (key, (receipt, it))));
        }
    }
}
