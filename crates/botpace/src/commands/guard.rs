use std::sync::Arc;

use anyhow::Result;

use crate::admin::{self, Engine};
use crate::config::{GuardFlags, GuardSettings};
use crate::daemon::{Daemon, Work};
use crate::guard::{Checkpoint, Sentry, Streams};
use crate::stats::Watch;

pub(crate) async fn run(flags: &GuardFlags) -> Result<()> {
    let settings = GuardSettings::load(flags)?;
    settings.upstream()?;
    let daemon = Daemon::start(settings.common.fixed.clone())?;
    let warden = daemon.data_dir.warden()?;
    if let Some(redis) = &daemon.fixed.redis {
        warden.share(redis.client());
    }
    let streams = Streams::new(daemon.fixed.connections, daemon.stopping.clone());
    warden.set_caps(settings.common.caps.clone());
    let watch = Arc::new(Watch::new()?);
    let sentry = Sentry::new(Checkpoint::new(&settings, &warden, &streams, &watch)?);

    let admin = admin::usage::router(warden.clone(), sentry.clone());
    let engine = Engine::Warden(warden.clone());
    let running = daemon.run(
        Work {
            name: "guard",
            site: sentry.clone(),
            engine,
            admin,
            watch: watch.clone(),
            serves_without_redis: settings.fails_open,
        },
        |fixed| {
            let mut settings = GuardSettings::load(flags)?;
            settings.common.keep(fixed);
            sentry.replace(Checkpoint::new(&settings, &warden, &streams, &watch)?);
            warden.set_caps(settings.common.caps);
            Ok(())
        },
    );
    running.await
}
