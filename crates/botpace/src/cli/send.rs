//! The flags of `send`. `jobs` and `audience` share some of them.

use std::path::PathBuf;

use botpace_outbox::DateOrder;
use clap::{ArgGroup, Args, ValueEnum};

use crate::config::{DaemonFlags, InstanceFlags, ServeFlags};
use crate::net::listener::Address;

/// What leads a command to a gateway, or lets it stand in for one.
#[derive(Args)]
#[command(next_help_heading = "The gateway")]
pub(crate) struct GatewayFlags {
    /// The running botpace's admin address [default: the one recorded in the data directory]
    #[arg(long, global = true, env = "BOTPACE_ADMIN_LISTEN", value_name = "ADDR")]
    pub(crate) admin_listen: Option<Address>,
    /// If no gateway is running: send a platform's calls to this URL instead
    #[arg(
        long,
        global = true,
        env = "BOTPACE_UPSTREAM",
        value_name = "PLATFORM[.ORIGIN]=URL",
        value_delimiter = ','
    )]
    pub(crate) upstream: Vec<String>,
    /// If no gateway is running: reach upstreams through this proxy
    #[arg(long, global = true, env = "BOTPACE_PROXY", value_name = "URL", hide_env_values = true)]
    proxy: Option<String>,
    /// If no gateway is running: a PEM file of more certificate authorities to trust
    #[arg(long, global = true, env = "BOTPACE_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// If no gateway is running: a file that holds the outbox's secret key
    #[arg(long, global = true, env = "BOTPACE_SECRET_KEY_FILE", value_name = "FILE")]
    secret_key_file: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) instance: InstanceFlags,
}

#[derive(Args)]
#[command(group(ArgGroup::new("recipients").required(true).args(["to", "chat", "audience"])))]
#[command(after_help = "The bot's token is read from BOTPACE_TOKEN, unless --bot names one.")]
pub(crate) struct SendFlags {
    /// The list: CSV, TSV, xlsx, JSON or bare ids. `-` is standard input
    #[arg(long, value_name = "FILE")]
    pub(crate) to: Option<PathBuf>,
    /// Send to these chats, in place of a list
    #[arg(long, value_name = "ID", allow_negative_numbers = true, value_delimiter = ',')]
    pub(crate) chat: Vec<String>,
    /// Send to the bot's audience: the private chats that the gateway has seen by the job's start
    #[arg(long)]
    pub(crate) audience: bool,
    /// Send only to the rows that meet this condition, such as 'language == "uk"'
    #[arg(long = "where", value_name = "EXPRESSION")]
    pub(crate) condition: Option<String>,
    #[command(flatten)]
    pub(crate) message: MessageFlags,
    /// The platform [default: the bot's, or else telegram]
    #[arg(long, env = "BOTPACE_PLATFORM", value_name = "NAME")]
    pub(crate) platform: Option<String>,
    /// Send as this bot of the config, which has a `token_env` or a `token_file`
    #[arg(long, env = "BOTPACE_BOT", value_name = "NAME")]
    pub(crate) bot: Option<String>,
    /// Check everything, show the first messages and the estimate, and send nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Send only the first row's message, now, to this chat
    #[arg(long, value_name = "ID", allow_negative_numbers = true, conflicts_with = "dry_run")]
    pub(crate) test: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Return once the job is stored
    #[arg(long)]
    pub(crate) detach: bool,
    /// What to call the job [default: its first line]
    #[arg(long)]
    pub(crate) name: Option<String>,
    /// Send it even if an identical job is unfinished, or ended in the last 12 hours
    #[arg(long)]
    pub(crate) again: bool,
    /// An idempotency key: running the command again with it makes no second job
    #[arg(long, conflicts_with = "again")]
    pub(crate) key: Option<String>,

    #[command(flatten, next_help_heading = "The list")]
    pub(crate) list: ListFlags,
    /// Each row is a post of its own, so a chat may come many times
    #[arg(long, help_heading = "The list")]
    pub(crate) posts: bool,

    #[command(flatten)]
    pub(crate) media: MediaFlags,
    /// Send each photo or video as a message of its own, and not in albums
    #[arg(long, help_heading = "Media")]
    pub(crate) no_albums: bool,

    #[command(flatten)]
    pub(crate) time: TimeFlags,

    /// Send again when the outcome is unknown, accepting a possible duplicate
    #[arg(long, help_heading = "Delivery")]
    pub(crate) at_least_once: bool,
    /// Join short posts that wait for the same chat into one message
    #[arg(long, help_heading = "Delivery")]
    pub(crate) digests: bool,
    /// Split a text that is too long, and send rejected markup as plain text
    #[arg(long, help_heading = "Delivery")]
    pub(crate) fit: bool,
    /// Pay for up to 1,000 messages a second, and spend at most this many Stars
    #[arg(long, value_name = "CAP", help_heading = "Delivery")]
    pub(crate) paid_stars: Option<f64>,
    /// The job's priority among the bot's calls
    #[arg(long, value_enum, default_value_t, help_heading = "Delivery")]
    pub(crate) lane: LaneFlag,

    #[command(flatten)]
    pub(crate) gateway: GatewayFlags,
}

