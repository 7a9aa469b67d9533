//! The commands and their flags.

mod audience;
mod guard;
mod jobs;
mod send;
mod which_daemon;

use std::path::PathBuf;

use botpace_profile::Span;
use clap::{Args, Parser, Subcommand};

pub(crate) use self::audience::{AudienceCommand, AudienceFlags, Chat, Where};
pub(crate) use self::guard::{GrantsCommand, GrantsFlags, ReplayFlags, WhichLimits};
pub(crate) use self::jobs::{CorrectFlags, JobsCommand, JobsFlags, MoveFlags, Which, WhichPost};
pub(crate) use self::send::{
    GatewayFlags, LaneFlag, MediaFlags, MessageFlags, SendFlags, WhenFlags,
};
pub(crate) use self::which_daemon::{Found, WhichDaemon};
use crate::admin::Selection;
use crate::admin::insight::OUTCOMES;
use crate::config::{Config, FileKind, GuardFlags, InstanceFlags, LimitFlags, ServeFlags, Speed};
use crate::net::listener::Address;

/// Keeps chat bots within their platform's limits.
#[derive(Parser)]
#[command(version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the gateway. Bots use its address as their base URL
    Serve(ServeFlags),
    /// Send a broadcast or a set of posts, now or on a schedule
    Send(Box<SendFlags>),
    /// List, follow and change broadcasts, schedules and queued calls
    Jobs(JobsFlags),
    /// Count, import or export a bot's chats, or opt one out
    Audience(AudienceFlags),
    /// Show how a running gateway or guard is doing, or what one chat may be sent
    Status(StatusFlags),
    /// Search the slow, refused and failed calls of the last days, or show their traffic
    History(HistoryFlags),
    /// See it all at work, with no token: a sandbox, a gateway, sample traffic and the dashboard
    Demo(DemoFlags),
    /// Enforce limits on your own API, in front of it or beside its proxy
    Guard(GuardFlags),
    /// Give one of a guard's callers other limits for a time, or see and reset its counters
    Grants(GrantsFlags),
    /// Try limits on an access log, and show who would have been refused
    Replay(ReplayFlags),
    /// Imitate a platform, limits included, to test a bot without a token
    Sandbox(SandboxFlags),
    /// Check a config or a profile, and show what a gateway or a guard would run with
    Check(CheckFlags),
    /// Test the platform, the proxy, the tokens and the stores, and say what to change
    Doctor(DoctorFlags),
    /// Make a running gateway or guard read its config again
    Reload(WhichDaemon),
    /// List or print the built-in profiles, see which limits a call would spend, or print a table of limits
    #[command(subcommand)]
    Profile(ProfileCommand),
    /// List or lift freezes, which are the pauses that platforms have asked for, or a guard's penalties
    Freezes(FreezesFlags),
    /// Copy the data directory's jobs, freezes, grants and counters to a new directory, even while botpace runs
    Backup(BackupFlags),
    /// Fill an empty data directory from a backup. Its jobs and queues start paused
    Restore(BackupFlags),
    /// Print a script that completes botpace's commands and flags in a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(crate) struct SandboxFlags {
    /// A built-in profile, or a file that extends one [default: telegram]
    #[arg(long, env = "BOTPACE_PROFILE", value_name = "NAME|FILE")]
    pub(crate) profile: Option<String>,
    /// Where bots connect. Port 0 picks a free port [default: 127.0.0.1:8490]
    #[arg(long, env = "BOTPACE_LISTEN", value_name = "ADDR")]
    pub(crate) listen: Option<Address>,
    /// The delay of each request and of each response, such as 20ms
    #[arg(long, env = "BOTPACE_LATENCY", value_name = "TIME")]
    pub(crate) latency: Option<Span>,
    /// The mean of a further, exponentially distributed delay each way
    #[arg(long, env = "BOTPACE_JITTER", value_name = "TIME")]
    pub(crate) jitter: Option<Span>,
    /// How long an answer usually takes once its call has been counted, such as 300ms
    #[arg(long, env = "BOTPACE_WORK", value_name = "TIME")]
    pub(crate) work: Option<Span>,
    /// Also refuse what Telegram tolerates: a short burst in a chat, and replies past 30 a second
    #[arg(long, env = "BOTPACE_STRICT", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) strict: bool,
    /// Refuse every token but these [default: take any]
    #[arg(long, env = "BOTPACE_SANDBOX_TOKENS", value_name = "TOKEN", value_delimiter = ',')]
    pub(crate) tokens: Vec<String>,
    /// How fast the sandbox's clock runs: 3600 is an hour a second, and 0 stops it [default: 1]
    #[arg(long, env = "BOTPACE_SPEED", value_name = "FACTOR")]
    pub(crate) speed: Option<Speed>,
    /// A TOML config file, of which the `sandbox` table is read
    #[arg(long, env = "BOTPACE_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

#[derive(Args)]
#[command(mut_arg("start_paused", |flag| flag.hide(true)))]
pub(crate) struct CheckFlags {
    /// With --profile or --limit, it checks a guard.
    #[command(flatten)]
    pub(crate) limits: LimitFlags,
    /// Check a guard that runs with --decide-only
    #[arg(long, env = "BOTPACE_DECIDE_ONLY", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) decide_only: bool,
    #[command(flatten)]
    pub(crate) serve: ServeFlags,
}

#[derive(Args)]
#[command(after_help = "It tests the token in BOTPACE_TOKEN, and those of the config's bots. A \
    gateway or a guard that is running makes the tests itself, with its own settings.")]
