//! The settings that a gateway and a guard both have.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use botpace_profile::Size;
use botpace_tower::Caps;

use super::Config;
use super::flags::DaemonFlags;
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
#[derive(Clone, PartialEq)]
pub(crate) struct StartupSettings {
    pub(crate) listen: Address,
    pub(crate) admin_listen: Address,
    pub(crate) admin_token: Option<String>,
    pub(crate) data_dir: PathBuf,
    pub(crate) log_format: LogFormat,
    pub(crate) connections: usize,
    pub(crate) timeouts: Timeouts,
    pub(crate) redis: Option<RedisSettings>,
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

    /// On a reload, goes back to what the process started with where it must.
    pub(crate) fn keep(&mut self, startup: &StartupSettings) {
        if self.startup != *startup {
            tracing::warn!(
                "a change of listeners, admin token, data directory, Redis, log format, timeouts or \
                 caps.connections takes a restart"
            );
        }
        self.startup = startup.clone();
        self.caps.spool_dir.clone_from(&startup.data_dir);
        self.caps.calls_in_flight = within_file_limit(startup.connections);
        self.upstream.timeouts = startup.timeouts;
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
