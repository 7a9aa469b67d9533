//! The real binary, on real sockets. Every upstream is a server that the test starts on loopback.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic as a test does")]

mod admin;
mod alerts;
mod clients;
mod config;
mod discord_and_slack;
mod doctor;
mod fitting;
mod guard;
mod history;
mod hostile;
mod install;
mod layout;
mod lifecycle;
mod live;
mod monitoring;
mod outbox;
mod profiles;
mod protocol;
mod reach;
mod redis;
mod releases;
mod reload;
mod sandbox;
mod socket_activation;
mod support;
mod transparency;
mod uploads;
mod urls;