pub(crate) struct DoctorFlags {
    /// Test only this platform [default: those that the config and the flags name, or telegram]
    #[arg(long, env = "BOTPACE_PLATFORM", value_name = "NAME")]
    pub(crate) platform: Option<String>,
    /// Test only this bot of the config
    #[arg(long, value_name = "NAME")]
    pub(crate) bot: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) settings: CheckFlags,
}

impl CheckFlags {
    /// Whether the flags or the config describe a guard, and not a gateway.
    pub(crate) fn is_of_guard(&self) -> anyhow::Result<bool> {
        let LimitFlags { profile, limit } = &self.limits;
        let config = self.serve.daemon.instance.config.as_deref();
        let is_flagged = profile.is_some() || !limit.is_empty() || self.decide_only;
        Ok(is_flagged || Config::read(config)?.file.guard.is_some())
    }

    pub(crate) fn into_guard_flags(self) -> GuardFlags {
        let Self { limits, decide_only, serve: ServeFlags { upstream, daemon, .. } } = self;
        GuardFlags { limits, upstream, decide_only, daemon, ..GuardFlags::default() }
    }
}

#[derive(Subcommand)]
pub(crate) enum ProfileCommand {
    /// Name each built-in profile
    List,
    /// Print a built-in profile as TOML
    Show {
        /// Its name, such as telegram
        name: String,
    },
    /// Show the route, keys, costs and refusal of a sample call, and send nothing
    Explain(ExplainFlags),
    /// Print the limits as a Markdown table, for an API's own docs
    Table(WhichLimits),
    /// Print the JSON Schema of a profile or a config, for an editor
    Schema {
        #[arg(default_value = "profile")]
        of: FileKind,
    },
}

#[derive(Args)]
pub(crate) struct ExplainFlags {
    /// The platform's own URL or path, such as '/bot1:a/sendMessage?chat_id=7'
    pub(crate) url: String,
    /// A built-in profile, or your own file
    #[arg(long, env = "BOTPACE_PROFILE", value_name = "NAME|FILE", default_value = botpace_platforms::DEFAULT.name())]
    pub(crate) profile: String,
    /// Its method [default: GET, or POST with --data]
    #[arg(short = 'X', long = "request")]
    pub(crate) method: Option<String>,
    /// A header, as 'Name: value'
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    pub(crate) headers: Vec<String>,
    /// Its body: JSON or a form
    #[arg(short, long, value_name = "BODY")]
    pub(crate) data: Option<String>,
}

#[derive(Args)]
pub(crate) struct FreezesFlags {
    #[command(subcommand)]
    pub(crate) command: FreezesCommand,
    #[command(flatten)]
    pub(crate) daemon: WhichDaemon,
}

#[derive(Args)]
pub(crate) struct StatusFlags {
    /// Say what this chat may be sent now, and when next
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    pub(crate) chat: Option<String>,
    /// With --chat: the bot, by its id, name or fingerprint [default: BOTPACE_TOKEN's, or the only one]
    #[arg(long, requires = "chat")]
    pub(crate) bot: Option<String>,
    /// With --chat: the platform
    #[arg(long, requires = "chat", value_name = "NAME")]
    pub(crate) platform: Option<String>,
    #[command(flatten)]
    pub(crate) daemon: WhichDaemon,
}

#[derive(Args)]
pub(crate) struct HistoryFlags {
    /// Only the calls of the bot or the caller with this id, name or fingerprint
    #[arg(long)]
    pub(crate) bot: Option<String>,
    /// Only the calls to this chat or, on a guard, from this address
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    pub(crate) chat: Option<String>,
    /// Only the calls with these outcomes
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = OUTCOMES)]
    pub(crate) outcome: Vec<String>,
    /// Only the calls that this limit delayed or refused. For a platform's pause, give `freeze`
    #[arg(long, value_name = "LIMIT")]
    pub(crate) held_by: Option<String>,
    /// From this time, such as 09:00 or "2027-01-15 09:00", or from this long ago, such as 2h
    #[arg(long, value_name = "TIME")]
    pub(crate) since: Option<String>,
    /// Up to this time, written as for --since
    #[arg(long, value_name = "TIME")]
    pub(crate) until: Option<String>,
    /// The most to list, up to 10,000
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub(crate) limit: u32,
    /// Count all calls over time instead, by default for the last hour
    #[arg(long, conflicts_with_all = ["chat", "outcome", "held_by", "limit"])]
    pub(crate) traffic: bool,
    #[command(flatten)]
    pub(crate) daemon: WhichDaemon,
}

#[derive(Args)]
pub(crate) struct BackupFlags {
    /// The backup's directory
    pub(crate) path: PathBuf,
    /// Work on the guard that enforces this profile, and not on the gateway
    #[arg(long, env = "BOTPACE_PROFILE", value_name = "NAME|FILE")]
    pub(crate) profile: Option<String>,
    #[command(flatten)]
    pub(crate) instance: InstanceFlags,
}

#[derive(Args)]
pub(crate) struct DemoFlags {
    /// Where the dashboard listens [default: a free port on 127.0.0.1]
    #[arg(long, env = "BOTPACE_ADMIN_LISTEN", value_name = "ADDR")]
    pub(crate) admin_listen: Option<Address>,
    /// The dashboard's password. It is required unless that listens on loopback
    #[arg(long, env = "BOTPACE_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub(crate) admin_token: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum FreezesCommand {
    /// Show what is frozen, and for how long
    List,
    /// End freezes early. A platform that still counts one may answer with a longer one
    Lift(Selection),
}
