//! A gateway without its listener: the pacer, the outbox and the routes to the platforms.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use botpace_outbox::Outbox;
use botpace_tower::Pacer;

use super::{Routes, Routing, shared_outbox};
use crate::config::GatewaySettings;
use crate::data_dir::DataDir;
use crate::watch::Watch;

#[derive(Clone)]
pub(crate) struct Station {
    pub(crate) routes: Routes,
    pub(crate) pacer: Pacer,
    pub(crate) outbox: Outbox,
    pub(crate) watch: Arc<Watch>,
    /// Where lists and files wait while they are read.
    pub(crate) spool_dir: Arc<Path>,
}

impl Station {
    /// Carries on from what the directory holds.
    pub(crate) async fn open(
        settings: &GatewaySettings,
        data_dir: &DataDir,
        delivers: bool,
    ) -> Result<Self> {
        let (pacer, watch) = (data_dir.pacer()?, Arc::new(Watch::new()?));
        if let Some(redis) = &settings.common.fixed.redis {
            pacer.share(redis.client(), redis.outage_share);
        }
        let routes = Routes::new(Routing::new(settings, &pacer, &watch)?);
        let outbox = match (&settings.postgres, settings.secret.as_deref()) {
            (Some(url), Some(secret)) => {
                shared_outbox::open(url, secret, settings, routes.clone(), delivers).await?
            }
            (_, secret) => data_dir.outbox(secret, routes.clone(), delivers).await?,
        };
        let station = Self {
            routes,
            pacer,
            outbox,
            watch,
            spool_dir: settings.common.caps.spool_dir.as_path().into(),
        };
        station.set_caps(settings);
        Ok(station)
    }

    /// Calls under way finish by the old settings.
    pub(crate) fn reload(&self, settings: &GatewaySettings) -> Result<()> {
        self.routes.replace(Routing::new(settings, &self.pacer, &self.watch)?);
        self.set_caps(settings);
        Ok(())
    }

    /// Returns once the calls in flight have ended.
    pub(crate) async fn close(&self) {
        tokio::join!(self.outbox.close(), self.pacer.close());
    }

    fn set_caps(&self, settings: &GatewaySettings) {
        self.pacer.set_caps(settings.common.caps.clone());
        self.outbox.set_caps(settings.outbox_caps);
    }
}
