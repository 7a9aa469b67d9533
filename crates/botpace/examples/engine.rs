//! Measures the engine in process, beside governor. `bench/speed.py` runs it once for each figure.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use botpace_core::{
    Action, Arrival, Call, Charge, Decision, Enforcer, Key, Label, LeaseId, Ledger, LimitCheck,
    LimitId, Outcome, Request, Rule, Scheduler, SchedulerCaps, Time,
};
use botpace_tower::plain::Limiter;
use botpace_tower::{Clock, Pacer};
use governor::{Quota, RateLimiter};

const DECISIONS: usize = 3_000_000;
const SECOND: Duration = Duration::from_secs(1);
/// So roomy that every call passes, which is the dearer case.
const LIMITS: [(&str, u32, u64); 3] = [("a", 1_000, 1), ("b", 2_000, 2), ("c", 3_000, 3)];

fn main() -> Result<()> {
    let [_, what, number] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: engine WHAT NUMBER");
    };
    let number = number.parse()?;
    let figure = match what.as_str() {
        "governor" => governor(number)?,
        "windows" => enforcer(number, Rule::window)?,
        "buckets" => enforcer(number, |count, period| Rule::bucket(count, period, count))?,
        "private" => bytes_per_chat(number, 1, 1)?,
        "group" => bytes_per_chat(number, -1, 20)?,
        "scheduler" => scheduler(number)?,
        "threads" => threads(number)?,
        _ => bail!("there is no figure `{what}`"),
    };
    println!("{figure:.0}");
    Ok(())
}

/// The nanoseconds that `decide` takes for a random key, once it has met them all.
fn time_decisions(keys: usize, mut decide: impl FnMut(u64) -> bool) -> Result<f64> {
    let mut dice = fastrand::Rng::with_seed(7);
    ensure!((0..keys as u64).all(&mut decide), "a call was refused");
    let started = Instant::now();
    ensure!((0..DECISIONS).all(|_| decide(dice.u64(..keys as u64))), "a call was refused");
    Ok(started.elapsed().as_nanos() as f64 / DECISIONS as f64)
}

fn governor(keys: usize) -> Result<f64> {
    let limiters = LIMITS.iter().map(|&(_, count, seconds)| {
        let quota = Quota::with_period(Duration::from_secs(seconds) / count)?;
        Some(RateLimiter::keyed(quota.allow_burst(NonZeroU32::new(count)?)))
    });
    let limiters: Vec<_> = limiters.collect::<Option<_>>().context("a quota is empty")?;
    time_decisions(keys, |key| limiters.iter().all(|it| it.check_key(&key).is_ok()))
}

/// As the guard does it: it takes the lock, reads the clock and hands the journal its records.
fn enforcer(keys: usize, rule: fn(u32, Duration) -> Rule) -> Result<f64> {
    let (enforcer, clock) = (parking_lot::Mutex::new(Enforcer::new(usize::MAX, 7)), Clock::start());
    let mut checks = LIMITS.map(|(name, count, seconds)| {
        let rule = rule(count, Duration::from_secs(seconds));
        LimitCheck::from(Charge::new(LimitId::named(name), Key::from_bits(0), rule, 1))
    });
    time_decisions(keys, |key| {
        checks.iter_mut().for_each(|check| check.charge.counter.key = Key::from_bits(key));
        let enforcer = &mut *enforcer.lock();
        let ruling = enforcer.admit(&checks, |_| Label::default(), clock.now());
        while black_box(enforcer.poll_record()).is_some() {}
        matches!(black_box(ruling).decision, Decision::Pass(_))
    })
}

fn resident_bytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}

