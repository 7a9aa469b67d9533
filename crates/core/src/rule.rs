use std::time::Duration;

use smallvec::SmallVec;

use crate::time::nanos;
use crate::{Counter, Key, LimitId};

/// Limits up to this long are not journalled. They start as spent after a restart instead.
pub const BRIEF: Duration = Duration::from_secs(1);

/// How much a limit allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    count: u32,
    period: Duration,
    burst: Option<u32>,
    bot_wide: bool,
}

impl Rule {
    /// A window with a larger count is kept in slices, so that its size does not grow with the
    /// count. A unit then counts for up to 0.1% of the period too long.
    pub const LARGEST_EXACT: u32 = 25_000;

    /// A sliding window: no span of `period` holds more than `count` (at least 1).
    pub fn window(count: u32, period: Duration) -> Self {
        Self { count: count.max(1), period, burst: None, bot_wide: false }
    }

    /// A token bucket that holds `burst` (at least 1) and regains `count` in each `period`.
    pub fn bucket(count: u32, period: Duration, burst: u32) -> Self {
        Self { burst: Some(burst.max(1)), ..Self::window(count, period) }
    }

    /// Marks a limit that all of a bot's chats share. Departures are spread over it, and a slow
    /// reply in one chat does not keep its slot from the others.
    #[must_use]
    pub fn bot_wide(self) -> Self {
        Self { bot_wide: true, ..self }
    }

    /// How many units each period allows.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The span that [`Rule::count`] applies to.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// The size of the bucket, or `None` for a sliding window.
    pub fn burst(&self) -> Option<u32> {
        self.burst
    }

    /// The most that can be spent at one moment.
    pub fn capacity(&self) -> u32 {
        self.burst.unwrap_or(self.count)
    }

    /// The rule as these terms lower it.
    #[must_use]
    pub fn on(self, terms: &Terms) -> Self {
        Self { count: terms.count.map_or(self.count, |count| count.clamp(1, self.count)), ..self }
    }

    /// See [`Rule::bot_wide`].
    pub fn is_bot_wide(&self) -> bool {
        self.bot_wide
    }

    /// Whether it goes from spent to whole within [`BRIEF`].
    pub(crate) fn is_brief(&self) -> bool {
        self.period <= BRIEF && self.capacity() <= self.count
    }

    /// How long the steady rate takes to earn `units`, rounded against the caller.
    pub fn time_for(&self, units: u32) -> Duration {
        let each = nanos(self.period).div_ceil(self.count.into());
        Duration::from_nanos(each.saturating_mul(units.into()))
    }

    /// The gap to keep after a departure, if this limit spreads them. A burst of calls makes the
    /// network's jitter worse. The gap is a tenth short so that the window, not it, sets the rate.
    pub fn gap_after(&self, cost: u32) -> Option<Duration> {
        let spreads = self.bot_wide && self.is_brief() && self.burst.is_none();
        spreads.then(|| self.time_for(cost) / 10 * 9)
    }

    /// The most by which a window may start before the call's response came back.
    pub fn largest_credit(&self) -> Duration {
        self.period / 4
    }
}

/// What one call costs on one limit.
///
/// The rule travels with the charge, so a ledger needs no config and a reload keeps its counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Charge {
    /// Where it is counted.
    pub counter: Counter,
    /// What that counter allows.
    pub rule: Rule,
    /// How many units it takes.
    pub cost: u32,
    /// Which calls pay it.
    pub counts: Counts,
    /// How the profile lets a sender depart from the rule.
    pub leeway: Leeway,
    /// How this attempt departs from the rule.
    pub terms: Terms,
    /// Greater for a rule that was loaded later. A call that has waited since before a reload
    /// brings the old rule, and is counted under the new one.
    pub edition: u32,
}

impl Charge {
    /// A charge of `cost` units to `limit`, for `key`.
    pub fn new(limit: LimitId, key: Key, rule: Rule, cost: u32) -> Self {
        let (counts, leeway, terms) = Default::default();
        Self { counter: Counter { limit, key }, rule, cost, counts, leeway, terms, edition: 0 }
    }

    /// The fullest bot-wide window, given each charge with the units that its counter holds.
    pub fn fullest<'a>(used: impl Iterator<Item = (&'a Self, u32)>) -> Option<(Counter, u32)> {
        let windows = used.filter(|(it, _)| it.rule.is_bot_wide() && it.rule.burst().is_none());
        let share = |(charge, used): &(&Self, u32)| {
            (u64::from(*used) << 32) / u64::from(charge.rule.on(&charge.terms).count())
        };
        windows.max_by_key(share).map(|(charge, used)| (charge.counter, used))
    }

    pub(crate) fn never_fits(&self) -> bool {
        self.cost > self.rule.capacity()
    }
}

/// Where a sender departs from a limit's rule, in either direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leeway {
    /// The limit is only advice for replies: they may exceed it when there are that many of them.
    pub advisory: bool,
    /// This many replies may go back to back, up to [`Leeway::LARGEST_BURST`].
    pub reply_burst: u8,
    /// A chat that keeps being refused gets a slower pace of its own.
    pub own_pace: bool,
    /// A stream of edits is spread evenly over it.
    pub spread: bool,
}

impl Leeway {
    /// The largest [`Leeway::reply_burst`].
    pub const LARGEST_BURST: u8 = 16;
}

/// What a scheduler asks of a ledger, beyond the rule. The counter's own rule stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terms {
    /// Count the call, whether it fits or not.
    pub forced: bool,
    /// Let it go if it would fit a token bucket of this size.
    pub burst: u8,
    /// Hold it to this count, if that is lower.
    pub count: Option<u32>,
    /// Keep it this far from the call before.
    pub gap: Duration,
}

/// Which calls a limit counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Counts {
    /// Those that are let in.
    #[default]
    Admissions,
    /// Those that are let in and succeed. One that is under way counts until it fails.
    Successes,
    /// Refused ones too.
    Attempts,
}

/// All that one call costs. No two of its charges name the same counter.
pub type Charges = SmallVec<[Charge; 3]>;
