use std::path::Path;

use anyhow::{Context, Error, Result};
use botpace_profile::Profile;
use tracing::level_filters::LevelFilter;

use crate::cli::SandboxFlags;
use crate::config::{Config, DEFAULT_CONNECTIONS, profiles};
use crate::logging;
use crate::net::listener::{Address, Listener};
use crate::sandbox::{Sandbox, Timing};
use crate::signals::Signals;

pub(crate) async fn run(flags: SandboxFlags) -> Result<()> {
    let Config { file, dir, .. } = Config::read(flags.config.as_deref())?;
    logging::start(file.log_format.unwrap_or_default(), LevelFilter::INFO)?;
    let table = file.sandbox;
    let layers = match &flags.profile {
        Some(profile) => profiles::layers(profile, Path::new(""))?,
        None => profiles::layers(
            table.profile.as_deref().unwrap_or(botpace_platforms::DEFAULT.name()),
            &dir,
        )?,
    };
    let profile = Profile::load(&layers)?;
    let platform = botpace_platforms::find(profile.name()).with_context(|| {
        format!("the sandbox cannot imitate `{}`: the profile must extend a built-in one, and keep its name", profile.name())
    })?;
    let timing = Timing {
        latency: flags.latency.map_or(table.latency, |span| span.0),
        jitter: flags.jitter.map_or(table.jitter, |span| span.0),
        work: flags.work.map_or(table.work, |span| span.0),
    };
    let sandbox = Sandbox::new(
        profile,
        platform.imitation(),
        timing,
        flags.speed.unwrap_or(table.speed),
        flags.strict || table.strict,
    )
    .knowing_only(if flags.tokens.is_empty() { table.tokens } else { flags.tokens });
    for fault in table.faults {
        sandbox.add_fault(fault).map_err(Error::msg).context("sandbox.faults")?;
    }

    let mut signals = Signals::catch()?;
    let listener =
        Listener::bind(flags.listen.or(table.listen).unwrap_or(Address::loopback(8490)))?;
    listener.announce("sandbox");
    listener.spawn(sandbox.into_router(), DEFAULT_CONNECTIONS, file.timeouts);
    signals.stop().await;
    Ok(())
}
