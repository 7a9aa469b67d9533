use std::sync::Arc;

use anyhow::Result;

use crate::admin::{self, Engine};
use crate::config::{GuardFlags, GuardSettings};
use crate::daemon::{Daemon, DaemonParts};
use crate::guard::{GuardConfig, GuardServer, Streams};
use crate::stats::Stats;

pub(crate) async fn run(flags: &GuardFlags) -> Result<()> {
    let settings = GuardSettings::load(flags)?;
    settings.upstream()?;
    let daemon = Daemon::start(settings.common.fixed.clone())?;
    let guard_state = daemon.data_dir.guard_state()?;
    if let Some(redis) = &daemon.fixed.redis {
        guard_state.share(redis.client());
    }
    let streams = Streams::new(daemon.fixed.connections, daemon.stopping.clone());
    guard_state.set_caps(settings.common.caps.clone());
    let stats = Arc::new(Stats::new()?);
    let server = GuardServer::new(GuardConfig::new(&settings, &guard_state, &streams, &stats)?);

    let admin = admin::usage::router(guard_state.clone(), server.clone());
    let engine = Engine::GuardState(guard_state.clone());
    let running = daemon.run(
        DaemonParts {
            name: "guard",
            handler: server.clone(),
            engine,
            admin,
            stats: stats.clone(),
            serves_without_redis: settings.fails_open,
        },
        |fixed| {
            let mut settings = GuardSettings::load(flags)?;
            settings.common.keep(fixed);
            server.replace(GuardConfig::new(&settings, &guard_state, &streams, &stats)?);
            guard_state.set_caps(settings.common.caps);
            Ok(())
        },
    );
    running.await
}
