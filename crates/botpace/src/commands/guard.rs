use std::sync::Arc;

use anyhow::Result;

use crate::admin::guard::GuardAdmin;
use crate::admin::{AdminState, Engine};
use crate::config::{GuardFlags, GuardSettings};
use crate::daemon::Daemon;
use crate::guard::{GuardConfig, GuardServer, Streams, warnings_for_deciding};
use crate::history::History;
use crate::stats::{Role, Stats};

pub(crate) async fn run(flags: &GuardFlags) -> Result<()> {
    let settings = GuardSettings::load(flags)?.complete()?;
    let daemon = Daemon::start(settings.common.startup.clone())?;
    warn_if_deciding(&settings);
    let guard = daemon.data_dir.guard_state()?;
    if let Some(redis) = &daemon.startup.redis {
        guard.share(redis.client());
    }
    let streams = Streams::new(daemon.startup.connections, daemon.stopping.clone());
    guard.set_caps(settings.common.caps.clone());
    let stats = Arc::new(Stats::new(Role::Guard)?);
    let (path, clock) = (daemon.data_dir.history_path(), guard.clone());
    let history = History::new(path, stats.clone(), settings.common.history, move || clock.now());
    history.start();
    let config = GuardConfig::new(&settings, &guard, &streams, &stats, None)?;
    let server = GuardServer::new(config, streams.clone());

    let admin = GuardAdmin::new(guard.clone(), server.clone(), stats.clone());
    let mut state = AdminState::new(
        Engine::Guard(guard.clone()),
        stats.clone(),
        history.clone(),
        settings.fails_open,
    );
    state.guard = Some(admin.clone());
    let running = daemon.run(server.clone(), state, admin.router(), |startup| {
        let (mut settings, old) = (GuardSettings::load(flags)?.complete()?, server.config());
        let needs_restart = settings.common.revert_fixed_keys(startup);
        server.replace(GuardConfig::new(&settings, &guard, &streams, &stats, Some(&old))?);
        warn_if_deciding(&settings);
        history.set_retention(settings.common.history);
        guard.set_caps(settings.common.caps);
        Ok(needs_restart)
    });
    running.await
}

fn warn_if_deciding(settings: &GuardSettings) {
    if settings.decides_only {
        warnings_for_deciding(&settings.profile).iter().for_each(|it| tracing::warn!("{it}"));
    }
}
