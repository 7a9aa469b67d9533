//! What an operator may ask. None of it changes who goes next.

use std::time::Duration;

use super::Scheduler;
use super::action::WaitStats;
use crate::{Call, CallId, Charge, Key, Lane, Time};

/// The calls that wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// How many there are in the reply, the normal and the bulk lane.
    pub by_lane: [usize; 3],
    /// How long the oldest has waited.
    pub oldest: Duration,
}

/// What a call would meet if it came now.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prospect {
    /// Each of its charges as lessons have changed it, with the units that wait ahead of it.
    pub load: Vec<(Charge, u32)>,
    /// The end of the freeze that covers it, or the reset of its spent gauge.
    pub frozen_until: Option<Time>,
    /// How many calls its chat has waiting or in flight.
    pub in_line: usize,
}

impl Backlog {
    /// The two together.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let by_lane = std::array::from_fn(|lane| self.by_lane[lane] + other.by_lane[lane]);
        Self { by_lane, oldest: self.oldest.max(other.oldest) }
    }
}

impl Scheduler {
    /// How a call that has just been told to go got its turn.
    pub fn wait_stats(&self, id: CallId) -> WaitStats {
        self.calls.get(&id).map(|entry| entry.wait_stats).unwrap_or_default()
    }

    /// The calls that wait. It takes a look at each.
    pub fn backlog(&self, now: Time) -> Backlog {
        let mut backlog = Backlog::default();
        for entry in self.calls.values().filter(|entry| !entry.is_in_flight()) {
            backlog.by_lane[entry.call.lane.rank()] += 1;
            backlog.oldest = backlog.oldest.max(now.since(entry.deadline - entry.call.hold));
        }
        backlog
    }

    /// What a call would meet if it came now.
    pub fn prospect(&self, mut call: Call, now: Time) -> Prospect {
        self.resolve_aliases(&mut call, now);
        self.gauges.resolve(&mut call, now);
        let spent = self.gauges.wait(&call, 0, now).map(|later| later.until);
        let announced = self.freezes.covering(&call, now, now).map(|it| it.freeze.until);
        let guessed = self.guesses.covering(&call.scopes, now).map(|it| it.freeze.until);
        Prospect {
            load: self.load_ahead(&call, now).collect(),
            frozen_until: announced.max(guessed).max(spent),
            in_line: call.line.and_then(|key| self.lines.get(&key)).map_or(0, |line| line.len()),
        }
    }

    pub(super) fn departures_of(&self, bot: Key) -> [u32; Lane::COUNT] {
        self.bots.get(&bot).map(|bot_calls| bot_calls.departures).unwrap_or_default()
    }

    pub(super) fn note_departure(&mut self, id: CallId, lane: Lane) {
        let Some(entry) = self.calls.get_mut(&id) else { return };
        entry.wait_stats.lane = lane;
        let Some(bot_calls) = self.bots.get_mut(&entry.call.bot) else { return };
        let own = &mut bot_calls.departures[lane.rank()];
        *own = own.wrapping_add((!entry.call.charges.is_empty()).into());
        let since =
            |rank: usize| bot_calls.departures[rank].wrapping_sub(entry.departures_before[rank]);
        entry.wait_stats.departures = (0..Lane::COUNT).map(since).fold(0, u32::saturating_add);
        entry.wait_stats.overtakers = (0..lane.rank()).map(since).fold(0, u32::saturating_add);
    }
}