/// What a gateway's ledgers keep of chats that have each had `messages`, by the built-in profile.
fn bytes_per_chat(chats: usize, sign: i64, messages: u32) -> Result<f64> {
    let profile = botpace_platforms::TELEGRAM.profile()?;
    let mut shards: [_; 16] = std::array::from_fn(|_| Ledger::new(SchedulerCaps::default().keys));
    let now = Time::EPOCH + SECOND * 1_000;
    let call = Call::new(Key::from_bits(0), Duration::ZERO, Arc::default());
    let call = Scheduler::new(SchedulerCaps::default(), 0)
        .handle_call(call, now)
        .ok()
        .context("no call")?;
    let before = resident_bytes()?;
    for chat in 1..=chats as i64 {
        let url = format!("/bot1:a/sendMessage?chat_id={}", chat * sign);
        let (head, ()) = http::Request::get(url).body(())?.into_parts();
        let mut charges =
            profile.classify(&head, &Default::default()).context("no route")?.charges();
        charges.retain(|charge| !charge.rule.is_bot_wide());
        let ledger = &mut shards[(chat - 1) as usize * 16 / chats];
        for answered in (0..messages).map(|number| now + SECOND * 2 * number) {
            let (lease, charges) = (LeaseId(0), charges.clone());
            ledger.handle(Request::Reserve { call, lease, charges, spread: false }, answered);
            let arrival = Arrival { answered, credit: Duration::ZERO, rejected: false };
            ledger.handle(Request::Settle { lease, arrival }, answered);
            while ledger.poll_record().is_some() {}
        }
    }
    Ok((resident_bytes()? - before) / chats as f64)
}

/// The nanoseconds for a call to come, wait behind this many chats, leave and land.
fn scheduler(chats: usize) -> Result<f64> {
    const CALLS: usize = 300_000;
    let mut caps = SchedulerCaps::default();
    (caps.calls_per_bot, caps.keys) = (usize::MAX, usize::MAX);
    let (mut scheduler, mut ledger) = (Scheduler::new(caps, 7), Ledger::new(caps.keys));
    let (bot, retry, mut now) = (Key::of_bot(["a"]), Arc::default(), Time::EPOCH + SECOND * 1_000);
    let [overall, own] = ["overall", "chat"].map(LimitId::named);
    let (mut offered, mut started) = (0, None);
    while offered < chats + CALLS {
        if scheduler.calls() < chats {
            let mut call = Call::new(bot, SECOND * 1_000_000, Arc::clone(&retry));
            let chat = bot.child([offered.to_le_bytes()]);
            call.charges.push(Charge::new(own, chat, Rule::window(1, SECOND), 1));
            call.charges.push(Charge::new(overall, bot, Rule::window(30, SECOND).bot_wide(), 1));
            (call.line, offered) = (Some(chat), offered + 1);
            ensure!(scheduler.handle_call(call, now).is_ok(), "a call was refused");
        } else {
            started.get_or_insert_with(Instant::now);
            now = now.max(scheduler.poll_timeout().context("nothing waits")?);
            scheduler.handle_timeout(now);
        }
        while let Some(action) = scheduler.poll_action() {
            match action {
                Action::Ask(request) => {
                    ledger
                        .handle(request, now)
                        .into_iter()
                        .for_each(|it| scheduler.handle_answer(it, now));
                }
                Action::Send { call, .. } => {
                    _ = scheduler.handle_outcome(call, Outcome::Answered, now);
                }
                _ => bail!("a call was not sent"),
            }
        }
    }
    Ok(started.context("no call waited")?.elapsed().as_nanos() as f64 / CALLS as f64)
}

/// The calls a second that this many threads get through one pacer, each with bots of its own.
fn threads(count: usize) -> Result<f64> {
    const CALLS: usize = 200_000;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(count).enable_time().build()?;
    let _entered = runtime.enter();
    let limiter = Limiter::new(Pacer::new(), botpace_platforms::TELEGRAM.profile()?.into());
    let call = async |limiter: Limiter, thread: usize| {
        for number in 1..=CALLS {
            let url = format!("/bot{}:{thread}/sendMessage?chat_id={number}", number % 20_000);
            let permit = limiter.acquire(&http::Request::get(url).body("")?).await?;
            permit.complete(&http::Response::new("")).await;
        }
        anyhow::Ok(())
    };
    let started = Instant::now();
    let tasks: Vec<_> = (0..count).map(|it| runtime.spawn(call(limiter.clone(), it))).collect();
    tasks.into_iter().try_for_each(|task| runtime.block_on(task)?)?;
    Ok((count * CALLS) as f64 / started.elapsed().as_secs_f64())
}
