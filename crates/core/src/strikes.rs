//! Some platforms ban an address that draws too many errors, whichever of its bots drew them.

use std::collections::VecDeque;
use std::time::Duration;

use crate::table::{Table, TableCap};
use crate::{Key, Rule, Time};

/// Percentages of the tolerated strikes. From the first, calls of bots that drew a strike are
/// slowed, and from the second, all calls. The last stops all calls, and leaves room for those in
/// flight.
const SLOW_SUSPECTS: u64 = 50;
const SLOW_ALL: u64 = 80;
const STOP: u64 = 95;
/// Turns are booked no further ahead than this, and kept for as long.
const HORIZON: Duration = Duration::from_secs(10);

/// How many strikes a platform takes from one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tolerance {
    /// Names the platform.
    pub platform: Key,
    /// The strikes that bring a ban.
    pub rule: Rule,
}

/// One address's strikes at one platform.
///
/// Once they mount, calls are spaced so that even if each drew one, a whole window would not reach
/// the next mark. Bots take turns, and those whose last answer was no strike are slowed last.
#[derive(Debug)]
pub struct Strikes {
    recent: VecDeque<Time>,
    trusted_until: Table<Key, Time>,
    /// When each booked turn lapses.
    turns: Table<Key, Time>,
    next_turn: Time,
}

impl Strikes {
    /// No strikes yet, and room to know `max_bots`.
    pub fn new(max_bots: usize) -> Self {
        let [trusted_until, turns] = [&TableCap::new(max_bots); 2].map(Table::new);
        Self { recent: VecDeque::new(), trusted_until, turns, next_turn: Time::EPOCH }
    }

    /// A bot has had an answer.
    pub fn handle_answer(&mut self, bot: Key, is_strike: bool, rule: &Rule, now: Time) {
        if is_strike {
            self.trusted_until.remove(&bot);
            self.recent.drain(..self.recent.len().saturating_sub(rule.count() as usize));
            self.recent.push_back(now);
        } else if self.trusted_until.has_room_for(&bot, now) {
            self.trusted_until.insert(bot, now + rule.period());
        }
    }

    /// Takes a turn for one of a bot's calls.
    ///
    /// # Errors
    /// When to ask again.
    pub fn take_turn(&mut self, bot: Key, rule: &Rule, now: Time) -> Result<(), Time> {
        while self.recent.pop_front_if(|strike| *strike + rule.period() <= now).is_some() {}
        let (used, count) = (self.recent.len() as u64, u64::from(rule.count()));
        let is_trusted = self.trusted_until.get(&bot, now).is_some();
        if used * 100 < count * if is_trusted { SLOW_ALL } else { SLOW_SUSPECTS } {
            return Ok(());
        } else if used * 100 >= count * STOP {
            return Err(self.recent.front().map_or(now, |oldest| *oldest + rule.period()));
        }
        let booked = self.turns.get(&bot, now).map(|lapses| *lapses - HORIZON);
        let turn = booked.unwrap_or(self.next_turn.max(now));
        if booked.is_none() {
            if turn > now + HORIZON || !self.turns.has_room(now) {
                return Err(turn.max(now + HORIZON));
            }
            let mark = if used * 100 < count * SLOW_ALL { SLOW_ALL } else { STOP };
            let left = (count * mark - used * 100) as f64 / 100.0;
            self.next_turn = turn + rule.period().div_f64(left).min(HORIZON);
        }
        if turn > now {
            self.turns.insert(bot, turn + HORIZON);
            return Err(turn);
        }
        self.turns.remove(&bot);
        Ok(())
    }
}
