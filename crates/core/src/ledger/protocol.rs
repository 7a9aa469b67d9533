//! What a scheduler asks and a ledger answers.
//!
//! Every request is safe to repeat, and an answer may come late or never.

use std::time::Duration;

use smallvec::SmallVec;

use crate::key::LeaseId;
use crate::{CallId, Charge, Charges, Counter, Key, LimitId, Rule, Time};

/// A reservation that is not renewed for this long counts as having arrived then.
pub(crate) const LEASE: Duration = Duration::from_secs(10);

/// A scheduler's question or report to a ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// Hold a slot on every one of these limits, or on none.
    Reserve {
        /// Who asks.
        call: CallId,
        /// The name for the reservation.
        lease: LeaseId,
        /// What the call costs.
        charges: Charges,
        /// Whether the call can wait a moment to keep departures evenly spread.
        spread: bool,
    },
    /// When, at the earliest, could a call go that has others ahead of it?
    Forecast {
        /// Who asks.
        call: CallId,
        /// Each of its charges, with the units that go first on that counter.
        load: SmallVec<[(Charge, u32); 3]>,
    },
    /// The call is still in flight.
    Renew {
        /// Its reservation.
        lease: LeaseId,
        /// It was written long enough ago to start its bot-wide windows.
        presumed_arrived: bool,
    },
    /// The call has reached the platform: start its windows.
    Settle {
        /// Its reservation.
        lease: LeaseId,
        /// When it arrived.
        arrival: Arrival,
    },
    /// The call never left: give its slots back.
    Release(LeaseId),
    /// Two keys turned out to be one.
    Merge {
        /// The key that is given up.
        from: Key,
        /// The key that takes over its counts.
        into: Key,
    },
}

/// What is known of the moment at which a platform counted a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// When the response came back, or the attempt was given up.
    pub answered: Time,
    /// How much earlier the window may start: the response took time to come back, and the next
    /// call takes time to get there.
    pub credit: Duration,
    /// The platform turned the call down, so limits that count successes get their slots back.
    pub rejected: bool,
}

/// A ledger's reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// The reply to [`Request::Reserve`].
    Reserve {
        /// Who asked.
        call: CallId,
        /// Which reservation.
        lease: LeaseId,
        /// Whether it was made.
        verdict: Verdict,
        /// The fullest of the call's bot-wide windows, and how much it held before this call.
        fullest: Option<(Counter, u32)>,
    },
    /// The reply to [`Request::Forecast`], given only if the call has to wait.
    Forecast {
        /// Who asked.
        call: CallId,
        /// The earliest it can go.
        earliest: NotUntil,
    },
}

/// Whether a call fits its limits. One that costs more than a limit fits its empty window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub enum Verdict {
    /// It fits, and has been charged.
    Now,
    /// It does not fit yet, and nothing was charged.
    Later(NotUntil),
    /// The ledger has no room for another key.
    Full,
    /// Another scheduler was told of a pause that covers the call, and this one has now adopted it.
    Frozen,
}

/// The limit that keeps a call waiting longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NotUntil {
    /// The call cannot go before this. It is exact unless calls are in flight.
    pub until: Time,
    /// The counter that is in the way.
    pub counter: Counter,
}

/// Where a counter stands for a charge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Its limit.
    pub limit: LimitId,
    /// What that allows, as lessons have lowered it.
    pub rule: Rule,
    /// The units that count against it, those in flight included.
    pub used: u32,
    /// The units that wait ahead of the charge.
    pub ahead: u32,
    /// When the charge would fit behind those.
    pub free_at: Time,
}
