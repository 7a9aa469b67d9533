//! Reads a small text file, such as a config, a template or a token.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Room for the overrides of tens of thousands of bots.
const LARGEST_FILE: u64 = 4 << 20;

pub(crate) fn read_text(path: &Path) -> Result<String> {
    read_utf8(path).with_context(|| format!("cannot read {}", path.display()))
}

/// As [`read_text`], with an error that does not quote the path.
pub(super) fn read_utf8(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_FILE, "it is larger than {} MiB", LARGEST_FILE >> 20);
    String::from_utf8(bytes).context("it must be saved as UTF-8")
}
