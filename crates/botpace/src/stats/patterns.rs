//! Advice, given only while a bot's traffic shows the need.

use std::collections::VecDeque;
use std::time::Duration;

use botpace_core::{Key, Lane, Time};
use botpace_tower::CallEvent;
use foldhash::HashMap;

use super::seconds_of;

/// Advice stands for this long after the last sign of its need.
const STANDS_FOR: Duration = Duration::from_secs(60 * 60);
const MOST_RUNS: usize = 256;
const LANES_JUDGED_OVER: Duration = Duration::from_secs(60);
const A_BROADCAST: u32 = 100;
const A_CONVERSATION: u32 = 10;
const HIGH_VOLUME: u64 = 100_000;

const SHARED_TOKEN: &str = "A broadcast shares this token with replies. If the platform blocks it, \
    both stop: send broadcasts from a bot of their own, with `botpace send --bot`.";
const VOLUME: &str = "It has passed 100,000 calls a day. At this volume send all of them through \
    botpace, keep broadcasts on a token of their own, and set an alert on 429s. On Telegram, host the \
    Bot API server too.";

#[derive(Default)]
pub(super) struct UsagePatterns {
    /// When each run of calls of one kind is over, and how many it has had.
    runs: HashMap<Key, (Time, u32)>,
    lanes: Lanes,
    /// Each hour that had any calls: its number, and how many.
    by_hour: VecDeque<(u64, u64)>,
    advice: Vec<(String, Time)>,
}

/// The calls in each lane, in the period that ends at `until`.
#[derive(Default)]
struct Lanes {
    until: Time,
    reply: u32,
    normal: u32,
    bulk: u32,
    /// Calls in the normal lane that a bot-wide limit held back: a broadcast that is not marked.
    held_back: u32,
}

impl UsagePatterns {
    pub(super) fn add_attempt(&mut self, event: &CallEvent<'_>) {
        let (now, hour) = (event.at, seconds_of(event.at) / 3_600);
        if !event.charges.is_empty() {
            match self.by_hour.back_mut() {
                Some((last, calls)) if *last >= hour => *calls += 1,
                _ => self.by_hour.push_back((hour, 1)),
            }
            while self.by_hour.pop_front_if(|(first, _)| *first + 24 <= hour).is_some() {}
            if self.lanes.add(event) {
                self.advise(SHARED_TOKEN, now);
            }
        }
        for (key, advice) in event.call.advice(event.head) {
            if self.runs.len() == MOST_RUNS {
                self.runs.retain(|_, (until, calls)| *until > now && *calls > 1);
                self.runs.extract_if(|_, _| true).take(1).for_each(drop);
            }
            let run = self.runs.entry(key).or_default();
            *run = if run.0 > now { (run.0, run.1 + 1) } else { (now + advice.within, 1) };
            if run.1 >= advice.count.get() {
                self.advise(&advice.text, now);
            }
        }
    }

    pub(super) fn calls_today(&self, now: Time) -> u64 {
        let today = self.by_hour.iter().filter(|(hour, _)| hour + 24 > seconds_of(now) / 3_600);
        today.map(|(_, calls)| calls).sum()
    }

    pub(super) fn advice(&self, now: Time) -> Vec<String> {
        let standing =
            self.advice.iter().filter(|(_, until)| *until > now).map(|(text, _)| text.clone());
        standing.chain((self.calls_today(now) > HIGH_VOLUME).then(|| VOLUME.to_owned())).collect()
    }

    pub(super) fn advise(&mut self, text: &str, now: Time) {
        match self.advice.iter_mut().find(|(given, _)| given == text) {
            Some((_, until)) => *until = now + STANDS_FOR,
            None => {
                self.advice.retain(|(_, until)| *until > now);
                self.advice.push((text.to_owned(), now + STANDS_FOR));
            }
        }
    }
}

impl Lanes {
    /// Tells whether a broadcast and a conversation are going on together.
    fn add(&mut self, CallEvent { call, at, lane, held_by, charges, .. }: &CallEvent<'_>) -> bool {
        if *at >= self.until {
            *self = Self { until: *at + LANES_JUDGED_OVER, ..Self::default() };
        }
        let is_held_by_bot_limit = || {
            let mut wide = charges.iter().filter(|charge| charge.rule.is_bot_wide());
            held_by.is_some()
                && wide.any(|it| call.profile().limit_name(it.counter.limit) == *held_by)
        };
        match lane {
            Lane::Reply => self.reply += 1,
            Lane::Bulk => self.bulk += 1,
            _ if self.bulk == 0 && is_held_by_bot_limit() => self.held_back += 1,
            _ => self.normal += 1,
        }
        self.bulk >= A_BROADCAST && self.reply + self.normal >= A_CONVERSATION
            || self.held_back >= A_BROADCAST && self.reply >= A_CONVERSATION
    }
}
