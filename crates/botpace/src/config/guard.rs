//! All that a guard runs with. `docs/guard.md` describes each key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use botpace_profile::Profile;
use botpace_tower::Cors;
use ipnet::IpNet;

use super::common::{Common, Defaults, SettingsFiles};
use super::flags::{GuardFlags, LimitFlags};
use super::guard_table::{GuardTable, OnFailure};
use super::identity::IdentitySources;
use super::{Config, profiles, rate};
use crate::net::listener::Address;
use crate::net::upstream::{BaseUrl, Proxy};

const DEFAULT_KEYS: usize = 1_000_000;
const LOOPBACK: [&str; 2] = ["127.0.0.0/8", "::1/128"];
/// What the name of each guard's default data directory begins with.
pub(crate) const DIR_PREFIX: &str = "guard-";
/// That of a guard with `--limit`, whose profile is named `api`.
pub(crate) const LIMIT_DIR: &str = "guard-api";

pub(crate) struct GuardSettings {
    pub(crate) common: Common,
    pub(crate) profile: Arc<Profile>,
    /// There are none if it only decides. `check` and `replay` can do without them too.
    pub(crate) upstreams: Vec<BaseUrl>,
    pub(crate) decides_only: bool,
    pub(crate) preserves_host: bool,
    pub(crate) fails_open: bool,
    pub(crate) ratelimit_headers: bool,
    pub(crate) x_ratelimit_headers: bool,
    pub(crate) cors: Cors,
    pub(crate) trusted_proxies: Vec<IpNet>,
    pub(crate) identity: IdentitySources,
}

impl GuardSettings {
    pub(crate) fn load(flags: &GuardFlags) -> Result<Self> {
        let config = Config::read(flags.daemon.instance.config.as_deref())?;
        let unconfigured = GuardTable::default();
        let table = config.file.guard.as_ref().unwrap_or(&unconfigured);
        let profile = required_profile(&config, &flags.limits)?;
        let defaults = Defaults { port: 8470, data_dir: data_dir(&profile), keys: DEFAULT_KEYS };
        // The proxy variables are for the way out. The API is on the inside.
        let proxy = config.file.proxy.clone().map_or(Proxy::None, Proxy::Url);

        let decides_only = flags.decide_only || table.decide_only;
        let listed = if flags.trusted_proxy.is_empty() {
            &table.trusted_proxies
        } else {
            &flags.trusted_proxy
        };
        let trusted_proxies = match &listed[..] {
            [] if decides_only => LOOPBACK.iter().filter_map(|it| it.parse().ok()).collect(),
            networks => networks.iter().map(|network| network.0).collect(),
        };
        let origins = table.cors_origins.as_ref().map(|all| all.iter().map(|it| it.0.clone()));
        let mut common = Common::load(&config, &flags.daemon, &defaults, proxy)?;
        common.startup.files =
            SettingsFiles::new(&flags.daemon.instance, flags.limits.profile.as_deref());
        let settings = Self {
            common,
            upstreams: upstreams(flags, table)?,
            decides_only,
            preserves_host: table.preserve_host,
            fails_open: table.on_failure == OnFailure::Open,
            ratelimit_headers: table.ratelimit_headers,
            x_ratelimit_headers: table.x_ratelimit_headers,
            cors: origins.map(Cors::only).unwrap_or_default(),
            trusted_proxies,
            identity: table.identity.resolve(
                &config.document,
                &config.dir,
                &profile,
                !listed.is_empty(),
            )?,
            profile: profile.into(),
        };
        if decides_only {
            settings.check_for_deciding(&config)?;
        }
        Ok(settings)
    }

    /// For a command that runs no guard, and so needs neither a data directory nor an admin API.
    pub(crate) fn load_idle(mut flags: GuardFlags) -> Result<Self> {
        flags.daemon.instance.data_dir = Some(PathBuf::new());
        flags.daemon.admin_listen = Some(Address::loopback(0));
        Self::load(&flags)
    }

    /// Fails if a guard could not run with these.
    pub(crate) fn complete(self) -> Result<Self> {
        ensure!(
            self.decides_only || !self.upstreams.is_empty(),
            "say where the API is: pass --upstream http://HOST:PORT, or --decide-only"
        );
        Ok(self)
    }

    /// Every server that the guard talks to.
    pub(crate) fn urls(&self) -> impl Iterator<Item = &BaseUrl> {
        let lookup = self.identity.lookup.as_ref().and_then(|lookup| lookup.url.server.as_ref());
        self.upstreams.iter().chain(lookup)
    }

    fn check_for_deciding(&self, Config { document, .. }: &Config) -> Result<()> {
        ensure!(
            self.upstreams.is_empty(),
            "a guard that only decides passes no call on: leave out the upstream, or --decide-only"
        );
        let why = "a guard that only decides passes no call on, so this would do nothing";
        ensure!(!self.preserves_host, document.mistake(&["guard", "preserve_host"], why));
        let is_whole = self.identity.lookup.as_ref().is_none_or(|it| it.url.server.is_some());
        let why = "a guard that only decides has no upstream, so write a whole URL";
        ensure!(is_whole, document.mistake(&["guard", "identity", "lookup", "url"], why));
        Ok(())
    }
}

fn upstreams(flags: &GuardFlags, table: &GuardTable) -> Result<Vec<BaseUrl>> {
    let given = flags.upstream.iter().cloned().map(BaseUrl::try_from);
    let given = given.collect::<Result<Vec<_>, _>>().map_err(|why| anyhow!("--upstream: {why}"))?;
    let urls = if given.is_empty() { table.upstream.0.clone() } else { given };
    let twice = urls.iter().enumerate().find(|(index, url)| urls[..*index].contains(url));
    if let Some((_, url)) = twice {
        bail!("the upstream {url} is listed twice");
    }
    Ok(urls)
}

pub(crate) fn required_profile(config: &Config, flags: &LimitFlags) -> Result<Profile> {
    profile(config, flags)?.context(
        "say which limits: pass --profile with a built-in profile's name or a file, or --limit 100/1m",
    )
}

/// The profile that the flags or the config give a guard, with the config's changes.
pub(crate) fn profile(config: &Config, flags: &LimitFlags) -> Result<Option<Profile>> {
    let table = config.file.guard.as_ref();
    let in_file = table.filter(|_| flags.profile.is_none() && flags.limit.is_empty());
    let (name, rates) =
        in_file.map_or((&flags.profile, &flags.limit), |it| (&it.profile, &it.limit.0));
    let mut layers = match (name, &rates[..]) {
        (None, []) => return Ok(None),
        (None, rates) => vec![rate::profile_of(rates)?],
        (Some(name), []) if in_file.is_none() => profiles::layers(name, Path::new(""))?,
        (Some(name), []) => profiles::layers(name, &config.dir)
            .with_context(|| config.document.mistake(&["guard", "profile"], "cannot be used"))?,
        (Some(_), _) => bail!("give a profile or a limit, not both: a profile has its own limits"),
    };
    let changes = table.map(|table| table.overrides.clone());
    layers.extend(changes.map(|it| config.document.layer_at(&["guard", "overrides"], it)));
    Ok(Some(Profile::load(&layers)?))
}

/// The name of a guard's default data directory.
pub(crate) fn data_dir(profile: &Profile) -> String {
    format!("{DIR_PREFIX}{}", profile.name().replace(|c: char| !c.is_alphanumeric(), "-"))
}
