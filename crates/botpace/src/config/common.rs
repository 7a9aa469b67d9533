//! The settings that a gateway and a guard both have.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use botpace_profile::Size;
use botpace_tower::Caps;
use serde::{Deserialize, Serialize};

use super::Config;
use super::flags::{DaemonFlags, InstanceFlags};
use super::redis::RedisSettings;
use crate::history::Retention;
use crate::logging::LogFormat;
use crate::net::listener::{Address, within_file_limit};
use crate::net::timeouts::Timeouts;
use crate::net::upstream::{Proxy, UpstreamSettings};

pub(crate) const DEFAULT_CONNECTIONS: usize = 10_000;

pub(crate) struct Common {
    pub(crate) startup: StartupSettings,
    pub(crate) caps: Caps,
    pub(crate) history: Retention,
    pub(crate) upstream: UpstreamSettings,
}

/// The settings that a reload cannot change.
#[derive(Clone)]
pub(crate) struct StartupSettings {
    pub(crate) files: SettingsFiles,
    pub(crate) listen: Address,
    pub(crate) admin_listen: Address,
    pub(crate) admin_token: Option<String>,
    pub(crate) data_dir: PathBuf,
    pub(crate) log_format: LogFormat,
    pub(crate) connections: usize,
    pub(crate) timeouts: Timeouts,
    pub(crate) redis: Option<RedisSettings>,
}

/// The files that `--config` and `--profile` name, as absolute paths.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SettingsFiles {
    pub(crate) config: Option<PathBuf>,
    pub(crate) profile: Option<PathBuf>,
}

impl SettingsFiles {
    pub(crate) fn new(flags: &InstanceFlags, profile: Option<&str>) -> Self {
        // JSON can hold only a path that is UTF-8.
        let absolute =
            |path: &Path| std::path::absolute(path).ok().filter(|it| it.to_str().is_some());
        Self {
            config: flags.config.as_deref().and_then(absolute),
            profile: profile.map(Path::new).filter(|path| path.is_file()).and_then(absolute),
        }
    }
}

/// Where a gateway's and a guard's defaults differ.
pub(super) struct Defaults {
    /// The admin API's is the next.
    pub(super) port: u16,
    pub(super) data_dir: String,
    pub(super) keys: usize,
}

impl Common {
    pub(super) fn load(
        config: &Config,
        flags: &DaemonFlags,
        defaults: &Defaults,
        proxy: Proxy,
    ) -> Result<Self> {
        let file = &config.file;
        let admin_listen = flags.admin_listen.or(file.admin_listen);
        let startup = StartupSettings {
            files: SettingsFiles::new(&flags.instance, None),
            listen: flags.listen.or(file.listen).unwrap_or(Address::loopback(defaults.port)),
            admin_listen: admin_listen.unwrap_or(Address::loopback(defaults.port + 1)),
            admin_token: config.admin_token(&flags.instance),
            data_dir: config.data_dir(&flags.instance, &defaults.data_dir)?,
            log_format: flags.log_format.or(file.log_format).unwrap_or_default(),
            connections: file.caps.connections.map_or(DEFAULT_CONNECTIONS, NonZeroUsize::get),
            timeouts: file.timeouts,
            redis: RedisSettings::load(config, flags)?,
        };
        let admin = startup.admin_listen.0;
        ensure!(
            admin.ip().is_loopback() || startup.admin_token.is_some(),
            "the admin API on {admin} is not on loopback, so it needs a token: set BOTPACE_ADMIN_TOKEN"
        );

        let (given, mut caps) = (&file.caps, Caps::default());
        let engine = &mut caps.engine;
        engine.calls_per_chat = given.calls_per_chat.map_or(engine.calls_per_chat, usize::from);
        engine.calls_per_bot = given.calls_per_bot.map_or(engine.calls_per_bot, usize::from);
        engine.keys = given.keys.map_or(defaults.keys, usize::from);
        caps.calls_in_flight = within_file_limit(startup.connections);
        caps.body = given.body.map_or(caps.body, Size::bytes);
        caps.spool = given.spool.map_or(caps.spool, Size::bytes);
        // The system's temporary directory is often in memory.
        caps.spool_dir.clone_from(&startup.data_dir);

        let in_file = || Some(config.dir.join(file.ca_file.as_ref()?));
        let ca_file = flags.ca_file.clone().or_else(in_file);
        Ok(Self {
            startup,
            caps,
            history: retention(config)?,
            upstream: UpstreamSettings { proxy, ca_file, timeouts: file.timeouts },
        })
    }

    /// On a reload, goes back to the settings that the process started with and cannot change.
    /// Returns the keys of those that differed.
    pub(crate) fn revert_fixed_keys(&mut self, startup: &StartupSettings) -> Vec<&'static str> {
        let new = std::mem::replace(&mut self.startup, startup.clone());
        let changes = [
            ("listen", new.listen != startup.listen),
            ("admin_listen", new.admin_listen != startup.admin_listen),
            ("admin_token", new.admin_token != startup.admin_token),
            ("data_dir", new.data_dir != startup.data_dir),
            ("log_format", new.log_format != startup.log_format),
            ("caps.connections", new.connections != startup.connections),
            ("timeouts", new.timeouts != startup.timeouts),
            ("redis", new.redis != startup.redis),
        ];
        self.caps.spool_dir.clone_from(&startup.data_dir);
        self.caps.calls_in_flight = within_file_limit(startup.connections);
        self.upstream.timeouts = startup.timeouts;
        changes.into_iter().filter_map(|(key, has_changed)| has_changed.then_some(key)).collect()
    }
}

fn retention(Config { file, document, .. }: &Config) -> Result<Retention> {
    let usual = Retention::default();
    let time = file.keep_history.map_or(usual.time, |span| span.0);
    let bytes = file.caps.history.map_or(usual.bytes, Size::bytes);
    ensure!(
        time >= Duration::from_secs(60),
        document.mistake(&["keep_history"], "it is at least 1m")
    );
    ensure!(bytes >= 1_000_000, document.mistake(&["caps", "history"], "it is at least 1 MB"));
    Ok(Retention { time, bytes })
}
