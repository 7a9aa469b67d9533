//! Random profiles and traffic, judged by the engine and by a reference that shares nothing with
//! it.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use botpace_core::{Decision, Enforcer, Time};
use botpace_profile::{Caller, Document, Fields, Profile};
use http::{Request, Response};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
struct Limit {
    count: u64,
    /// A whole number of milliseconds for each unit, so that no rounding is in play.
    ms_each: u64,
    burst: Option<u64>,
    per_room: bool,
    shared: bool,
    counts: &'static str,
    shadow: bool,
    /// One pause is a block, and more are a ladder.
    pauses_ms: Vec<u64>,
    on_routes: [bool; 2],
}

#[derive(Clone, Copy, Debug)]
struct Call {
    after_ms: u64,
    token: u8,
    room: u8,
    route: usize,
    cost: u64,
    status: u16,
}

/// All that one limit has seen of one key.
#[derive(Default)]
struct History {
    spends: Vec<(u64, u64)>,
    offences: usize,
    paused_until: u64,
    /// A ladder is forgotten once its limit has had time to empty after the pause.
    remembered_until: u64,
}

impl Limit {
    fn capacity(&self) -> u64 {
        self.burst.unwrap_or(self.count)
    }

    fn allows(&self, history: &History, cost: u64, now: u64) -> bool {
        let fits = if self.burst.is_some() {
            let full = self.capacity() * self.ms_each;
            let (mut level, mut last) = (full, 0);
            for &(at, spent) in &history.spends {
                level = full.min(level + at - last).saturating_sub(spent * self.ms_each);
                last = at;
            }
            full.min(level + now - last) >= cost * self.ms_each
        } else {
            let recent =
                history.spends.iter().filter(|(at, _)| at + self.count * self.ms_each > now);
            recent.map(|(_, spent)| spent).sum::<u64>() + cost <= self.count
        };
        fits && history.paused_until <= now
    }

    fn punish(&self, history: &mut History, now: u64) {
        if history.remembered_until <= now {
            history.offences = 0;
        }
        if self.pauses_ms.len() > 1 || history.paused_until <= now {
            let pause = self.pauses_ms[history.offences.min(self.pauses_ms.len() - 1)];
            history.paused_until = history.paused_until.max(now + pause);
            history.remembered_until = history.paused_until + self.capacity() * self.ms_each;
            history.offences += 1;
        }
    }
}

struct Reference {
    limits: Vec<Limit>,
    histories: HashMap<(usize, Option<u8>, Option<u8>), History>,
}

impl Reference {
    /// `None` if the call passes, and else the whole seconds after which it would.
    fn judge(&mut self, call: Call, now: u64) -> Option<u64> {
        let limits = self.limits.iter().enumerate().filter(|(_, it)| it.on_routes[call.route]);
        let mut accounts = Vec::new();
        for (place, limit) in limits {
            let key =
                (place, (!limit.shared).then_some(call.token), limit.per_room.then_some(call.room));
            accounts.push((key, limit, self.histories.remove(&key).unwrap_or_default()));
        }
        let passes_at = |accounts: &[(_, &Limit, History)], when| {
            accounts.iter().all(|(_, limit, it)| limit.shadow || limit.allows(it, call.cost, when))
        };
        let passes = passes_at(&accounts, now);
        for (_, limit, history) in &mut accounts {
            let (allows, punishes) =
                (limit.allows(history, call.cost, now), !limit.pauses_ms.is_empty());
            let counted = if passes && allows {
                history.offences = 0;
                call.status != 401 && (call.status == 200 || limit.counts != "successes")
            } else {
                limit.counts == "attempts" && (allows || !punishes)
            };
            if counted {
                history.spends.push((now, call.cost));
            } else if !allows && punishes && !limit.shadow {
                limit.punish(history, now);
            }
        }
        let wait = (1..).find(|seconds| passes || passes_at(&accounts, now + seconds * 1000));
        self.histories.extend(accounts.into_iter().map(|(key, _, history)| (key, history)));
        wait.filter(|_| !passes)
    }
}

