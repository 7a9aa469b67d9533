//! The `botpace` command.

mod admin;
mod cli;
mod commands;
mod config;
mod daemon;
mod data_dir;
mod gateway;
mod guard;
mod listener;
mod logging;
mod sandbox;
mod session;
mod signals;
mod terminal;
mod timed_body;
mod upstream;
mod watch;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};

/// The system's allocator took a sixth of each call's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(flags) => commands::serve::run(&flags).await,
        Command::Guard(flags) => commands::guard::run(&flags).await,
        Command::Sandbox(flags) => commands::sandbox::run(flags).await,
        Command::Send(flags) => commands::send::run(&flags).await,
        Command::Jobs(flags) => commands::jobs::run(flags).await,
        Command::Status(flags) => commands::status::run(flags).await,
        Command::Demo(flags) => commands::demo::run(flags).await,
        Command::Check(flags) => commands::check::run(flags),
        Command::Profile(command) => commands::profile::run(&command),
        Command::Freezes(flags) => commands::freezes::run(flags).await,
        Command::Completions { shell } => commands::completions::run(shell),
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// As in `botpace profile show telegram | head`.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
