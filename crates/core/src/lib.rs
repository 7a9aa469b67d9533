//! The engine of botpace: it decides when a call may leave, and whether one may come in.
//!
//! Nothing here reads a clock, does I/O or knows a platform. Events go in with the current
//! [`Time`], and actions come out, so a test can replay a day of traffic from a seed.
//!
//! - The [`Scheduler`] orders a sender's waiting calls, honours the pauses that a platform announces
//!   and decides what is repeated.
//! - The [`Ledger`] tells it when each call fits its limits.
//! - The [`Enforcer`] is the other end: it refuses and punishes calls that do not fit.
//!
//! ```
//! use std::time::Duration;
//! use botpace_core::{Charge, Decision, Enforcer, Key, Label, LimitId, Rule, Time};
//!
//! let chat = Key::of_bot(["a token"]).child(["chat", "42"]);
//! let once_a_second = Rule::window(1, Duration::from_secs(1));
//! let checks = [Charge::new(LimitId::named("chat"), chat, once_a_second, 1).into()];
//!
//! let mut enforcer = Enforcer::new(1_000, 7);
//! let mut call = || enforcer.admit(&checks, |_| Label::default(), Time::EPOCH);
//! assert!(matches!(call().decision, Decision::Pass(_)));
//!
//! let second = call();
//! assert_eq!(second.decision, Decision::Later);
//! assert_eq!(second.standings[0].fits_at, Time::EPOCH + Duration::from_secs(1));
//! ```

mod aliases;
mod deprecated;
mod enforcer;
mod key;
mod ledger;
mod meters;
mod record;
mod rule;
mod scheduler;
mod strikes;
mod table;
mod time;
mod timers;

pub use deprecated::*;
pub use enforcer::{Decision, Enforcer, LimitCheck, Payment, Receipt, Ruling, Sanction, Standing};
pub use key::{ClassId, Counter, Key, LeaseId, LimitId, Scope};
pub use ledger::{Answer, Arrival, Ledger, NotUntil, Request, Usage, Verdict};
pub use record::{Alias, Freeze, Grant, Label, Penalty, Record, Spend};
pub use rule::{BRIEF, Charge, Charges, Counts, Leeway, Rule, Terms};
pub use scheduler::{
    Action, Admission, Backlog, Call, CallId, Cap, Cause, Caution, Edit, Finding, Gauge,
    GaugeReading, Lane, Lesson, Next, Outcome, Pause, Prospect, Refusal, RetryPolicy, Scheduler,
    SchedulerCaps, SharedLesson, Superseded, Topic, WaitStats,
};
pub use strikes::{Strikes, Tolerance};
pub use time::Time;
