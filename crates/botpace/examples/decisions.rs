//! Prints how many three-limit decisions a second go through a Redis. `bench/shared.py` runs it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use botpace_core::{
    Answer, Arrival, Call, Charge, Key, Label, LeaseId, LimitCheck, LimitId, Request, Rule,
    Scheduler, SchedulerCaps,
};
use botpace_tower::{Asker, Clock, Pacer, Redis, RedisEnforcer, RedisLedger};
use futures_util::future::try_join_all;

const CALLERS: u32 = 50;
const EACH: u32 = 4_000;
const BOTS: u32 = 10_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, url, side] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("usage: decisions REDIS_URL guard|gateway");
    };
    let (redis, pacer, clock) = (Redis::new(url.parse()?, None), Pacer::new(), Clock::start());
    pacer.share(redis.clone(), None);
    redis.tried().await;
    let (enforcer, ledger) = (RedisEnforcer::new(redis.clone()), RedisLedger::new(redis));
    let call = Call::new(Key::of_bot(["any"]), Duration::ZERO, std::sync::Arc::default());
    let call = Scheduler::new(SchedulerCaps::default(), 0)
        .handle_call(call, clock.now())
        .ok()
        .context("no call")?;
    let bots: Vec<_> = (0..BOTS).map(charges_of).collect();

    let caller = async |_| {
        for _ in 0..EACH {
            let (charges, lease) =
                (bots[fastrand::usize(..bots.len())], LeaseId(fastrand::u64(..)));
            if side == "guard" {
                let checks = charges.map(LimitCheck::from);
                _ = enforcer.admit(lease, &checks, |_| Label::default(), clock.now()).await?;
                continue;
            }
            let reserve = Request::Reserve { call, lease, charges: charges.into(), spread: false };
            let answer = ledger.handle(reserve, Asker::default(), clock.now()).await.answer;
            ensure!(matches!(answer, Some(Answer::Reserve { .. })), "Redis did not answer");
            let arrival =
                Arrival { answered: clock.now(), credit: Duration::ZERO, rejected: false };
            ledger.handle(Request::Settle { lease, arrival }, Asker::default(), clock.now()).await;
        }
        Ok(())
    };
    let started = Instant::now();
    try_join_all((0..CALLERS).map(caller)).await?;
    println!("{:.0}", f64::from(CALLERS * EACH) / started.elapsed().as_secs_f64());
    Ok(())
}

/// Roomy enough that every call passes, which is the dearer case.
fn charges_of(bot: u32) -> [Charge; 3] {
    let bot = Key::of_bot([bot.to_le_bytes()]);
    [("second", 30, 1), ("minute", 100, 60), ("hour", 1_000, 3_600)].map(
        |(name, count, seconds)| {
            Charge::new(
                LimitId::named(name),
                bot,
                Rule::window(count, Duration::from_secs(seconds)),
                1,
            )
        },
    )
}
