//! The log, on stderr.

mod repeats;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use self::repeats::Repeats;
pub(crate) use self::repeats::flush;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Logs to stderr, at the level that `BOTPACE_LOG` or `RUST_LOG` asks for.
pub(crate) fn start(format: LogFormat, usual_level: LevelFilter) -> Result<()> {
    let variable =
        if std::env::var_os("BOTPACE_LOG").is_some() { "BOTPACE_LOG" } else { "RUST_LOG" };
    let filter = EnvFilter::builder().with_default_directive(usual_level.into());
    let filter = filter.with_env_var(variable).from_env().context(variable)?;
    // Whoever asks for debug lines wants every line.
    let is_verbose = filter.max_level_hint().is_none_or(|level| level > LevelFilter::INFO);
    let repeats = (!is_verbose).then(Repeats::start).transpose()?;
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_target(false);
    // A log that nobody reads any more is no reason to panic.
    let log = log.log_internal_errors(false);
    match format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).finish().with(repeats).init(),
        LogFormat::Json => log.json().flatten_event(true).finish().with(repeats).init(),
    }
    Ok(())
}
