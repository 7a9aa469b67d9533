//! The flags of the commands for an API's owner.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use super::which_daemon::WhichDaemon;
use crate::config::{LimitFlags, Network};

#[derive(Args)]
pub(crate) struct GrantsFlags {
    #[command(subcommand)]
    pub(crate) command: GrantsCommand,
    #[command(flatten)]
    pub(crate) daemon: WhichDaemon,
}

#[derive(Subcommand)]
pub(crate) enum GrantsCommand {
    /// Multiply a caller's limits for a time. It replaces a grant with the same keys and limit
    Add {
        #[command(flatten)]
        caller: CallerKeys,
        /// By how much, such as 5 or 0.5
        #[arg(long, value_name = "FACTOR")]
        times: f64,
        /// For how long, such as 24h
        #[arg(long = "for", value_name = "TIME")]
        lasts: String,
        /// Change only the limit with this name
        #[arg(long, value_name = "NAME")]
        limit: Option<String>,
        /// Why, for whoever sees the grant later
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Show the grants that are in force
    List,
    /// End a grant now
    Remove {
        /// Its id, as `grants list` shows it
        id: String,
    },
    /// Show how much of each limit a caller has used
    Usage(CallerKeys),
    /// Empty one of a caller's counters, and end any penalty on it
    Reset {
        #[command(flatten)]
        caller: CallerKeys,
        /// The name of the counter's limit
        #[arg(long, value_name = "NAME")]
        limit: String,
    },
}

#[derive(Args)]
pub(crate) struct CallerKeys {
    /// Values of the profile's keys, such as bot_id=42, token=abc or fingerprint=0123456789abcdef
    #[arg(required = true, value_name = "KEY=VALUE")]
    keys: Vec<String>,
}

impl CallerKeys {
    /// The error does not quote a word, which may be a token.
    pub(crate) fn pairs(&self) -> Result<BTreeMap<&str, &str>> {
        let mut pairs = BTreeMap::new();
        for word in &self.keys {
            let (key, value) =
                word.split_once('=').context("write each key as KEY=VALUE, such as bot_id=42")?;
            ensure!(pairs.insert(key.trim(), value).is_none(), "`{key}` is given twice");
        }
        Ok(pairs)
    }
}

/// The limits of a guard that need not be running.
#[derive(Args)]
pub(crate) struct WhichLimits {
    #[command(flatten)]
    pub(crate) limits: LimitFlags,
    /// A guard's config, for its profile, overrides and identities
    #[arg(long, env = "BOTPACE_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct ReplayFlags {
    /// Access logs in nginx's combined format, or the JSON of Caddy or Traefik. A name may end in .gz, and - is stdin
    #[arg(required = true, value_name = "LOG")]
    pub(crate) logs: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) guard: WhichLimits,
    /// Count like `guard --decide-only`, which never refunds a call
    #[arg(long)]
    pub(crate) decide_only: bool,
    /// For a line from this address or range, take the caller's address from the logged X-Forwarded-For
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    pub(crate) trusted_proxy: Vec<Network>,
    /// How many of the refused callers to list
    #[arg(long, value_name = "COUNT", default_value_t = 20, conflicts_with = "json")]
    pub(crate) top: usize,
    /// Print JSON, with every refused caller
    #[arg(long)]
    pub(crate) json: bool,
}
