//! Finds a profile by its name or its file.

use std::path::Path;

use anyhow::{Result, anyhow};
use botpace_platforms::Platform;
use botpace_profile::{Layer, no_such};

use super::reading::read_document;

pub(crate) fn built_in(name: &str) -> Result<Platform, String> {
    let names = botpace_platforms::all().map(|platform| platform.name());
    botpace_platforms::find(&name.to_lowercase())
        .ok_or_else(|| no_such("built-in profile", name, names))
}

/// A profile's layers, lowest first. A file's path is relative to `dir`.
pub(crate) fn layers(name_or_file: &str, dir: &Path) -> Result<Vec<Layer>> {
    let path = dir.join(name_or_file);
    let document = match built_in(name_or_file) {
        Ok(platform) => platform.document(),
        Err(why) if !name_or_file.contains(['.', '/']) && !path.exists() => {
            return Err(anyhow!(why));
        }
        Err(_) => read_document(&path)?,
    };
    let layer = document.layer()?;
    match layer.extends().map(built_in) {
        None => Ok(vec![layer]),
        Some(Ok(base)) => Ok(vec![base.document().layer()?, layer]),
        Some(Err(why)) => Err(document.mistake(&["extends"], why).into()),
    }
}
