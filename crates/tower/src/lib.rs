//! A platform's limits inside a Rust program, at either end of a call. It is the code that the
//! `botpace` command runs.
//!
//! | To | Use | Feature |
//! |---|---|---|
//! | Guard an axum or hyper server | [`GuardLayer`] | |
//! | Pace a tower client | [`PaceLayer`] | `hyper`, for hyper-util's client |
//! | Pace a reqwest client | `PaceMiddleware` | `reqwest` |
//! | Pace anything else | [`plain::Limiter`] | |
//!
//! Each takes a [`Profile`], which is a built-in one from `botpace-platforms` or your own TOML, and
//! a store of counters: a [`Pacer`] for a sender and a [`GuardState`] for a guard. Those count in
//! memory. With the `redis` feature, `Pacer::share` and `GuardState::share` make them count in
//! Redis.

mod body;
mod caps;
mod clock;
mod deprecated;
mod detachable;
mod guard;
mod in_flight;
mod journal;
mod pace;
mod pacer;
#[cfg(feature = "redis")]
mod redis;
mod resources;
mod watch;

pub use body::{Relay, Replay};
pub use botpace_core::{Lane, Outcome};
pub use botpace_profile::{Caller, Identity, Profile};
pub use caps::Caps;
pub use clock::Clock;
pub use deprecated::*;
pub use guard::{
    Cors, GrantError, Guard, GuardLayer, GuardState, NeverSent, Passed, Refused, SafeToResend,
    Tally,
};
pub use journal::{Journal, Saved};
#[cfg(feature = "reqwest")]
pub use pace::PaceMiddleware;
pub use pace::{
    Delivered, KeptWaiting, Obstruction, Options, Origin, Pace, PaceLayer, Permit, PreparedCall,
    Sender, SuspendedPermit, Transport, Undelivered, WriteCheck, plain, refused,
};
pub use pacer::{Outlook, Pacer};
pub use tower::BoxError;
pub use watch::{CallEvent, Fate, Watcher};

#[cfg(feature = "redis")]
pub use self::redis::{
    Asker, BadRedisUrl, Redis, RedisEnforcer, RedisLedger, RedisUrl, Reply, Unreachable,
};
