//! From flags, variables and the config file to what a command runs with.

mod file;
mod platforms;
pub(crate) mod profiles;

use std::fs::File;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use botpace_profile::Document;
use botpace_tower::Caps;

use self::file::ConfigFile;
pub(crate) use self::file::Timeouts;
pub(crate) use self::platforms::{PlatformSettings, Treatment};
use crate::cli::{InstanceFlags, ServeFlags};
use crate::data_dir;
use crate::listener::Address;
use crate::logging::LogFormat;
use crate::upstream::Reach;

pub(crate) const DEFAULT_CONNECTIONS: usize = 10_000;
/// Room for the overrides of tens of thousands of bots.
const LARGEST_FILE: u64 = 4 << 20;

/// A config file, read and parsed. Without one, every key has its default.
pub(crate) struct Config {
    pub(crate) file: ConfigFile,
    document: Document,
    /// What its relative paths are relative to.
    pub(crate) dir: PathBuf,
}

impl Config {
    pub(crate) fn read(path: Option<&Path>) -> Result<Self> {
        let document = path.map_or_else(|| Ok(Document::new("the config", "")), read_document)?;
        let dir = path.and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
        Ok(Self { file: document.parse()?, document, dir })
    }

    pub(crate) fn data_dir(&self, flags: &InstanceFlags) -> Result<PathBuf> {
        let in_file = || self.file.data_dir.as_ref().map(|path| self.dir.join(path));
        flags.data_dir.clone().or_else(in_file).map_or_else(data_dir::default_path, Ok)
    }

    pub(crate) fn admin_token(&self, flags: &InstanceFlags) -> Option<String> {
        let token = flags.admin_token.as_ref().or(self.file.admin_token.as_ref());
        token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty())
    }
}

/// All that a gateway runs with.
pub(crate) struct Settings {
    pub(crate) fixed: Fixed,
    pub(crate) caps: Caps,
    pub(crate) reach: Reach,
    pub(crate) platforms: Vec<PlatformSettings>,
}

/// The settings that a reload cannot change.
#[derive(PartialEq, Eq)]
pub(crate) struct Fixed {
    pub(crate) listen: Address,
    pub(crate) admin_listen: Address,
    pub(crate) admin_token: Option<String>,
    pub(crate) data_dir: PathBuf,
    pub(crate) log_format: LogFormat,
    pub(crate) connections: usize,
    pub(crate) timeouts: Timeouts,
}

impl Settings {
    pub(crate) fn load(flags: &ServeFlags) -> Result<Self> {
        let config = Config::read(flags.instance.config.as_deref())?;
        let file = &config.file;
        let fixed = Fixed {
            listen: flags.listen.or(file.listen).unwrap_or(Address::loopback(8480)),
            admin_listen: flags
                .admin_listen
                .or(file.admin_listen)
                .unwrap_or(Address::loopback(8481)),
            admin_token: config.admin_token(&flags.instance),
            data_dir: config.data_dir(&flags.instance)?,
            log_format: flags.log_format.or(file.log_format).unwrap_or_default(),
            connections: file.caps.connections.map_or(DEFAULT_CONNECTIONS, NonZeroUsize::get),
            timeouts: file.timeouts,
        };
        let admin = fixed.admin_listen.0;
        if !admin.ip().is_loopback() && fixed.admin_token.is_none() {
            bail!(
                "the admin API on {admin} is not on loopback, so it needs a token: set BOTPACE_ADMIN_TOKEN"
            );
        }
        let proxy = flags.proxy.clone().map(TryInto::try_into).transpose();
        let reach = Reach {
            proxy: proxy.map_err(|why| anyhow!("--proxy: {why}"))?.or_else(|| file.proxy.clone()),
            ca_file: flags
                .ca_file
                .clone()
                .or_else(|| Some(config.dir.join(file.ca_file.as_ref()?))),
            timeouts: file.timeouts,
        };
        Ok(Self {
            caps: caps(&config, &fixed.data_dir),
            platforms: platforms::load(&config, &flags.upstream)?,
            fixed,
            reach,
        })
    }
}

fn caps(config: &Config, data_dir: &Path) -> Caps {
    let (given, mut caps) = (&config.file.caps, Caps::default());
    let engine = &mut caps.engine;
    engine.calls_per_chat = given.calls_per_chat.map_or(engine.calls_per_chat, NonZeroUsize::get);
    engine.calls_per_bot = given.calls_per_bot.map_or(engine.calls_per_bot, NonZeroUsize::get);
    engine.keys = given.keys.map_or(engine.keys, NonZeroUsize::get);
    caps.body = given.body.map_or(caps.body, |size| size.as_u64());
    caps.spool = given.spool.map_or(caps.spool, |size| size.as_u64());
    // The system's temporary directory is often in memory.
    caps.spool_dir = data_dir.to_owned();
    caps
}

fn read_document(path: &Path) -> Result<Document> {
    let name = path.display().to_string();
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LARGEST_FILE, "it is larger than {} MiB", LARGEST_FILE >> 20);
        String::from_utf8(bytes).context("a TOML file must be saved as UTF-8")
    };
    Ok(Document::new(&name, &read().with_context(|| format!("cannot read {name}"))?))
}
