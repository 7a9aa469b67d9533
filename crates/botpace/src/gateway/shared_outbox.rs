//! Connects to an outbox that is kept in PostgreSQL.

use std::time::Duration;

use anyhow::{Context, Result};
use botpace_outbox::{SecretKey, Setup};
use botpace_store::{NodeMode, OpenError, PostgresOutbox, PostgresUrl, Readiness};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::Routes;
use crate::config::GatewaySettings;

const TRY_EVERY: Duration = Duration::from_secs(1);

pub(crate) async fn connect(
    url: &PostgresUrl,
    settings: &GatewaySettings,
    routes: Routes,
) -> Result<Setup> {
    let mode = mode_of(settings);
    let key = SecretKey::new(settings.secret.as_deref().context("it needs a secret key")?);
    let (url, tls) = (url.clone(), settings.common.upstream.tls(url.may_use_tls())?);
    let storage = spawn_blocking(move || PostgresOutbox::open(url, tls, mode)).await??;
    Ok(Setup::new(storage, key, routes))
}

/// Connects, changes nothing, and tells what this node would find at its start.
pub(crate) async fn probe(url: &PostgresUrl, settings: &GatewaySettings) -> Result<Readiness> {
    let (url, tls) = (url.clone(), settings.common.upstream.tls(url.may_use_tls())?);
    let mode = mode_of(settings);
    Ok(spawn_blocking(move || PostgresOutbox::probe(url, tls, mode)).await??)
}

fn mode_of(settings: &GatewaySettings) -> NodeMode {
    if settings.common.startup.redis.is_some() { NodeMode::Several } else { NodeMode::Alone }
}

/// Tries until the server is up. A mistake such as a wrong password ends the wait.
pub(crate) async fn connect_when_up(
    url: &PostgresUrl,
    settings: &GatewaySettings,
    routes: Routes,
) -> Result<Setup> {
    let mut logged = String::new();
    loop {
        match connect(url, settings, routes.clone()).await {
            Err(error) if error.downcast_ref().is_some_and(OpenError::is_temporary) => {
                if logged != error.to_string() {
                    logged = error.to_string();
                    tracing::error!(
                        "waiting for {url}, and serving live calls meanwhile: {logged}"
                    );
                }
                sleep(TRY_EVERY).await;
            }
            connected => return connected,
        }
    }
}
