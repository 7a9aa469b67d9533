//! The scripts beside the accounts in memory, in simulated time.

use std::time::Duration;

use botpace_core::{
    Answer, Arrival, Call, CallId, Charge, Counts, Decision, Enforcer, Key, Label, LeaseId, Ledger,
    LimitCheck, LimitId, Request, Rule, Sanction, Scheduler, SchedulerCaps, Time, Verdict,
};
use botpace_tower::{Asker, RedisEnforcer, RedisLedger};
use fastrand::Rng;

use crate::support::Redis;

const SECOND: Duration = Duration::from_secs(1);

fn at(millis: u64) -> Time {
    Time::EPOCH + Duration::from_millis(1_800_000_000_000 + millis)
}

fn charge(name: &str, key: Key, rule: Rule) -> Charge {
    Charge::new(LimitId::named(name), key, rule, 1)
}

fn some_call() -> CallId {
    let call = Call::new(Key::of_bot(["any"]), SECOND, std::sync::Arc::default());
    Scheduler::new(SchedulerCaps::default(), 0).handle_call(call, at(0)).unwrap()
}

async fn connect(server: &Redis) -> botpace_tower::Redis {
    botpace_tower::Redis::on_callers_clock(server.url().parse().unwrap()).await.unwrap()
}

enum Store {
    Memory(Box<Ledger>),
    Redis(RedisLedger),
}

impl Store {
    async fn both(server: &Redis) -> [Self; 2] {
        let shared = RedisLedger::new(connect(server).await);
        [Self::Memory(Ledger::new(1_000).into()), Self::Redis(shared)]
    }

    async fn handle(&mut self, request: Request, now: Time) -> Option<Answer> {
        match self {
            Self::Memory(ledger) => ledger.handle(request, now),
            Self::Redis(ledger) => ledger.handle(request, Asker::default(), now).await.answer,
        }
    }

    /// When to come back, if not now.
    async fn reserve(&mut self, lease: u64, charges: &[Charge], millis: u64) -> Option<Time> {
        let (call, lease, charges) = (some_call(), LeaseId(lease), charges.into());
        match self
            .handle(Request::Reserve { call, lease, charges, spread: false }, at(millis))
            .await
        {
            Some(Answer::Reserve { verdict: Verdict::Now, .. }) => None,
            Some(Answer::Reserve { verdict: Verdict::Later(later), .. }) => Some(later.until),
            other => panic!("{other:?}"),
        }
    }

    async fn settle(&mut self, lease: u64, millis: u64) {
        let arrival = Arrival { answered: at(millis), credit: Duration::ZERO, rejected: false };
        self.handle(Request::Settle { lease: LeaseId(lease), arrival }, at(millis)).await;
    }
}

#[tokio::test]
async fn both_ledgers_keep_the_same_promises() {
    let (server, bot) = (Redis::start().await, Key::of_bot(["a"]));
    let one = |name| charge(name, bot, Rule::window(1, SECOND));
    for mut store in Store::both(&server).await {
        // A window starts on arrival, and repeats change nothing.
        for _ in 0..2 {
            assert_eq!(store.reserve(1, &[one("a")], 0).await, None);
        }
        store.settle(1, 300).await;
        store.settle(1, 400).await;
        assert_eq!(store.reserve(2, &[one("a")], 500).await, Some(at(1_300)));

        // All of a call's limits are charged, or none.
        assert_eq!(store.reserve(3, &[one("b"), one("a")], 500).await, Some(at(1_300)));
        assert_eq!(store.reserve(4, &[one("b")], 500).await, None);

        // What never left is given back.
        store.handle(Request::Release(LeaseId(4)), at(600)).await;
        assert_eq!(store.reserve(5, &[one("b")], 600).await, None);

        // A holder that died counts as having arrived when its lease ran out.
        assert!(store.reserve(6, &[one("b")], 10_000).await.is_some());
        assert_eq!(store.reserve(7, &[one("b")], 11_000).await, Some(at(11_600)));

        let bucket = [charge("c", bot, Rule::bucket(1, SECOND, 2))];
        for lease in [8, 9] {
            assert_eq!(store.reserve(lease, &bucket, 12_000).await, None);
            store.settle(lease, 12_000).await;
        }
        assert_eq!(store.reserve(10, &bucket, 12_000).await, Some(at(13_000)));

        // Two names of a chat share what either has spent.
        let into = bot.child(["other"]);
        store.handle(Request::Merge { from: bot, into }, at(12_000)).await;
        let renamed = [charge("c", into, bucket[0].rule)];
        assert_eq!(store.reserve(11, &renamed, 12_000).await, Some(at(13_000)));
    }
    let keys = server.cli("info keyspace").await;
    let count = |name| keys.split(name).nth(1).unwrap().split(',').next().unwrap().to_owned();
    assert_eq!(count("keys="), count("expires="));
}

