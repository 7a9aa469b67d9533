//! The config file, as it is written. `docs/configuration.md` describes each key.

use std::net::IpAddr;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use anyhow::Result;
use botpace_profile::{Profile, Size, Span};
use indexmap::IndexMap;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::identity::{Id, IdentityTable};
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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GuardTable {
    pub(super) profile: Option<String>,
    pub(super) upstream: Option<BaseUrl>,
    pub(super) on_failure: OnFailure,
    pub(super) ratelimit_headers: bool,
    pub(super) trusted_proxies: Vec<Network>,
    pub(super) identity: IdentityTable,
    #[schemars(with = "Profile")]
    pub(super) overrides: toml::Table,
}

#[derive(Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum OnFailure {
    #[default]
    Closed,
    Open,
}

/// An address, or a range of them.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(super) struct Network(pub(super) IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let single = || text.trim().parse::<IpAddr>().map(IpNet::from);
        let network = text.trim().parse().or_else(|_| single()).map(Self);
        network.map_err(|_| format!("`{text}` is no address or range, such as 10.0.0.0/8"))
    }
}
