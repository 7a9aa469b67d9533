//! What the scheduler tells its driver, and why a call may not go.

use std::time::Duration;

use super::call::CallId;
use crate::{Lane, LimitId, Record, Request};

/// What follows an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Next {
    /// The call is waiting again, in its old place.
    Repeat,
    /// The call is over: give the caller this attempt's result.
    Finish,
}

/// What the scheduler needs its driver to do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Pass this to the ledger, and its answer to
    /// [`handle_answer`](crate::Scheduler::handle_answer).
    Ask(Request),
    /// Send the call now, and report to [`handle_outcome`](crate::Scheduler::handle_outcome).
    Send {
        /// Which call.
        call: CallId,
        /// What it last waited for.
        held_by: Option<Cause>,
    },
    /// The call is over, unsent.
    Refuse {
        /// Which call.
        call: CallId,
        /// Why.
        refusal: Refusal,
    },
    /// The call ends unsent, because it has been superseded.
    Drop {
        /// Which call.
        call: CallId,
        /// Why.
        why: Superseded,
    },
    /// Store this.
    Record(Record),
}

/// Why a call need not go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Superseded {
    /// This newer edit goes instead.
    Replaced(CallId),
    /// The message says that already.
    Unchanged,
    /// It changes the message back from an edit that it replaced, so neither need go.
    Undone,
    /// A later call has made it pointless.
    Cancelled,
}

/// Why a call is not sent, and when another try is worth making.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The best estimate of the wait.
    pub wait: Duration,
    /// What is in the way.
    pub cause: Cause,
}

/// What keeps a call from going.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A limit is used up.
    Limit(LimitId),
    /// The platform asked for a pause.
    Freeze,
    /// An earlier call to the same chat has not finished.
    Order,
    /// The address has drawn too many errors.
    Strikes,
    /// An earlier attempt failed.
    Backoff,
    /// A queue or a table is full.
    Full(Cap),
    /// The ledger does not answer.
    Ledger,
    /// The scheduler is closing.
    Closing,
}

impl From<LimitId> for Cause {
    fn from(limit: LimitId) -> Self {
        match limit {
            LimitId::ORDER => Self::Order,
            LimitId::STRIKES => Self::Strikes,
            _ => Self::Limit(limit),
        }
    }
}

/// One of the [`SchedulerCaps`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cap {
    /// [`SchedulerCaps::calls_per_chat`].
    CallsPerChat,
    /// [`SchedulerCaps::calls_per_bot`].
    CallsPerBot,
    /// [`SchedulerCaps::keys`].
    Keys,
}

/// How much one scheduler holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SchedulerCaps {
    /// Calls in one chat's queues.
    pub calls_per_chat: usize,
    /// One bot's calls that wait or are in flight, apart from those that are never queued.
    pub calls_per_bot: usize,
    /// Entries in each table: counters, freezes, aliases and lessons.
    pub keys: usize,
}

impl Default for SchedulerCaps {
    fn default() -> Self {
        Self { calls_per_chat: 1_000, calls_per_bot: 5_000, keys: 100_000 }
    }
}

/// How a call that is leaving got its turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitStats {
    /// The lane that it travelled in. That is the reply lane if its chat has just written to the
    /// bot.
    pub lane: Lane,
    /// How many of its bot's paced calls left while it waited, itself included.
    pub departures: u32,
    /// How many of those were in a higher lane.
    pub overtakers: u32,
}
