//! `Pace` in front of a scripted platform, which is Telegram unless the file says otherwise.

mod direct;
mod discord;
mod duplicates;
mod failures;
mod fitting;
mod fitting_streams;
mod holding;
mod journal;
mod lanes;
mod learning;
mod library;
mod pachca;
mod pacing;
mod reasonspace;
mod refusals;
mod rig;
mod slack;
mod slow_answers;
mod streaming;
mod streaming_elsewhere;
