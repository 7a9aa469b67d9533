//! `Pace` in front of a scripted platform, which is Telegram unless the file says otherwise.

mod duplicates;
mod failures;
mod holding;
mod journal;
mod lanes;
mod learning;
mod pachca;
mod pacing;
mod reasonspace;
mod refusals;
mod rig;
mod streaming;
