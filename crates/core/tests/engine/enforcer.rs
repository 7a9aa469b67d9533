use botpace_core::{
    Charge, ClassId, Decision, Enforcer, Key, Label, LimitCheck, LimitId, Rule, Ruling, Sanction,
    Time,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{at, ms};

fn charge(limit: &str, chat: u32, rule: Rule, cost: u32) -> Charge {
    Charge::new(LimitId::named(limit), Key::of_bot(["bot"]).child([chat.to_string()]), rule, cost)
}

fn admit(enforcer: &mut Enforcer, charges: &[Charge], now: Time) -> Ruling {
    let checks: Vec<_> = charges.iter().copied().map(LimitCheck::from).collect();
    enforcer.admit(&checks, |_| Label::default(), now)
}

fn admitted(enforcer: &mut Enforcer, charges: &[Charge], tries: usize, now: Time) -> usize {
    let passes = |_: &_| matches!(admit(enforcer, charges, now).decision, Decision::Pass(_));
    (0..tries).filter(passes).count()
}

/// A limit, worked out afresh from the whole history each time.
#[derive(Clone, Debug)]
struct Naive {
    count: u32,
    /// A whole number of milliseconds for each unit, so that no rounding is in play.
    ms_each: u64,
    burst: Option<u32>,
}

impl Naive {
    fn rule(&self) -> Rule {
        let period = ms(self.ms_each * u64::from(self.count));
        self.burst.map_or(Rule::window(self.count, period), |burst| {
            Rule::bucket(self.count, period, burst)
        })
    }

    fn allows(&self, history: &[(u64, u32)], cost: u32, now: u64) -> bool {
        let spent_since = |start: u64| -> u64 {
            history.iter().filter(|(at, _)| *at >= start).map(|(_, cost)| u64::from(*cost)).sum()
        };
        let cost = u64::from(cost);
        match self.burst.map(u64::from) {
            None => {
                let start = (now + 1).saturating_sub(self.ms_each * u64::from(self.count));
                spent_since(start) + cost <= self.count.into()
            }
            // No span holds more than the burst and what the span has earned.
            Some(burst) => history.iter().all(|(start, _)| {
                (spent_since(*start) + cost) * self.ms_each <= burst * self.ms_each + now - start
            }),
        }
    }
}

fn naive() -> impl Strategy<Value = Naive> {
    (3..12_u32, 1..200_u64, prop::option::of(3..8_u32)).prop_map(|(count, ms_each, burst)| Naive {
        count,
        ms_each,
        burst,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn verdicts_and_promised_times_match_a_naive_recount(
        limits in prop::collection::vec(naive(), 1..4),
        calls in prop::collection::vec((0..150_u64, 1..=3_u32), 1..80),
    ) {
        let (mut enforcer, mut history, mut now) = (Enforcer::new(10, 0), Vec::new(), 0);
        for (gap, cost) in calls {
            now += gap;
            let charges = limits.iter().enumerate().map(|(i, it)| charge(&i.to_string(), 1, it.rule(), cost));
            let ruling = admit(&mut enforcer, &charges.collect::<Vec<_>>(), at(now));
            let fits = |when| limits.iter().all(|limit| limit.allows(&history, cost, when));
            match ruling.decision {
                Decision::Pass(_) => {
                    prop_assert!(fits(now));
                    history.push((now, cost));
                }
                Decision::Later => {
                    let promised = ruling.standings.iter().map(|it| it.fits_at).max().unwrap();
                    let promised = promised.since(at(0)).as_millis() as u64;
                    prop_assert!(promised > now && fits(promised) && !fits(promised - 1));
                }
                other => prop_assert!(false, "{other:?}"),
            }
        }
    }
}

#[test]
fn a_refused_call_spends_on_none_of_its_limits() {
    let second = charge("second", 1, Rule::window(5, ms(1_000)), 1);
    let minute = charge("minute", 1, Rule::window(60, ms(60_000)), 1);
    let mut enforcer = Enforcer::new(10, 0);
    assert_eq!(admitted(&mut enforcer, &[second, minute], 100, at(0)), 5);
    assert_eq!(admitted(&mut enforcer, &[minute], 100, at(0)), 55);
}

#[test]
fn a_cost_over_the_limit_never_fits() {
    let huge = charge("minute", 1, Rule::window(20, ms(60_000)), 21);
    assert_eq!(admit(&mut Enforcer::new(10, 0), &[huge], at(0)).decision, Decision::Never(0));
}

#[test]
fn a_changed_rule_keeps_what_was_spent() {
    let under = |rule| [charge("minute", 1, rule, 1)];
    let minute = ms(60_000);
    let mut enforcer = Enforcer::new(10, 0);
    assert_eq!(admitted(&mut enforcer, &under(Rule::window(10, minute)), 99, at(0)), 10);
    assert_eq!(admitted(&mut enforcer, &under(Rule::window(12, minute)), 99, at(0)), 2);
    assert_eq!(admitted(&mut enforcer, &under(Rule::bucket(12, minute, 15)), 99, at(0)), 3);
    assert_eq!(admitted(&mut enforcer, &under(Rule::window(19, minute)), 99, at(0)), 4);
}

#[test]
fn a_full_enforcer_keeps_its_keys_and_takes_new_ones_once_they_expire() {
    let of = |chat| [charge("chat", chat, Rule::window(2, ms(5_000)), 1)];
    let mut enforcer = Enforcer::new(3, 0);
    (0..3).for_each(|chat| assert_eq!(admitted(&mut enforcer, &of(chat), 1, at(0)), 1));
    assert_eq!(admit(&mut enforcer, &of(3), at(2_000)).decision, Decision::Full);
    assert_eq!(admitted(&mut enforcer, &of(0), 9, at(2_000)), 1);
    assert_eq!(admitted(&mut enforcer, &of(3), 1, at(5_000)), 1);
}

#[test]
fn a_late_refund_gives_back_only_what_a_bucket_has_not_earned_again() {
    let all = [charge("bucket", 1, Rule::bucket(1, ms(1_000), 4), 4)];
    let one = [charge("bucket", 1, Rule::bucket(1, ms(1_000), 4), 1)];
    let mut enforcer = Enforcer::new(10, 0);
    let Decision::Pass(receipt) = admit(&mut enforcer, &all, at(0)).decision else { panic!() };
    assert_eq!(admitted(&mut enforcer, &one, 9, at(3_000)), 3);
    enforcer.refund(receipt, |_| true, at(3_000));
    assert_eq!(admitted(&mut enforcer, &one, 9, at(3_000)), 1);
}

#[test]
fn five_million_one_off_keys_stay_within_the_cap_and_free_no_blocked_key() {
    const CAP: usize = 20_000;
    let (limit, rule) = (LimitId::named("minute"), Rule::window(1, ms(60_000)));
    let mut enforcer = Enforcer::new(CAP, 0);
    let mut call = |key, now| {
        let mut check = LimitCheck::from(Charge::new(limit, Key::from_bits(key), rule, 1));
        check.sanction = Some(Sanction::Block(ms(86_400_000)));
        let decision = enforcer.admit(&[check], |_| Label::default(), at(now)).decision;
        while enforcer.poll_record().is_some() {}
        assert!(enforcer.keys() <= CAP);
        decision
    };
    assert!(matches!([call(0, 0), call(0, 0)], [Decision::Pass(_), Decision::Later]));

    // A burst that overfills the table, and then a long stream that fits in it.
    let full = (1..100_000).filter(|key| call(*key, 0) == Decision::Full).count();
    assert_eq!(full, 100_000 - CAP);
    assert!((100_000..5_000_000).all(|key| matches!(call(key, key * 10), Decision::Pass(_))));
    assert_eq!(call(0, 50_000_000), Decision::Later);
}

/// Journals store these hashes. If they changed, an upgrade would forget every freeze.
#[test]
fn stored_names_keep_their_hashes() {
    let bot = Key::of_bot(["telegram", "1:a", ""]);
    let hashes = [
        bot.to_bits(),
        bot.child(["chat", "42"]).to_bits(),
        LimitId::named("group").to_bits(),
        ClassId::named("method").split("getme").to_bits(),
    ];
    assert_eq!(
        hashes,
        [
            0xa414_57ef_a1bd_b50f,
            0xa4a6_3483_df33_3f4d,
            0x5c75_37ea_16f9_9dc2,
            0x993d_36fa_17b5_72ce
        ]
    );
}

#[test]
fn idle_keys_are_freed_when_the_table_has_stopped_growing() {
    let mut enforcer = Enforcer::new(usize::MAX, 7);
    let mut call = |key, seconds: u64| {
        let rule = Rule::window(1, ms(1_000));
        let check = Charge::new(LimitId::named("a"), Key::from_bits(key), rule, 1).into();
        _ = enforcer.admit(&[check], |_| Default::default(), at(seconds * 1_000));
        enforcer.keys()
    };
    assert_eq!((0..5_000).map(|key| call(key, 100)).last(), Some(5_000));
    // Each call sweeps a sixteenth of the table.
    assert_eq!((0..16).map(|key| call(key, 161)).last(), Some(16));
}
