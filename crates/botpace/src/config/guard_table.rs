//! The config file's `guard` table, as it is written. `docs/guard.md` describes each key.

use std::net::IpAddr;
use std::str::FromStr;

use botpace_profile::Profile;
use http::uri::Authority;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::identity::IdentityTable;
use super::rate::Rate;
use crate::net::upstream::BaseUrl;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GuardTable {
    pub(super) profile: Option<String>,
    pub(super) limit: OneOrMany<Rate>,
    pub(super) upstream: OneOrMany<BaseUrl>,
    pub(super) decide_only: bool,
    pub(super) preserve_host: bool,
    pub(super) on_failure: OnFailure,
    pub(super) ratelimit_headers: bool,
    pub(super) x_ratelimit_headers: bool,
    pub(super) cors_origins: Option<Vec<Origin>>,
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
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Network(pub(super) IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let single = || text.trim().parse::<IpAddr>().map(IpNet::from);
        let network = text.trim().parse().or_else(|_| single()).map(Self);
        network.map_err(|_| format!("`{text}` is no address or range, such as 10.0.0.0/8"))
    }
}

/// A page's origin, as a browser sends it.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(super) struct Origin(pub(super) String);

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let advice = || format!("`{text}` is no origin, such as https://app.example");
        let origin = text.trim().trim_end_matches('/').to_lowercase();
        let (scheme, host) = origin.split_once("://").ok_or_else(advice)?;
        let host =
            host.strip_suffix(if scheme == "https" { ":443" } else { ":80" }).unwrap_or(host);
        let is_host = host.parse::<Authority>().is_ok() && !host.contains(['*', '@']);
        is_host.then(|| Self(format!("{scheme}://{host}"))).ok_or_else(advice)
    }
}

/// A list, of which a single item may be written by itself.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Texts", bound = "T: TryFrom<String, Error = String>")]
#[schemars(with = "Texts", bound = "", inline)]
pub(super) struct OneOrMany<T>(pub(super) Vec<T>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a text, or a list of texts")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: TryFrom<String, Error = String>> TryFrom<Texts> for OneOrMany<T> {
    type Error = String;

    fn try_from(texts: Texts) -> Result<Self, String> {
        let texts = match texts {
            Texts::One(text) => vec![text],
            Texts::Many(texts) => texts,
        };
        texts.into_iter().map(T::try_from).collect::<Result<_, _>>().map(Self)
    }
}
