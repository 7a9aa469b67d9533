//! From stored items to the platform.
//!
//! Each unfinished job has a [`runner`]. In one transaction, a [`round`], it [`claim`]s items, notes
//! which are about to leave, and writes how others have ended. Each claimed item gets a [`task`]:
//! its call is written by [`compose`], waits for its turn among the bot's other calls, and comes
//! back with a [`verdict`]. A [`throttle`] decides how many are out at a time, and the jobs of one
//! bot share an [`allowance`].

mod allowance;
mod audience;
mod claim;
mod compose;
mod event;
mod remaining;
mod round;
mod runner;
mod runners;
mod settle;
mod task;
mod throttle;
mod verdict;

pub(crate) use self::allowance::Allowances;
pub(crate) use self::runners::Runners;
