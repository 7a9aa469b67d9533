use std::sync::Arc;

use anyhow::Result;

use crate::admin::{self, AdminState, Engine};
use crate::config::{GuardFlags, GuardSettings};
use crate::daemon::Daemon;
use crate::guard::{GuardConfig, GuardServer, Streams};
use crate::history::History;
use crate::stats::{Role, Stats};

pub(crate) async fn run(flags: &GuardFlags) -> Result<()> {
    let settings = GuardSettings::load(flags)?;
    settings.upstream()?;
    let daemon = Daemon::start(settings.common.startup.clone())?;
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
    let server = GuardServer::new(GuardConfig::new(&settings, &guard, &streams, &stats)?);

    let admin = admin::usage::router(guard.clone(), server.clone());
    let state = AdminState::new(
        Engine::Guard(guard.clone()),
        stats.clone(),
        history.clone(),
        settings.fails_open,
    );
    let running = daemon.run(server.clone(), state, admin, |startup| {
        let mut settings = GuardSettings::load(flags)?;
        settings.common.keep(startup);
        server.replace(GuardConfig::new(&settings, &guard, &streams, &stats)?);
        history.set_retention(settings.common.history);
        guard.set_caps(settings.common.caps);
        Ok(())
    });
    running.await
}
