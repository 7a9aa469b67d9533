//! `Pace` in front of a scripted platform, which is Telegram unless the file says otherwise.

mod failures;
mod holding;
mod journal;
mod pachca;
mod pacing;
mod reasonspace;
mod refusals;
mod rig;
