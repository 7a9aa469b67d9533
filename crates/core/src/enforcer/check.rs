//! What an enforcer is asked, and what it answers.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use crate::{Charge, LeaseId, Rule, Time};

/// One limit that an incoming call is checked against.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LimitCheck {
    /// What the call costs, and where.
    pub charge: Charge,
    /// What crossing the limit brings, beyond the refusal.
    pub sanction: Option<Sanction>,
    /// The limit counts and reports, but refuses and punishes nothing.
    pub shadow: bool,
}

impl From<Charge> for LimitCheck {
    fn from(charge: Charge) -> Self {
        Self { charge, sanction: None, shadow: false }
    }
}

/// How a key that crosses a limit is punished.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sanction {
    /// A pause that counts down, whatever the caller does.
    Block(Duration),
    /// A pause that starts afresh, one step longer, with each attempt, until a call passes.
    Ladder(Arc<[Duration]>),
}

/// An enforcer's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Ruling {
    /// Whether the call passes.
    pub decision: Decision,
    /// Where each check stands after it, in their order.
    pub standings: SmallVec<[Standing; 4]>,
}

/// Whether a call passes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// It fits, and has been charged.
    Pass(Receipt),
    /// It does not fit yet. It will at the latest of its checks' [`Standing::fits_at`], shadows
    /// apart.
    Later,
    /// It costs more than the check at this index ever allows.
    Never(usize),
    /// There is no room to count another key.
    Full,
}

/// One counter at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// What it allows.
    pub rule: Rule,
    /// Whether the call did not fit this limit. A shadow limit reports that too, but refuses
    /// nothing.
    pub objected: bool,
    /// When the same charge would next fit. That may have passed.
    pub fits_at: Time,
    /// How many units count against it.
    pub used: u32,
    /// How many units could be spent now.
    pub remaining: u32,
    /// When that number next rises, or now if it cannot.
    pub gains_at: Time,
    /// The end of the pause that it is serving.
    pub paused_until: Option<Time>,
}

impl Standing {
    /// The standing of a counter with nothing on it.
    pub fn unspent(rule: Rule, now: Time) -> Self {
        let remaining = rule.capacity();
        Self {
            rule,
            objected: false,
            fits_at: now,
            used: 0,
            remaining,
            gains_at: now,
            paused_until: None,
        }
    }
}

/// What a call was charged, for [`Enforcer::refund`](crate::Enforcer::refund).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub(super) lease: LeaseId,
    pub(super) items: Vec<Payment>,
}

impl Receipt {
    /// A receipt from an enforcer that is kept elsewhere.
    pub fn new(lease: LeaseId, payments: Vec<Payment>) -> Self {
        Self { lease, items: payments }
    }

    /// The name of the call.
    pub fn lease(&self) -> LeaseId {
        self.lease
    }

    /// What it paid.
    pub fn payments(&self) -> &[Payment] {
        &self.items
    }
}

/// What a call paid on one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payment {
    /// The index of its check.
    pub place: usize,
    /// How much, and where.
    pub charge: Charge,
    /// From when to when it counts, on the enforcer's clock.
    pub span: (Time, Time),
}
