//! Opens an outbox that is kept in PostgreSQL.

use anyhow::{Context, Result, bail};
use botpace_outbox::{Error, Outbox, SecretKey, Setup};
use botpace_store::{Company, PostgresOutbox, PostgresUrl};
use tokio::task::spawn_blocking;

use super::Routes;
use crate::config::GatewaySettings;

pub(super) async fn open(
    url: &PostgresUrl,
    secret: &str,
    settings: &GatewaySettings,
    routes: Routes,
    delivers: bool,
) -> Result<Outbox> {
    let company =
        if settings.common.fixed.redis.is_some() { Company::Several } else { Company::Alone };
    let opened = async {
        let (url, tls) = (url.clone(), settings.common.reach.tls(url.may_use_tls())?);
        let storage = spawn_blocking(move || PostgresOutbox::open(url, tls, company)).await??;
        let mut setup = Setup::new(storage, SecretKey::new(secret), routes);
        setup.delivers = delivers;
        match Outbox::open(setup).await {
            Err(error @ Error::NotAlone) => {
                bail!("{error}: stop it, or give every node the same --redis")
            }
            opened => Ok(opened?),
        }
    };
    opened.await.with_context(|| format!("cannot open the outbox in {url}"))
}
