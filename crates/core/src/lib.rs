//! The engine of botpace: it decides when a call may leave.
//!
//! Nothing here reads a clock, does I/O or knows a platform. Events go in with the current
//! [`Time`], and actions come out, so a test can replay a day of traffic from a seed.
//!
//! - The [`Ledger`] counts what each limit has spent.
//! - The [`Scheduler`] orders the waiting calls, asks the ledger for each, honours the pauses that
//!   a platform announces and decides what is repeated.
//!
//! ```
//! use std::time::Duration;
//! use botpace_core::{Charge, Key, Ledger, LimitId, Rule, Time, Verdict};
//!
//! let chat = Key::of_bot(["a token"]).child(["chat", "42"]);
//! let once_a_second = Rule::window(1, Duration::from_secs(1));
//! let charges = [Charge::new(LimitId::named("chat"), chat, once_a_second, 1)];
//!
//! let mut ledger = Ledger::new(1_000);
//! assert_eq!(ledger.admit(&charges, Time::EPOCH), Verdict::Now);
//!
//! let Verdict::Later(wait) = ledger.admit(&charges, Time::EPOCH) else { unreachable!() };
//! assert_eq!(wait.until, Time::EPOCH + Duration::from_secs(1));
//! ```

mod key;
mod ledger;
mod record;
mod rule;
mod scheduler;
mod table;
mod time;
mod timers;

pub use key::{ClassId, Counter, Key, LimitId, Scope};
pub use ledger::{Answer, Arrival, LeaseId, Ledger, NotUntil, Request, Verdict};
pub use record::{Alias, Freeze, Label, Record, Spend};
pub use rule::{Charge, Charges, Rule};
pub use scheduler::{
    Action, Call, CallId, Cap, Caps, Cause, Caution, Lane, Next, Outcome, Pause, Refusal,
    RetryPolicy, Scheduler,
};
pub use time::Time;
