//! The flags that stand for keys of the config file. A flag wins over its variable, and both over
//! the file.

use std::path::PathBuf;

use clap::Args;

use super::guard_table::Network;
use super::rate::Rate;
use crate::logging::LogFormat;
use crate::net::listener::Address;

/// What leads a command to one gateway or guard.
#[derive(Args, Clone, Default)]
pub(crate) struct InstanceFlags {
    /// A TOML config file
    #[arg(long, global = true, env = "BOTPACE_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Where jobs, counters and the history are kept [default: under ~/.local/state/botpace]
    #[arg(long, global = true, env = "BOTPACE_DATA_DIR", value_name = "DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// The password of the admin API and the dashboard. It is required unless they listen on loopback
    #[arg(
        long,
        global = true,
        env = "BOTPACE_ADMIN_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    pub(crate) admin_token: Option<String>,
}

/// What a gateway and a guard both take.
#[derive(Args, Default)]
pub(crate) struct DaemonFlags {
    /// Where callers connect. Port 0 picks a free port [default: 127.0.0.1:8480; for a guard, 8470]
    #[arg(long, env = "BOTPACE_LISTEN", value_name = "ADDR")]
    pub(crate) listen: Option<Address>,
    /// Where the admin API listens [default: 127.0.0.1:8481; for a guard, 8471]
    #[arg(long, env = "BOTPACE_ADMIN_LISTEN", value_name = "ADDR")]
    pub(crate) admin_listen: Option<Address>,
    /// A PEM file of certificate authorities to trust besides the system's
    #[arg(long, env = "BOTPACE_CA_FILE", value_name = "FILE")]
    pub(crate) ca_file: Option<PathBuf>,
    /// Share budgets with other nodes through this redis://, redis+sentinel:// or redis+cluster:// URL
    #[arg(long, env = "BOTPACE_REDIS", value_name = "URL", hide_env_values = true)]
    pub(crate) redis: Option<String>,
    /// How the log on stderr is written. BOTPACE_LOG sets its level [default: text]
    #[arg(long, env = "BOTPACE_LOG_FORMAT", value_name = "FORMAT")]
    pub(crate) log_format: Option<LogFormat>,
    #[command(flatten)]
    pub(crate) instance: InstanceFlags,
}

#[derive(Args, Default)]
pub(crate) struct ServeFlags {
    /// Send a platform's calls to this URL instead, such as telegram=http://127.0.0.1:8081
    #[arg(
        long,
        env = "BOTPACE_UPSTREAM",
        value_name = "PLATFORM[.ORIGIN]=URL",
        value_delimiter = ','
    )]
    pub(crate) upstream: Vec<String>,
    /// Reach upstreams through this http:// or socks5:// proxy [default: HTTPS_PROXY and the like]
    #[arg(long, env = "BOTPACE_PROXY", value_name = "URL", hide_env_values = true)]
    pub(crate) proxy: Option<String>,
    /// A file that holds the key for the outbox's tokens, in place of BOTPACE_SECRET_KEY [default: one made in the data directory]
    #[arg(long, env = "BOTPACE_SECRET_KEY_FILE", value_name = "FILE")]
    pub(crate) secret_key_file: Option<PathBuf>,
    /// Keep the outbox in this PostgreSQL database, which other nodes may share. It needs a secret key
    #[arg(long, env = "BOTPACE_POSTGRES", value_name = "URL", hide_env_values = true)]
    pub(crate) postgres: Option<String>,
    /// Serve only the bots that the config names
    #[arg(long, env = "BOTPACE_ONLY_NAMED_BOTS", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) only_named_bots: bool,
    /// Remember each Telegram bot's chats, for `send --audience`. This stores personal data
    #[arg(long, env = "BOTPACE_AUDIENCE", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) audience: bool,
    /// Send `100 Continue` to known libraries while a call waits, so that they do not time out [default: true]
    #[arg(long, env = "BOTPACE_INTERIM_RESPONSES", value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) interim_responses: Option<bool>,
    /// Pause every unfinished job and queue first. Use it once, after restoring PostgreSQL from a backup
    #[arg(long)]
    pub(crate) start_paused: bool,
    #[command(flatten)]
    pub(crate) daemon: DaemonFlags,
}

/// Which limits a guard has.
#[derive(Args, Clone, Default)]
pub(crate) struct LimitFlags {
    /// The limits: a built-in profile, or your own file
    #[arg(long, env = "BOTPACE_PROFILE", value_name = "NAME|FILE")]
    pub(crate) profile: Option<String>,
    /// A limit such as 100/1m, in place of a profile. It counts for each token, or for each address if a call has no token. It can be repeated
    #[arg(long, env = "BOTPACE_LIMIT", value_name = "COUNT/TIME", value_delimiter = ',')]
    pub(crate) limit: Vec<Rate>,
}

#[derive(Args, Default)]
pub(crate) struct GuardFlags {
    #[command(flatten)]
    pub(crate) limits: LimitFlags,
    /// Your API, such as http://127.0.0.1:3000. With several, calls go to each in turn
    #[arg(long, env = "BOTPACE_UPSTREAM", value_name = "URL", value_delimiter = ',')]
    pub(crate) upstream: Vec<String>,
    /// Carry no calls, and only tell nginx, Caddy or Traefik whether each may pass
    #[arg(long, env = "BOTPACE_DECIDE_ONLY", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) decide_only: bool,
    /// Believe the X-Forwarded headers of this address or range [default: none; with --decide-only, loopback]
    #[arg(long, env = "BOTPACE_TRUSTED_PROXIES", value_name = "ADDR", value_delimiter = ',')]
    pub(crate) trusted_proxy: Vec<Network>,
    #[command(flatten)]
    pub(crate) daemon: DaemonFlags,
}
