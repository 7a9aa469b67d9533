//! One module for each command.

pub(crate) mod audience;
pub(crate) mod backup;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod freezes;
pub(crate) mod grants;
pub(crate) mod guard;
pub(crate) mod history;
pub(crate) mod jobs;
mod order;
pub(crate) mod profile;
pub(crate) mod reload;
pub(crate) mod replay;
pub(crate) mod sandbox;
pub(crate) mod send;
pub(crate) mod serve;
pub(crate) mod status;
mod survey;
mod upload;
