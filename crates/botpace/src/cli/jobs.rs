//! The flags of `jobs`.

use std::num::ParseIntError;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{ArgGroup, Args, Subcommand};

use super::send::{DateOrderFlag, GatewayFlags, ListFlags, MediaFlags, MessageFlags, WhenFlags};

#[derive(Args)]
pub(crate) struct JobsFlags {
    #[command(subcommand)]
    pub(crate) command: Option<JobsCommand>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) gateway: GatewayFlags,
}

#[derive(Args)]
pub(crate) struct Which {
    /// The job
    pub(crate) id: i64,
}

#[derive(Args)]
pub(crate) struct WhichPost {
    #[command(flatten)]
    pub(crate) job: Which,
    /// The post's number, as `jobs posts` shows it
    pub(crate) number: PostNumber,
}

/// It may be written as it is shown, after a `#`.
#[derive(Clone, Copy)]
pub(crate) struct PostNumber(pub(crate) i64);

impl FromStr for PostNumber {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_start_matches('#').parse().map(Self)
    }
}

#[derive(Args)]
pub(crate) struct MoveFlags {
    #[command(flatten)]
    pub(crate) post: WhichPost,
    /// The new time, or `now`. A time without a date keeps the post's day
    #[arg(long, value_name = "TIME")]
    pub(crate) at: String,
    /// The zone of that time [default: the post's]
    #[arg(long, value_name = "NAME")]
    pub(crate) zone: Option<String>,
    /// Whether the day or the month comes first [default: as in the job]
    #[arg(long, value_enum, ignore_case = true, value_name = "ORDER")]
    pub(crate) date_order: Option<DateOrderFlag>,
}

#[derive(Args)]
#[command(
    after_help = "Whatever you give no flag for stays as it is. New fields, buttons or media replace all the old \
                  ones. `--hours none` and `--copy none` remove those, \
                        and `--at now` starts the job at once."
)]
pub(crate) struct CorrectFlags {
    #[command(flatten)]
    pub(crate) job: Which,
    #[command(flatten)]
    pub(crate) message: MessageFlags,
    /// Change only a schedule's later runs, and not one that is unfinished
    #[arg(long)]
    pub(crate) from_next_run: bool,
    /// Remove the buttons
    #[arg(long, conflicts_with = "button")]
    pub(crate) no_buttons: bool,
    #[command(flatten)]
    pub(crate) media: MediaFlags,
    /// Remove the media
    #[arg(long, conflicts_with_all = ["media", "photo", "video", "document"], help_heading = "Media")]
    pub(crate) no_media: bool,
    #[command(flatten)]
    pub(crate) time: WhenFlags,
    /// The new zone [default: the job's]
    #[arg(long, value_name = "NAME", help_heading = "Time")]
    pub(crate) zone: Option<String>,
    /// A schedule's new list
    #[arg(long, value_name = "FILE", help_heading = "The list")]
    pub(crate) to: Option<PathBuf>,
    /// Send to these chats, in place of a list
    #[arg(
        long,
        value_name = "ID",
        allow_negative_numbers = true,
        value_delimiter = ',',
        conflicts_with = "to",
        help_heading = "The list"
    )]
    pub(crate) chat: Vec<String>,
    /// Pick other rows of the new list, or of the audience. `true` picks all
    #[arg(long = "where", value_name = "EXPRESSION", help_heading = "The list")]
    pub(crate) condition: Option<String>,
    #[command(flatten, next_help_heading = "The list")]
    pub(crate) list: ListFlags,
}

#[derive(Subcommand)]
pub(crate) enum JobsCommand {
    /// List jobs, newest first. This is the default
    List {
        /// Only those that have not finished
        #[arg(long)]
        unfinished: bool,
        /// The most to list
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show a job's progress, its next posts and its first failures
    Show(Which),
    /// Follow a job until it ends or pauses
    Watch(Which),
    /// Stop a job for now
    Pause(Which),
    /// Let a paused job go on
    #[command(group(ArgGroup::new("jobs").required(true)))]
    Resume {
        /// The job
        #[arg(group = "jobs")]
        id: Option<i64>,
        /// Every job that is paused only because it came from a backup. Some messages may go twice
        #[arg(long, group = "jobs")]
        restored: bool,
    },
    /// End a job for good
    Cancel(Which),
    /// Change a job's message, media or time, or a schedule's list
    Correct(Box<CorrectFlags>),
    /// List a job's posts that have not gone yet, with their numbers and times
    Posts {
        #[command(flatten)]
        job: Which,
        /// The most to list
        #[arg(long, default_value_t = 1_000)]
        limit: usize,
    },
    /// Give one post another time
    Move(MoveFlags),
    /// Cancel one post
    Drop(WhichPost),
    /// Give a job the token in BOTPACE_TOKEN
    Token {
        #[command(flatten)]
        job: Which,
        /// Take the token of this bot of the config instead
        #[arg(long, value_name = "NAME")]
        bot: Option<String>,
    },
    /// Try some recipients again
    #[command(group(ArgGroup::new("states").required(true).multiple(true)))]
    Retry {
        #[command(flatten)]
        job: Which,
        /// Retry those that the platform turned down
        #[arg(long, group = "states")]
        failed: bool,
        /// Retry those with no answer. They may get the message twice
        #[arg(long, group = "states")]
        unknown: bool,
        /// Retry those whose time ran out
        #[arg(long, group = "states")]
        expired: bool,
    },
    /// Edit the copies that a job has sent
    EditSent {
        #[command(flatten)]
        job: Which,
        #[command(flatten)]
        message: MessageFlags,
    },
    /// Delete the copies that a job has sent
    DeleteSent(Which),
    /// Print each recipient's result, as CSV or, with --json, as JSON
    Export {
        #[command(flatten)]
        job: Which,
        /// Only those in these states
        #[arg(long, value_delimiter = ',', value_parser = ["pending", "sent", "failed", "unknown", "expired", "cancelled"])]
        state: Vec<String>,
        /// Add the text of each queued call that has not been sent, and when it was accepted
        #[arg(long)]
        text: bool,
    },
}
