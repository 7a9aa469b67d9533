//! Finds the gateway or the guard that a command is about.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use crate::admin::Client;
use crate::config::{Config, GATEWAY_DIR, InstanceFlags, LimitFlags, guard};
use crate::data_dir::{DataDir, DirLock, has_database};
use crate::net::listener::Address;

/// What leads a command to a gateway or a guard that may be running.
#[derive(Args)]
pub(crate) struct WhichDaemon {
    /// Work on the guard that enforces this profile
    #[arg(long, global = true, env = "BOTPACE_PROFILE", value_name = "NAME|FILE")]
    pub(crate) profile: Option<String>,
    /// Its admin address [default: the one recorded in the data directory]
    #[arg(long, global = true, env = "BOTPACE_ADMIN_LISTEN", value_name = "ADDR")]
    pub(crate) admin_listen: Option<Address>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) instance: InstanceFlags,
}

impl WhichDaemon {
    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.admin_listen.map(|address| address.0).filter(|address| address.port() != 0)
    }

    /// With nothing to go by, it is the gateway's. If no gateway has ever run, it is that of a guard
    /// with `--limit`, which has no profile to be named by.
    pub(crate) fn data_dir(&self, config: &Config) -> Result<PathBuf> {
        let path = self.instance.data_dir(config, self.profile.as_deref())?;
        let of_limit = path.with_file_name(guard::LIMIT_DIR);
        let is_of_limit =
            self.is_unnamed(config) && !has_database(&path) && has_database(&of_limit);
        Ok(if is_of_limit { of_limit } else { path })
    }

    /// A client of the running process. With `wants_guard`, a gateway is not taken for it.
    pub(crate) fn connect(&self, wants_guard: bool) -> Result<Client> {
        let config = Config::read(self.instance.config.as_deref())?;
        let token = config.admin_token(&self.instance);
        if let Some(address) = self.address() {
            return Ok(Client::new(address, token));
        }
        let guard = wants_guard.then(|| self.only_guard(&config)).flatten();
        let path = guard.map_or_else(|| self.data_dir(&config), Ok)?;
        match admin_address(&path)? {
            Some(address) => Ok(Client::new(address, token)),
            None if wants_guard && self.is_unnamed(&config) => bail!(
                "found no single running guard: start one, or pass its --profile, --config, \
                 --data-dir or --admin-listen"
            ),
            None => bail!(
                "no botpace is running on {}: start one, or pass its --data-dir, --admin-listen or --profile",
                path.display()
            ),
        }
    }

    fn is_unnamed(&self, Config { file, .. }: &Config) -> bool {
        let has_dir = self.instance.data_dir.is_some() || file.data_dir.is_some();
        !has_dir && self.profile.is_none() && self.instance.config.is_none()
    }

    /// The default data directory of the one guard that has one, or of the one that is running.
    fn only_guard(&self, config: &Config) -> Option<PathBuf> {
        let gateways = config.data_dir(&self.instance, GATEWAY_DIR).ok();
        let entries = gateways.filter(|_| self.is_unnamed(config))?.parent()?.read_dir().ok()?;
        let guards = entries
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(guard::DIR_PREFIX));
        let mut paths: Vec<_> = guards.map(|entry| entry.path()).collect();
        if paths.len() > 1 {
            paths.retain(|path| admin_address(path).is_ok_and(|it| it.is_some()));
        }
        paths.pop().filter(|_| paths.is_empty())
    }
}

/// Of the process that is using a data directory.
fn admin_address(path: &Path) -> Result<Option<SocketAddr>> {
    Ok(match has_database(path).then(|| DataDir::claim(path)).transpose()? {
        Some(DirLock::Taken(Some(holder))) => Some(holder.admin),
        _ => None,
    })
}

impl InstanceFlags {
    /// The data directory of the guard that enforces `profile`, or else of the gateway.
    pub(crate) fn data_dir(&self, config: &Config, profile: Option<&str>) -> Result<PathBuf> {
        let limits = LimitFlags { profile: profile.map(str::to_owned), limit: Vec::new() };
        let guarded = guard::profile(config, &limits)?;
        config.data_dir(self, &guarded.as_ref().map_or(GATEWAY_DIR.to_owned(), guard::data_dir))
    }
}