fn draw_charges(rng: &mut Rng, bot: Key) -> Vec<Charge> {
    let chat = bot.child([[rng.u8(..3)]]);
    let mut all = vec![
        charge("overall", bot, Rule::window(10, SECOND).bot_wide()),
        charge("chat", chat, Rule::window(2, SECOND)),
        charge("group", chat, Rule::window(8, 20 * SECOND)),
        charge("bucket", bot, Rule::bucket(4, SECOND, 5)),
    ];
    (all[1].counts, all[2].counts) = (Counts::Successes, Counts::Attempts);
    let cost = if rng.u8(..8) == 0 { rng.u32(2..7) } else { 1 };
    all.iter_mut().for_each(|charge| charge.cost = cost);
    all.push(Charge::new(
        LimitId::named("large"),
        bot,
        Rule::window(300_000, 7 * SECOND),
        cost * 9_000,
    ));
    rng.shuffle(&mut all);
    all.truncate(rng.usize(1..=4));
    all
}

fn draw_request(rng: &mut Rng, bot: Key, open: &mut Vec<LeaseId>, now: Time) -> Request {
    let (call, mut charges) = (some_call(), draw_charges(rng, bot));
    let terms = &mut charges[0].terms;
    match rng.u8(..12) {
        0 => terms.forced = true,
        1 => terms.burst = 3,
        2 => terms.count = Some(2),
        3 => terms.gap = SECOND,
        _ => {}
    }
    let (choice, place) = (rng.u8(..10), rng.usize(..open.len().max(1)));
    match open.get(place).copied() {
        Some(_) if choice < 4 => {
            let credit = Duration::from_millis(rng.u64(..400));
            let arrival = Arrival { answered: now, credit, rejected: rng.bool() };
            Request::Settle { lease: open.remove(place), arrival }
        }
        Some(_) if choice == 4 && rng.bool() => Request::Release(open.remove(place)),
        Some(lease) if choice == 4 => Request::Renew { lease, presumed_arrived: rng.bool() },
        _ if choice == 5 => Request::Forecast {
            call,
            load: charges.iter().map(|it| (*it, rng.u32(..20))).collect(),
        },
        _ => Request::Reserve {
            call,
            lease: LeaseId(rng.u64(..)),
            charges: charges.into(),
            spread: rng.bool(),
        },
    }
}

fn draw_step(rng: &mut Rng) -> u64 {
    if rng.u8(..50) == 0 { rng.u64(..15_000) } else { rng.u64(1..200) }
}

#[tokio::test]
async fn the_ledgers_agree_on_random_traffic() {
    let server = Redis::start().await;
    let mut verdicts = [0; 2];
    for seed in 0..20_u8 {
        let (rng, bot) = (&mut Rng::with_seed(seed.into()), Key::of_bot([[seed]]));
        let ([mut memory, mut redis], mut open, mut millis) =
            (Store::both(&server).await, Vec::new(), 0);
        for step in 0..400 {
            millis += draw_step(rng);
            let request = draw_request(rng, bot, &mut open, at(millis));
            let expected = memory.handle(request.clone(), at(millis)).await;
            let answer = redis.handle(request.clone(), at(millis)).await;
            assert_eq!(timing(answer), timing(expected), "seed {seed}, step {step}: {request:?}");
            if let Some(Answer::Reserve { lease, verdict, .. }) = answer {
                verdicts[usize::from(verdict == Verdict::Now)] += 1;
                open.extend((verdict == Verdict::Now).then_some(lease));
            }
        }
    }
    assert!(verdicts.iter().all(|count| *count > 1_000), "{verdicts:?}");
}

/// Of two limits that free at one moment, either may be named.
fn timing(answer: Option<Answer>) -> impl PartialEq + std::fmt::Debug {
    answer.map(|answer| match answer {
        Answer::Reserve { verdict: Verdict::Later(it), fullest, .. } => (Some(it.until), fullest),
        Answer::Reserve { fullest, .. } => (None, fullest),
        Answer::Forecast { earliest, .. } => (Some(earliest.until), None),
        other => panic!("{other:?}"),
    })
}

