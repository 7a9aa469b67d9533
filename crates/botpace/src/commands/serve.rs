use anyhow::{Result, bail};

use crate::admin::{self, Engine};
use crate::cli::ServeFlags;
use crate::config::GatewaySettings;
use crate::daemon::{Daemon, Work};
use crate::gateway::Station;

pub(crate) async fn run(flags: &ServeFlags) -> Result<()> {
    let settings = GatewaySettings::load(flags)?;
    let daemon = Daemon::start(settings.common.fixed.clone())?;
    let station = Station::open(&settings, &daemon.data_dir, true).await?;
    station.outbox.start().await?;

    let (engine, admin) = (Engine::Gateway(station.clone()), admin::gateway_router(&station));
    let running = daemon.run(
        Work {
            name: "gateway",
            watch: station.watch.clone(),
            site: station.clone(),
            engine,
            admin,
            serves_without_redis: settings
                .common
                .fixed
                .redis
                .is_some_and(|it| it.outage_share.is_some()),
        },
        |fixed| {
            let mut settings = GatewaySettings::load(flags)?;
            settings.common.keep(fixed);
            station.reload(&settings)
        },
    );
    tokio::select! {
        stopped = running => stopped,
        // Its held calls would spend the other node's budget too, so all of it stops.
        () = station.outbox.superseded() => {
            bail!("another node has taken this one's place in the database: several need --redis")
        }
    }
}
