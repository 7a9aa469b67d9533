use std::io::{self, Write};

use anyhow::Result;
use http::Method;

use crate::cli::WhichDaemon;
use crate::reload::Reloaded;
use crate::terminal::write_json;

pub(crate) async fn run(daemon: &WhichDaemon) -> Result<()> {
    let client = daemon.connect(false)?;
    client.ping().await?;
    let reloaded: Reloaded = client.tell(Method::POST, "/v1/reload", &()).await?;
    if daemon.json {
        return write_json(&reloaded);
    }
    let out = &mut io::stdout();
    match reloaded.config {
        Some(path) => writeln!(out, "Reloaded {}.", path.display())?,
        None => writeln!(out, "Reloaded. It was started with no config file.")?,
    }
    if !reloaded.needs_restart.is_empty() {
        writeln!(out, "These changes take a restart: {}.", reloaded.needs_restart.join(", "))?;
    }
    Ok(())
}