#[derive(Args)]
pub(crate) struct MessageFlags {
    /// The message. {{ name }} stands for a column of the list
    #[arg(long, value_name = "TEMPLATE", allow_hyphen_values = true)]
    pub(crate) text: Option<String>,
    /// Read the message from this UTF-8 file
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    pub(crate) text_file: Option<PathBuf>,
    /// The message's markup, such as HTML or MarkdownV2, or none. The list's values are escaped for it
    #[arg(long, value_name = "MODE")]
    pub(crate) parse_mode: Option<String>,
    /// Another field for each call, as JSON or text, such as disable_notification=true. It may use columns
    #[arg(long, value_name = "NAME=VALUE")]
    pub(crate) field: Vec<String>,
    /// A button that opens a link, such as `Order=https://shop.example/?ref={{ chat_id }}`
    #[arg(long, value_name = "LABEL=URL")]
    pub(crate) button: Vec<String>,
}

#[derive(Args)]
pub(crate) struct ListFlags {
    /// The column of ids, by name or number [default: chat_id, user_id, id and the like]
    #[arg(long, value_name = "COLUMN")]
    pub(crate) id_column: Option<String>,
    /// The list's encoding, such as windows-1251 [default: UTF-8, or what its BOM says]
    #[arg(long, env = "BOTPACE_ENCODING", value_name = "NAME")]
    pub(crate) encoding: Option<String>,
}

#[derive(Args)]
pub(crate) struct MediaFlags {
    /// Files. Each goes as a photo, a video or a document, by its extension
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Media")]
    pub(crate) media: Vec<String>,
    /// Photos: files, URLs, file ids, or a column such as '{{ photo }}'
    #[arg(long, value_name = "SOURCE", num_args = 1.., help_heading = "Media")]
    pub(crate) photo: Vec<String>,
    /// Videos, given in the same ways as photos
    #[arg(long, value_name = "SOURCE", num_args = 1.., help_heading = "Media")]
    pub(crate) video: Vec<String>,
    /// Documents, given in the same ways as photos
    #[arg(long, value_name = "SOURCE", num_args = 1.., help_heading = "Media")]
    pub(crate) document: Vec<String>,
    /// A copy of an existing post, by its link or as CHAT:ID. A text replaces its caption
    #[arg(long, value_name = "POST", allow_hyphen_values = true, help_heading = "Media")]
    pub(crate) copy: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Time")]
pub(crate) struct WhenFlags {
    /// When to start, such as 09:00 or "2027-01-15 09:00". A column such as '{{ when }}' gives each row its own time
    #[arg(long, value_name = "TIME")]
    pub(crate) at: Option<String>,
    /// Send it again and again, by a cron pattern such as "0 9 * * 1-5"
    #[arg(long, value_name = "PATTERN")]
    pub(crate) cron: Option<String>,
    /// Send only within these hours of each day, such as 09:00-21:00
    #[arg(long, value_name = "FROM-TO")]
    pub(crate) hours: Option<String>,
    /// Whether the day or the month comes first in a date such as 03/04/2027
    #[arg(long, value_enum, ignore_case = true, value_name = "ORDER")]
    pub(crate) date_order: Option<DateOrderFlag>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum DateOrderFlag {
    Dmy,
    Mdy,
}

impl From<DateOrderFlag> for DateOrder {
    fn from(flag: DateOrderFlag) -> Self {
        match flag {
            DateOrderFlag::Dmy => Self::Dmy,
            DateOrderFlag::Mdy => Self::Mdy,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Time")]
pub(crate) struct TimeFlags {
    #[command(flatten)]
    pub(crate) when: WhenFlags,
    /// The time zone of --at, --cron and --hours, such as Europe/Berlin, or a column such as '{{ zone }}' [default: this machine's]
    #[arg(long, env = "BOTPACE_ZONE", value_name = "NAME")]
    pub(crate) zone: Option<String>,
    /// Start each run at a random time within this window [default: 5m on ReasonSpace, else none]
    #[arg(long, value_name = "TIME")]
    pub(crate) random_offset: Option<String>,
    /// Give up if the job cannot start within this long of its set time [default: 1h]
    #[arg(long, value_name = "TIME")]
    pub(crate) lateness: Option<String>,
    /// Give up on a recipient this long after it was due [default: 7d]
    #[arg(long, value_name = "TIME")]
    pub(crate) lifetime: Option<String>,
    /// Spread the rows evenly over this long
    #[arg(long, value_name = "TIME")]
    pub(crate) spread: Option<String>,
    /// Keep each chat's posts this far apart, 2m if no time is given. It implies --posts
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "2m")]
    pub(crate) step: Option<String>,
    /// Allow a chat's posts less than a minute apart
    #[arg(long)]
    pub(crate) allow_short_step: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum LaneFlag {
    #[default]
    Bulk,
    Normal,
    Reply,
}

impl GatewayFlags {
    /// As a gateway that stands in for this one would be started.
    pub(crate) fn to_serve(&self) -> ServeFlags {
        let Self { upstream, proxy, ca_file, secret_key_file, instance, .. } = self;
        let (ca_file, instance, free) =
            (ca_file.clone(), instance.clone(), Some(Address::loopback(0)));
        ServeFlags {
            upstream: upstream.clone(),
            proxy: proxy.clone(),
            secret_key_file: secret_key_file.clone(),
            postgres: std::env::var("BOTPACE_POSTGRES").ok(),
            daemon: DaemonFlags {
                // A job that runs by itself must not take a budget of its own beside the gateways'.
                redis: std::env::var("BOTPACE_REDIS").ok(),
                listen: free,
                admin_listen: free,
                ca_file,
                log_format: None,
                instance,
            },
            ..ServeFlags::default()
        }
    }
}
