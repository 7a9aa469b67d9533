//! The flags of `audience`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};

use super::send::{GatewayFlags, ListFlags};

#[derive(Args)]
pub(crate) struct AudienceFlags {
    #[command(subcommand)]
    pub(crate) command: Option<AudienceCommand>,
    /// The bot's id, or its name in the config [default: BOTPACE_TOKEN's, or the only one]
    #[arg(long, global = true, env = "BOTPACE_BOT", value_name = "NAME|ID")]
    pub(crate) bot: Option<String>,
    /// Its platform [default: the bot's, or else telegram]
    #[arg(long, global = true, env = "BOTPACE_PLATFORM", value_name = "NAME")]
    pub(crate) platform: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) gateway: GatewayFlags,
}

#[derive(Args, Default)]
pub(crate) struct Where {
    /// Only the chats that meet this condition, such as 'language == "uk"'
    #[arg(long = "where", value_name = "EXPRESSION")]
    pub(crate) condition: Option<String>,
}

#[derive(Args)]
pub(crate) struct Chat {
    /// The chat's id
    #[arg(allow_negative_numbers = true)]
    pub(crate) chat: i64,
}

#[derive(Subcommand)]
pub(crate) enum AudienceCommand {
    /// Count the chats by their status. This is the default
    Count(Where),
    /// Add a list's chats, and its columns
    Import {
        /// CSV, TSV, xlsx, JSON or bare ids. `-` is standard input
        file: PathBuf,
        #[command(flatten)]
        list: ListFlags,
    },
    /// Print the chats as CSV or, with --json, as JSON
    Export(Where),
    /// Show all that is kept of one chat
    Show(Chat),
    /// Leave a chat out of the bot's jobs, even if it writes to the bot again
    OptOut(Chat),
    /// Make a chat active again, whether it had opted out, had blocked the bot or was gone
    OptIn(Chat),
    /// Remove a chat and its opt-out. It joins anew when it is next seen
    #[command(group(ArgGroup::new("chats").required(true)))]
    Forget {
        /// The chat's id
        #[arg(group = "chats", allow_negative_numbers = true)]
        chat: Option<i64>,
        /// Remove the bot's whole audience
        #[arg(long, group = "chats")]
        all: bool,
    },
}
