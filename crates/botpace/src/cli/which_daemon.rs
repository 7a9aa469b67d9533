//! Finds the gateway or the guard that a command is about.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use crate::admin::Client;
use crate::config::{
    Config, GATEWAY_DIR, InstanceFlags, LimitFlags, SettingsFiles, default_data_root, guard,
};
use crate::data_dir::{DataDir, DirLock, Holder, has_database};
use crate::net::listener::Address;

/// What leads a command to a gateway or a guard that may be running.
#[derive(Args)]
pub(crate) struct WhichDaemon {
    /// Work on the guard that enforces this profile
    #[arg(long, global = true, env = "BOTPACE_PROFILE", value_name = "NAME|FILE")]
    pub(crate) profile: Option<String>,
    /// The running botpace's admin address [default: the one recorded in the data directory]
    #[arg(long, global = true, env = "BOTPACE_ADMIN_LISTEN", value_name = "ADDR")]
    pub(crate) admin_listen: Option<Address>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) instance: InstanceFlags,
}

pub(crate) enum Found {
    Running(Box<Client>),
    /// No process is using this data directory.
    NotRunning(PathBuf),
    NoSingleGuard,
}

impl WhichDaemon {
    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.admin_listen.and_then(Address::if_fixed)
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
        match self.find(wants_guard)? {
            Found::Running(client) => Ok(*client),
            Found::NoSingleGuard => bail!(
                "found no single running guard: start one, or pass its --profile, --config, \
                 --data-dir or --admin-listen"
            ),
            // With no gateway running, a command that names nothing means the only guard.
            Found::NotRunning(_) if let Ok(Found::Running(client)) = self.find(true) => Ok(*client),
            Found::NotRunning(path) => bail!(
                "no botpace is running on {}: start one, or pass its --data-dir, --admin-listen or --profile",
                path.display()
            ),
        }
    }

    /// # Errors
    /// A mistake in the config or the profile, unless a running process loaded that file before the
    /// mistake was made.
    pub(crate) fn find(&self, wants_guard: bool) -> Result<Found> {
        match self.find_by_config(wants_guard) {
            // The config may have been given another `data_dir` since the start.
            other @ (Err(_) | Ok(Found::NotRunning(_))) => self.find_by_files().map_or(other, Ok),
            found => found,
        }
    }

    fn find_by_config(&self, wants_guard: bool) -> Result<Found> {
        let config = Config::read(self.instance.config.as_deref())?;
        if let Some(address) = self.address() {
            return Ok(self.running_at(address, &config));
        }
        let wants_only_guard = wants_guard && self.is_unnamed(&config);
        let guard = wants_only_guard.then(only_guard).flatten();
        let path = guard.map_or_else(|| self.data_dir(&config), Ok)?;
        Ok(match holder_of(&path)? {
            Some(holder) => self.running_at(holder.admin, &config),
            None if wants_only_guard => Found::NoSingleGuard,
            None => Found::NotRunning(path),
        })
    }

    /// Finds the process that was started with the same config and profile, without loading them.
    fn find_by_files(&self) -> Option<Found> {
        let config = Config::salvage(self.instance.config.as_deref()).ok()?;
        let files = SettingsFiles::new(&self.instance, self.profile.as_deref());
        let named = config.data_dir(&self.instance, GATEWAY_DIR).ok()?;
        let address = self.address().or_else(|| {
            if self.instance.data_dir.is_some() {
                return Some(holder_of(&named).ok()??.admin);
            }
            let dirs = [named].into_iter().chain(default_dirs());
            let mut holders = dirs.filter_map(|dir| holder_of(&dir).ok()?);
            let is_same = |it: &Holder| it.files == files && files != SettingsFiles::default();
            Some(holders.find(is_same)?.admin)
        })?;
        Some(self.running_at(address, &config))
    }

    fn running_at(&self, address: SocketAddr, config: &Config) -> Found {
        Found::Running(Client::new(address, config.admin_token(&self.instance)).into())
    }

    fn is_unnamed(&self, Config { file, .. }: &Config) -> bool {
        let has_dir = self.instance.data_dir.is_some() || file.data_dir.is_some();
        !has_dir && self.profile.is_none() && self.instance.config.is_none()
    }
}

/// The default data directory of the one guard that has one, or of the one that is running.
fn only_guard() -> Option<PathBuf> {
    let is_guards = |dir: &PathBuf| {
        dir.file_name().is_some_and(|it| it.to_string_lossy().starts_with(guard::DIR_PREFIX))
    };
    let mut paths: Vec<_> = default_dirs().filter(is_guards).collect();
    if paths.len() > 1 {
        paths.retain(|path| holder_of(path).is_ok_and(|it| it.is_some()));
    }
    paths.pop().filter(|_| paths.is_empty())
}

/// The data directories that exist in the default place.
fn default_dirs() -> impl Iterator<Item = PathBuf> {
    let entries = default_data_root().ok().and_then(|root| root.read_dir().ok());
    entries.into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The process that is using a data directory.
fn holder_of(path: &Path) -> Result<Option<Holder>> {
    Ok(match has_database(path).then(|| DataDir::claim(path)).transpose()? {
        Some(DirLock::Taken(holder)) => holder,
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
