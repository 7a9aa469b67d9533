//! The `botpace` command.

mod admin;
mod cli;
mod commands;
mod config;
mod daemon;
mod data_dir;
mod doctor;
mod gateway;
mod guard;
mod history;
mod logging;
mod net;
mod reload;
mod replay;
mod sandbox;
mod session;
mod signals;
mod stats;
mod terminal;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Error, Result};
use clap::Parser;
use tokio::runtime::{Builder, Runtime};

use crate::cli::{Cli, Command};

/// A transaction on a disk or a database that hangs must not keep the process from ending.
const LAST_WAIT: Duration = Duration::from_secs(3);

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let ended = runtime().map_err(Error::from).and_then(|runtime| {
        let ended = runtime.block_on(run(command));
        runtime.shutdown_timeout(LAST_WAIT);
        ended
    });
    logging::flush();
    match ended {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// On one core, the single-threaded runtime takes many calls through each step together, which is
/// much quicker.
fn runtime() -> io::Result<Runtime> {
    let has_one_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    if has_one_core { Builder::new_current_thread() } else { Builder::new_multi_thread() }
        .enable_all()
        .build()
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Serve(flags) => commands::serve::run(&flags).await,
        Command::Guard(flags) => commands::guard::run(&flags).await,
        Command::Grants(flags) => commands::grants::run(flags).await,
        Command::Replay(flags) => commands::replay::run(&flags),
        Command::Sandbox(flags) => commands::sandbox::run(flags).await,
        Command::Send(flags) => commands::send::run(&flags).await,
        Command::Jobs(flags) => commands::jobs::run(flags).await,
        Command::Audience(flags) => commands::audience::run(flags).await,
        Command::Status(flags) => commands::status::run(flags).await,
        Command::History(flags) => commands::history::run(flags).await,
        Command::Demo(flags) => commands::demo::run(flags).await,
        Command::Check(flags) => commands::check::run(flags),
        Command::Doctor(flags) => commands::doctor::run(flags).await,
        Command::Reload(daemon) => commands::reload::run(&daemon).await,
        Command::Profile(command) => commands::profile::run(&command),
        Command::Freezes(flags) => commands::freezes::run(flags).await,
        Command::Backup(flags) => commands::backup::back_up(&flags),
        Command::Restore(flags) => commands::backup::restore(&flags),
        Command::Completions { shell } => commands::completions::run(shell),
    }
}

/// As in `botpace profile show telegram | head`.
fn is_closed_pipe(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
