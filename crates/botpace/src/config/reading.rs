//! Reads the config file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use botpace_profile::Document;
use etcetera::BaseStrategy;
use toml::de::DeTable;

use super::file::ConfigFile;
use super::flags::InstanceFlags;
use super::text_file::read_text;

/// A config file, read and parsed. Without one, every key has its default.
pub(crate) struct Config {
    pub(crate) file: ConfigFile,
    pub(super) document: Document,
    /// What its relative paths are relative to.
    pub(crate) dir: PathBuf,
}

impl Config {
    pub(crate) fn read(path: Option<&Path>) -> Result<Self> {
        let document = path.map_or_else(|| Ok(Document::new("the config", "")), read_document)?;
        let dir = path.and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
        Ok(Self { file: document.parse()?, document, dir })
    }

    /// What a config with a mistake still says of `data_dir` and `admin_token`. That is enough to
    /// reach a process that loaded the file before the mistake was made.
    pub(crate) fn salvage(path: Option<&Path>) -> Result<Self> {
        let text = path.and_then(|path| read_text(path).ok()).unwrap_or_default();
        let (table, _mistakes) = DeTable::parse_recoverable(&text);
        let value = |key: &str| Some(table.get_ref().get(key)?.get_ref().as_str()?.to_owned());
        let mut config = Self::read(None)?;
        config.dir = path.and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
        config.file.data_dir = value("data_dir").map(PathBuf::from);
        config.file.admin_token = value("admin_token");
        Ok(config)
    }

    pub(crate) fn data_dir(&self, flags: &InstanceFlags, default_name: &str) -> Result<PathBuf> {
        let in_file = || self.file.data_dir.as_ref().map(|path| self.dir.join(path));
        let default = || Ok(default_data_root()?.join(default_name));
        flags.data_dir.clone().or_else(in_file).map_or_else(default, Ok)
    }

    pub(crate) fn admin_token(&self, flags: &InstanceFlags) -> Option<String> {
        let token = flags.admin_token.as_ref().or(self.file.admin_token.as_ref());
        token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty())
    }
}

/// The folder that holds each default data directory.
pub(crate) fn default_data_root() -> Result<PathBuf> {
    let base =
        etcetera::choose_base_strategy().context("there is no home directory: pass --data-dir")?;
    Ok(base.state_dir().unwrap_or_else(|| base.data_dir()).join("botpace"))
}

pub(super) fn read_document(path: &Path) -> Result<Document> {
    Ok(Document::new(&path.display().to_string(), &read_text(path)?))
}
