use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::timeout;

use crate::admin::{self, AdminState};
use crate::config::{GatewaySettings, ServeFlags};
use crate::daemon::Daemon;
use crate::gateway::{DeliveryMode, Gateway, shared_outbox};

/// How long the start waits for PostgreSQL, before live calls are served without it.
const FIRST_WAIT: Duration = Duration::from_secs(3);

pub(crate) async fn run(flags: &ServeFlags) -> Result<()> {
    let settings = GatewaySettings::load(flags)?;
    let daemon = Daemon::start(settings.common.startup.clone())?;
    let gateway = Gateway::new(settings, &daemon.data_dir)?;
    let settings = gateway.settings();
    let mode = if flags.start_paused { DeliveryMode::Paused } else { DeliveryMode::Running };
    let mut still_connecting = None;
    if let Some(url) = &settings.postgres {
        let routes = gateway.routes.clone();
        let mut connecting = Box::pin(shared_outbox::connect_when_up(url, &settings, routes));
        match timeout(FIRST_WAIT, &mut connecting).await {
            Ok(setup) => gateway.open_outbox(setup, mode).await?,
            Err(_) => still_connecting = Some(connecting),
        }
    } else {
        gateway.open_outbox_now(&daemon.data_dir, mode).await?;
    }

    let stopping = daemon.stopping.clone();
    let outbox_ends = async {
        if let Some(connecting) = still_connecting {
            let Some(setup) = stopping.run_until_cancelled(connecting).await else {
                return std::future::pending().await;
            };
            gateway.open_outbox(setup, mode).await?;
            tracing::info!("the outbox is open");
        }
        gateway.outbox()?.superseded().await;
        // Its held calls would spend the other node's budget too, so all of it stops.
        bail!(
            "another gateway has taken over this PostgreSQL database. To run several on it, give each the same --redis"
        )
    };
    let outage_share = daemon.startup.redis.as_ref().and_then(|redis| redis.outage_share);
    let state = AdminState::of_gateway(&gateway, outage_share.is_some());
    let running = daemon.run(gateway.clone(), state, admin::gateway_router(&gateway), |_| {
        gateway.reload(GatewaySettings::load(flags)?)
    });
    tokio::select! {
        stopped = running => stopped,
        failed = outbox_ends => failed,
    }
}
