//! All that a guard runs with. `docs/guard.md` describes each key.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use botpace_profile::Profile;
use ipnet::IpNet;

use super::common::{Common, Defaults};
use super::file::{GuardTable, OnFailure};
use super::flags::GuardFlags;
use super::identity::IdentitySources;
use super::{Config, profiles};
use crate::net::upstream::{BaseUrl, Proxy};

const DEFAULT_KEYS: usize = 1_000_000;

pub(crate) struct GuardSettings {
    pub(crate) common: Common,
    pub(crate) profile: Arc<Profile>,
    pub(crate) fails_open: bool,
    pub(crate) ratelimit_headers: bool,
    pub(crate) trusted_proxies: Vec<IpNet>,
    pub(crate) identity: IdentitySources,
    upstream: Option<BaseUrl>,
}

impl GuardSettings {
    pub(crate) fn load(flags: &GuardFlags) -> Result<Self> {
        let config = Config::read(flags.daemon.instance.config.as_deref())?;
        let unconfigured = GuardTable::default();
        let table = config.file.guard.as_ref().unwrap_or(&unconfigured);
        let profile = profile(&config, flags.profile.as_deref())?.context(
            "say which limits to enforce: pass --profile with a built-in profile's name or a file",
        )?;
        let upstream = flags.upstream.clone().map(BaseUrl::try_from).transpose();
        let upstream = upstream.map_err(|why| anyhow!("--upstream: {why}"))?;
        let defaults = Defaults { port: 8470, data_dir: data_dir(&profile), keys: DEFAULT_KEYS };
        // The proxy variables are for the way out. The API is on the inside.
        let proxy = config.file.proxy.clone().map_or(Proxy::None, Proxy::Url);
        let trusts_proxies = !table.trusted_proxies.is_empty();
        Ok(Self {
            common: Common::load(&config, &flags.daemon, &defaults, proxy)?,
            fails_open: table.on_failure == OnFailure::Open,
            ratelimit_headers: table.ratelimit_headers,
            trusted_proxies: table.trusted_proxies.iter().map(|network| network.0).collect(),
            identity: table.identity.resolve(&config.document, &profile, trusts_proxies)?,
            upstream: upstream.or_else(|| table.upstream.clone()),
            profile: profile.into(),
        })
    }

    /// `check` can do without it.
    pub(crate) fn upstream(&self) -> Result<&BaseUrl> {
        self.upstream.as_ref().context("say where the API is: pass --upstream http://HOST:PORT")
    }

    /// Every server that the guard talks to.
    pub(crate) fn urls(&self) -> Result<Vec<BaseUrl>> {
        let lookup = self.identity.lookup.as_ref().and_then(|lookup| lookup.url.server.clone());
        Ok([self.upstream()?.clone()].into_iter().chain(lookup).collect())
    }
}

/// The profile that the flag or the config names for a guard, with the config's changes.
pub(crate) fn profile(config: &Config, flag: Option<&str>) -> Result<Option<Profile>> {
    let table = config.file.guard.as_ref();
    let mut layers = match (flag, table.and_then(|table| table.profile.as_ref())) {
        (Some(profile), _) => profiles::layers(profile, Path::new(""))?,
        (None, Some(profile)) => profiles::layers(profile, &config.dir)
            .with_context(|| config.document.mistake(&["guard", "profile"], "cannot be used"))?,
        (None, None) => return Ok(None),
    };
    let changes = table.map(|table| table.overrides.clone());
    layers.extend(changes.map(|it| config.document.layer_at(&["guard", "overrides"], it)));
    Ok(Some(Profile::load(&layers)?))
}

/// The name of a guard's default data directory.
pub(crate) fn data_dir(profile: &Profile) -> String {
    format!("guard-{}", profile.name().replace(|c: char| !c.is_alphanumeric(), "-"))
}
