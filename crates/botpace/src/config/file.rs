//! The config file, as it is written. `docs/configuration.md` describes each key.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use botpace_profile::{Profile, Size, Span};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::guard_table::GuardTable;
use super::identity::Id;
use super::sandbox::SandboxTable;
use super::url_option::UrlOption;
use crate::logging::LogFormat;
use crate::net::listener::Address;
use crate::net::timeouts::Timeouts;
use crate::net::upstream::{BaseUrl, ProxyUrl};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ConfigFile {
    pub(crate) listen: Option<Address>,
    pub(crate) admin_listen: Option<Address>,
    pub(crate) admin_token: Option<String>,
    pub(crate) data_dir: Option<PathBuf>,
    pub(crate) log_format: Option<LogFormat>,
    pub(crate) proxy: Option<ProxyUrl>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) secret_key_file: Option<PathBuf>,
    pub(crate) postgres: Option<String>,
    pub(crate) redis: Option<String>,
    pub(crate) redis_ca_file: Option<PathBuf>,
    pub(crate) redis_outage_share: Option<f64>,
    pub(crate) only_named_bots: bool,
    pub(crate) audience: bool,
    pub(crate) interim_responses: Option<bool>,
    pub(crate) keep_jobs: Option<Span>,
    pub(crate) keep_history: Option<Span>,
    pub(crate) caps: CapsTable,
    pub(crate) timeouts: Timeouts,
    pub(crate) platforms: IndexMap<String, PlatformTable>,
    pub(crate) bots: IndexMap<String, BotTable>,
    pub(crate) alert_templates: IndexMap<String, AlertTemplateTable>,
    pub(crate) guard: Option<GuardTable>,
    pub(crate) sandbox: SandboxTable,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CapsTable {
    pub(crate) connections: Option<NonZeroUsize>,
    pub(crate) calls_per_chat: Option<NonZeroUsize>,
    pub(crate) calls_per_bot: Option<NonZeroUsize>,
    pub(crate) keys: Option<NonZeroUsize>,
    pub(crate) body: Option<Size>,
    pub(crate) spool: Option<Size>,
    pub(crate) outbox: Option<Size>,
    pub(crate) history: Option<Size>,
    pub(crate) jobs: Option<NonZeroU64>,
    pub(crate) queued_calls: Option<NonZeroU64>,
    pub(crate) audience: Option<NonZeroU64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PlatformTable {
    pub(crate) profile: Option<String>,
    pub(crate) upstream: Option<BaseUrl>,
    pub(crate) origins: IndexMap<String, BaseUrl>,
    pub(crate) file_limits: Option<bool>,
    pub(crate) options: Vec<UrlOption>,
    #[schemars(with = "Profile")]
    pub(crate) overrides: toml::Table,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BotTable {
    pub(crate) id: Option<Id>,
    pub(crate) token_env: Option<String>,
    pub(crate) token_file: Option<PathBuf>,
    pub(crate) platform: Option<String>,
    pub(crate) audience: Option<bool>,
    #[serde(default)]
    pub(crate) options: Vec<UrlOption>,
    #[serde(default)]
    #[schemars(with = "Profile")]
    pub(crate) overrides: toml::Table,
}

/// A template for the alert webhook. The one named `default` replaces the built-in one.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AlertTemplateTable {
    pub(super) text: Option<String>,
    pub(super) file: Option<PathBuf>,
    pub(super) parse_mode: Option<String>,
}