fn draw_checks(rng: &mut Rng, bot: Key) -> Vec<LimitCheck> {
    let check = |charge: Charge| {
        let mut check = LimitCheck::from(charge);
        match charge.rule.count() {
            2 => check.sanction = Some(Sanction::Ladder([SECOND / 2, SECOND].into())),
            4 => check.sanction = Some(Sanction::Block(SECOND)),
            count => check.shadow = count == 10,
        }
        check
    };
    draw_charges(rng, bot).into_iter().map(check).collect()
}

#[tokio::test]
async fn the_enforcers_agree_on_random_traffic() {
    let server = Redis::start().await;
    let (redis, label) = (RedisEnforcer::new(connect(&server).await), |_| Label::default());
    let (mut passes, mut penalties) = (0, 0);
    for seed in 0..20_u8 {
        let (rng, bot) = (&mut Rng::with_seed(seed.into()), Key::of_bot([[seed]]));
        let (mut memory, mut millis, mut receipts) = (Enforcer::new(1_000, 0), 0, Vec::new());
        for step in 0..300 {
            millis += draw_step(rng);
            let (checks, lease, now) = (draw_checks(rng, bot), LeaseId(rng.u64(..)), at(millis));
            let expected = memory.admit(&checks, label, now);
            let (ruling, earned) = redis.admit(lease, &checks, label, now).await.unwrap();
            assert_eq!(ruling.standings, expected.standings, "seed {seed}, step {step}");
            assert_eq!(redis.admit(lease, &checks, label, now).await.unwrap().0, ruling);
            assert!(earned.iter().all(|it| memory.penalties(now).any(|known| known == it)));
            penalties += earned.len();
            match (expected.decision, ruling.decision) {
                (Decision::Pass(ours), Decision::Pass(theirs)) => {
                    passes += 1;
                    receipts.push((ours, theirs));
                }
                (expected, decision) => assert_eq!(decision, expected, "seed {seed}, step {step}"),
            }
            if let Some((ours, theirs)) = receipts.pop_if(|_| rng.u8(..6) == 0) {
                memory.refund(ours, |place| place != 1, now);
                redis.refund(&theirs, |place| place != 1, now).await.unwrap();
            }
        }
    }
    assert!(passes > 1_000 && penalties > 100, "{passes} and {penalties}");
}

#[tokio::test]
async fn a_large_counter_takes_little_room_whatever_its_costs() {
    let (server, bot) = (Redis::start().await, Key::of_bot(["a"]));
    let (redis, label) = (RedisEnforcer::new(connect(&server).await), |_| Label::default());
    let monthly = Rule::window(10_000_000, 30 * 86_400 * SECOND);
    let checks = [LimitCheck::from(Charge::new(LimitId::named("monthly"), bot, monthly, 60_000))];
    let mut passes = 0;
    for call in 0..200 {
        let (ruling, _) =
            redis.admit(LeaseId(call), &checks, label, at(call * 60_000)).await.unwrap();
        passes += u32::from(matches!(ruling.decision, Decision::Pass(_)));
    }
    assert_eq!(passes, 166);
    for key in server.cli("keys *").await.lines() {
        let bytes = server.cli(&format!("memory usage {key}")).await.trim().parse().unwrap_or(0);
        assert!(bytes < 20_000, "{key}: {bytes}");
    }
}

/// Format 1 has a stamp for each unit, whatever the count.
#[tokio::test]
async fn a_counter_with_a_stamp_for_each_unit_is_read_whole_as_a_large_one() {
    let (server, bot) = (Redis::start().await, Key::of_bot(["a"]));
    let (redis, label) = (RedisEnforcer::new(connect(&server).await), |_| Label::default());
    for (call, count) in (0..30).zip([1_000, 1_000, 1_000_000].into_iter().cycle()) {
        let charge = Charge::new(LimitId::named("a"), bot, Rule::window(count, 3_600 * SECOND), 7);
        let (checks, now) = ([LimitCheck::from(charge)], at(call * 10_000));
        let (ruling, _) = redis.admit(LeaseId(call), &checks, label, now).await.unwrap();
        assert_eq!(u64::from(ruling.standings[0].used), 7 * (call + 1));
    }
}
