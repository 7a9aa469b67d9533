//! Each bot's health, with what its calls alone do not show: its freezes and its queues.

use std::collections::BTreeMap;
use std::time::Duration;

use botpace_outbox::{JobState, JobView};
use tokio::time::timeout;

use crate::admin::freezes::Row;
use crate::admin::{AdminState, Engine};
use crate::stats::{BotView, Health};
use crate::terminal::{counted, seconds};

/// A freeze that ends sooner than this is ordinary pacing.
const BRIEF_FREEZE_SECONDS: u64 = 10;
/// A queued call that has waited this long is late, and sooner if its bot has a freeze.
const OVERDUE: Duration = Duration::from_secs(60);
const OVERDUE_IF_FROZEN: Duration = Duration::from_secs(2);
/// The rest of an overview is worth having while the outbox hangs.
const OUTBOX_WAIT: Duration = Duration::from_secs(2);

/// The outbox's queues that hold calls.
#[derive(Default)]
pub(super) struct Queues {
    /// Each with how long its oldest call has been due.
    queues: Vec<(JobView, Duration)>,
    /// How many of their calls the pacer counts as waiting too.
    pub(super) in_pacer: usize,
}

impl Queues {
    /// `None` while the outbox does not answer.
    pub(super) async fn of(engine: &Engine) -> Option<Self> {
        let Some(gateway) = engine.gateway() else { return Some(Self::default()) };
        let outbox = gateway.outbox().ok()?;
        let queues = timeout(OUTBOX_WAIT, outbox.queues()).await.ok()?.ok()?;
        Some(Self { queues, in_pacer: outbox.queued_calls_in_pacer() })
    }

    pub(super) fn calls(&self) -> u64 {
        self.queues.iter().map(|(queue, _)| queue.counts.pending).sum()
    }

    pub(super) fn oldest(&self) -> Duration {
        self.queues.iter().map(|(_, age)| *age).max().unwrap_or_default()
    }
}

/// The busiest first.
pub(super) fn bots(state: &AdminState, freezes: &[Row], queues: Option<&Queues>) -> Vec<BotView> {
    let (mut bots, gateway) = (state.stats.bots(state.engine.now()), state.engine.gateway());
    let (mut freezes_of, mut queues_of) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    freezes.iter().for_each(|it| {
        freezes_of.entry((it.platform.clone(), it.bot.clone())).or_default().push(it);
    });
    for queue @ (job, _) in queues.iter().flat_map(|it| &it.queues) {
        queues_of.entry((job.platform.clone(), job.bot.clone())).or_default().push(queue);
    }
    for bot in &mut bots {
        let key = (bot.names.platform.clone(), bot.names.bot.clone());
        let freezes = freezes_of.get(&key).map_or(&[][..], Vec::as_slice);
        let Some(gateway) = gateway else {
            add_penalties(bot, freezes);
            continue;
        };
        bot.names.name = gateway.routes.name_of(&[&bot.names.fingerprint, &bot.names.bot]);
        let is_frozen = freezes.iter().any(|it| it.seconds_left > BRIEF_FREEZE_SECONDS);
        add_queues(bot, queues_of.get(&key).map_or(&[], Vec::as_slice), is_frozen);
        add_freezes(bot, freezes);
    }
    bots
}

fn add_penalties(bot: &mut BotView, penalties: &[&Row]) {
    if let Some(Row { scope, seconds_left, .. }) = penalties.iter().max_by_key(|it| it.seconds_left)
    {
        let left = seconds(*seconds_left as f64);
        bot.health = Health::Paused;
        bot.verdict = format!(
            "It has broken the limit `{scope}`, and is under a penalty for {left} more. You can lift that."
        );
    }
}

fn add_freezes(bot: &mut BotView, freezes: &[&Row]) {
    let lasting = freezes.iter().filter(|it| it.seconds_left > BRIEF_FREEZE_SECONDS);
    let Some(widest) = lasting.clone().max_by_key(|it| (it.key.is_empty(), it.seconds_left)) else {
        return;
    };
    let (Row { scope, key, .. }, left) = (widest, seconds(widest.seconds_left as f64));
    let words = match lasting.count() {
        _ if key.is_empty() => format!("The platform has paused its `{scope}` for {left} more."),
        1 => format!("The platform has paused its {scope} `{key}` for {left} more."),
        count => format!("The platform has paused {count} of its chats, for up to {left} more."),
    };
    let is_held = key.is_empty() || !bot.has_sent_message && bot.health != Health::Drifting;
    if is_held && bot.health != Health::Failing {
        let earlier = if bot.health == Health::Delayed { bot.verdict.as_str() } else { "" };
        (bot.health, bot.verdict) =
            (Health::Paused, format!("{words} {earlier}").trim().to_owned());
    } else {
        bot.verdict = format!("{} {words}", bot.verdict);
    }
}

fn add_queues(bot: &mut BotView, queues: &[&(JobView, Duration)], is_frozen: bool) {
    bot.queued = queues.iter().map(|(queue, _)| queue.counts.pending).sum();
    let paused = queues.iter().find(|(queue, _)| queue.state == JobState::Paused);
    let Some((queue, age)) = paused.or(queues
        .iter()
        .filter(|(_, age)| *age >= OVERDUE || is_frozen && *age >= OVERDUE_IF_FROZEN)
        .max_by_key(|(_, age)| *age))
    else {
        return;
    };
    let (calls, age) = (counted(bot.queued, "queued call"), seconds(age.as_secs_f64()));
    let state = if paused.is_some() { "is paused" } else { "lists them" };
    let words = format!("It has {calls} waiting, the oldest for {age}. Job {} {state}.", queue.id);
    if matches!(bot.health, Health::Healthy | Health::Recovering) {
        (bot.health, bot.verdict) = (Health::Delayed, words);
    } else {
        bot.verdict = format!("{} {words}", bot.verdict);
    }
}