fn toml(limits: &[Limit]) -> String {
    let mut text = r#"
        format = 1
        name = "random"
        as_of = "2026-12-25"
        bot = ["token"]
        keys.token.from = ["header:authorization"]
        keys.room.from = ["path:room"]
        keys.cost.from = ["query:cost"]
    "#
    .to_owned();
    for route in 0..2 {
        let listed = (0..limits.len()).filter(|place| limits[*place].on_routes[route]);
        let listed: Vec<_> = listed.map(|place| place.to_string()).collect();
        let on = format!("/{route}/{{room}}");
        writeln!(text, "routes.{route} = {{ on = [{on:?}], cost = 'cost', limits = {listed:?} }}")
            .unwrap();
    }
    for (place, limit) in limits.iter().enumerate() {
        let Limit { count, shared, counts, shadow, .. } = limit;
        let (window, per) = (count * limit.ms_each, if limit.per_room { "'room'" } else { "" });
        writeln!(text, "[limits.{place}]\ncount = {count}\nwindow = '{window}ms'\nper = [{per}]")
            .unwrap();
        writeln!(text, "shared = {shared}\ncounts = '{counts}'\nshadow = {shadow}").unwrap();
        text.extend(limit.burst.map(|burst| format!("burst = {burst}\n")));
        match &limit.pauses_ms.iter().map(|ms| format!("{ms}ms")).collect::<Vec<_>>()[..] {
            [block] => writeln!(text, "block = {block:?}").unwrap(),
            ladder => writeln!(text, "ladder = {ladder:?}").unwrap(),
        }
    }
    text
}

fn engine_judges(profile: &Profile, enforcer: &mut Enforcer, call: Call, now: u64) -> Option<u64> {
    let Call { token, room, route, cost, status, .. } = call;
    let request = Request::post(format!("/{route}/{room}?cost={cost}"));
    let (head, ()) =
        request.header("authorization", u16::from(token)).body(()).unwrap().into_parts();
    let call = profile.inspect(&head, &Fields::default(), &Caller::default()).unwrap();
    let (checks, now) = (call.limit_checks(), Time::EPOCH + Duration::from_millis(now));
    let ruling = checks.admit(enforcer, now);
    if let Some((_, refusal)) = checks.rejection(&ruling, now) {
        return Some(refusal.headers()["retry-after"].to_str().unwrap().parse().unwrap());
    }
    let Decision::Pass(receipt) = ruling.decision else { panic!("{ruling:?}") };
    let (head, ()) = Response::builder().status(status).body(()).unwrap().into_parts();
    if let Some(settlement) = checks.settlement(&head, b"") {
        settlement.apply(receipt, enforcer, now);
    }
    None
}

prop_compose! {
    fn limit()(
        (count, ms_each, burst) in (3..10_u64, 1..3_000_u64, prop::option::of(3..8_u64)),
        (per_room, shared, shadow) in (any::<bool>(), any::<bool>(), prop::bool::weighted(0.15)),
        counts in select(&["admissions", "successes", "attempts"][..]),
        pauses_ms in prop_oneof![Just(Vec::new()), vec(1..9_000_u64, 1..4)],
        on_routes in select(&[[true, true], [true, false], [false, true]][..]),
    ) -> Limit {
        Limit { count, ms_each, burst, per_room, shared, counts, shadow, pauses_ms, on_routes }
    }
}

prop_compose! {
    fn call()(
        after_ms in prop_oneof![3 => 0..300_u64, 1 => 0..6_000_u64],
        (token, room, route, cost) in (0..2_u8, 0..3_u8, 0..2_usize, 1..=3_u64),
        status in select(&[200, 200, 200, 200, 401, 500][..]),
    ) -> Call {
        Call { after_ms, token, room, route, cost, status }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_verdict_and_every_wait_matches_the_reference(
        limits in vec(limit(), 1..5),
        calls in vec(call(), 1..120),
    ) {
        let profile = Profile::load(&[Document::new("random", &toml(&limits)).layer()?])?;
        let mut reference = Reference { limits, histories: HashMap::new() };
        let (mut enforcer, mut now) = (Enforcer::new(1_000, 1), 1_000_000);
        for call in calls {
            now += call.after_ms;
            prop_assert_eq!(engine_judges(&profile, &mut enforcer, call, now), reference.judge(call, now));
        }
    }
}
