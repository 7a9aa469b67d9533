//! The config file, as it is written. `docs/configuration.md` describes each key.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use botpace_profile::{Profile, Size, Span};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::guard::GuardTable;
use crate::gateway::UrlOption;
use crate::listener::Address;
use crate::logging::LogFormat;
use crate::sandbox::{Fault, Speed};
use crate::upstream::{BaseUrl, ProxyUrl};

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
    pub(crate) interim_responses: Option<bool>,
    pub(crate) keep_jobs: Option<Span>,
    pub(crate) caps: CapsTable,
    pub(crate) timeouts: Timeouts,
    pub(crate) platforms: IndexMap<String, PlatformTable>,
    pub(crate) bots: IndexMap<String, BotTable>,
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
    pub(crate) jobs: Option<NonZeroU64>,
    pub(crate) queued_calls: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Timeouts {
    /// For a client to send a request's head, also between requests.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) idle: Duration,
    /// For the next piece of a body, in either direction.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) body: Duration,
    /// To reach an upstream, proxy and TLS included.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) connect: Duration,
    /// For an upstream to begin its response. An upload gets more.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) response: Duration,
    /// For calls in flight to finish after SIGTERM.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) shutdown: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            // Longer than clients keep an idle connection, so that they are the ones to close it.
            idle: seconds(120),
            body: seconds(30),
            connect: seconds(10),
            response: seconds(120),
            shutdown: seconds(30),
        }
    }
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
    #[serde(default)]
    pub(crate) options: Vec<UrlOption>,
    #[serde(default)]
    #[schemars(with = "Profile")]
    pub(crate) overrides: toml::Table,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a whole number or a text")]
pub(crate) enum Id {
    Number(i64),
    Text(String),
}

impl Id {
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Number(id) => id.to_string(),
            Self::Text(id) => id.trim().to_owned(),
        }
    }
}

/// The error does not quote the name, in case the token itself was put there.
pub(super) fn read_variable(name: &str) -> Result<String, &'static str> {
    let value = std::env::var(name).ok().map(|value| value.trim().to_owned());
    value.filter(|value| !value.is_empty()).ok_or("the variable that `token_env` names is not set")
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SandboxTable {
    pub(crate) profile: Option<String>,
    pub(crate) listen: Option<Address>,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) latency: Duration,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) jitter: Duration,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) work: Duration,
    pub(crate) strict: bool,
    pub(crate) speed: Speed,
    pub(crate) faults: Vec<Fault>,
}
