//! The real scheduler and ledger, in a world where everything goes wrong now and then.
//!
//! A seed replays a run. `SIMULATION_SEEDS=5000` tries more of them.

mod history;
mod journal;
mod traffic;
mod world;

use self::history::{Ending, History};
use self::traffic::Limits;
use self::world::World;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SIMULATION_SEEDS").map_or(100, |count| count.parse().unwrap())
}

#[test]
fn the_promises_hold_and_the_queues_drain() {
    let (mut endings, mut sent_over_a_secret_limit, mut refused_by_it) = (Vec::new(), 0, 0);
    let mut went_at_once = 0;
    for seed in seeds() {
        let history = World::run(seed, Limits::TRUE);
        went_at_once += history.went_at_once;
        if let Err(breach) = history.check() {
            panic!("seed {seed}: {breach}");
        }
        if history.true_overall.is_some() {
            sent_over_a_secret_limit += history.arrivals.len();
            refused_by_it += history.refusals_over_it;
        }
        endings.extend(history.messages.iter().filter_map(|message| message.ending));
    }
    // A scheduler that sent nothing would keep every promise, and so would too kind a world.
    let count = |wanted| endings.iter().filter(|ending| **ending == wanted).count();
    assert!(count(Ending::Delivered) > endings.len() / 2);
    assert!(went_at_once > endings.len() / 50, "{went_at_once} of {}", endings.len());
    assert!(endings.iter().any(|ending| matches!(ending, Ending::Unchanged(_))));
    // A scheduler that learns nothing has 15% of these refused.
    assert!(refused_by_it > 0 && refused_by_it < sent_over_a_secret_limit / 8);
    for trouble in
        [Ending::Replaced, Ending::Refused, Ending::HungUp, Ending::InDoubt, Ending::LostInCrash]
    {
        assert!(count(trouble) > 0, "no call ended as {trouble:?}");
    }
}

#[test]
fn the_recount_catches_a_scheduler_that_is_one_over_on_any_limit() {
    let truth = Limits::TRUE;
    for (loose, name) in [
        (Limits { chat: truth.chat + 1, ..truth }, "chat"),
        (Limits { group: truth.group + 1, ..truth }, "group"),
        (Limits { overall: truth.overall + 1, ..truth }, "overall"),
    ] {
        let mut breaches = (0..20).filter_map(|seed| World::run(seed, loose).check().err());
        assert!(breaches.any(|breach| breach.starts_with(name)), "{name}");
    }
}

#[test]
fn a_seed_replays_its_run() {
    let arrivals = |history: History| format!("{:?}", history.arrivals);
    assert_eq!(arrivals(World::run(7, Limits::TRUE)), arrivals(World::run(7, Limits::TRUE)));
}
