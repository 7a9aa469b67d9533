//! A gateway without its listener: the pacer, the outbox and the routes to the platforms.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use arc_swap::ArcSwap;
use botpace_outbox::{AudienceTracker, Error, Outbox, Setup};
use botpace_tower::Pacer;

use super::{Routes, Routing, shared_outbox};
use crate::config::GatewaySettings;
use crate::data_dir::{DataDir, LiftMarker};
use crate::history::History;
use crate::stats::{Role, Stats};

#[derive(Clone)]
pub(crate) struct Gateway {
    pub(crate) routes: Routes,
    pub(crate) pacer: Pacer,
    pub(crate) stats: Arc<Stats>,
    pub(crate) history: History,
    /// Where lists and files wait while they are read.
    pub(crate) spool_dir: Arc<Path>,
    settings: Arc<ArcSwap<GatewaySettings>>,
    outbox: Arc<OutboxCell>,
}

/// Live calls are served before the outbox is open, if its database comes up late.
struct OutboxCell {
    opened: OnceLock<Outbox>,
    /// Where the outbox is, for error messages.
    place: String,
    lift_marker: LiftMarker,
    tracker: AudienceTracker,
}

/// What an outbox does once it is open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DeliveryMode {
    /// It sends nothing.
    Idle,
    /// It sends the jobs that it is asked about.
    OnRequest,
    /// It sends every unfinished job.
    Running,
    /// It pauses every unfinished job as restored from a backup, and sends new ones.
    Paused,
}

impl Gateway {
    /// Carries on from the directory's journal. It has no outbox until [`Gateway::open_outbox`].
    pub(crate) fn new(settings: GatewaySettings, data_dir: &DataDir) -> Result<Self> {
        let (pacer, stats) = (data_dir.pacer()?, Arc::new(Stats::new(Role::Gateway)?));
        if let Some(redis) = &settings.common.startup.redis {
            pacer.share(redis.client(), redis.outage_share);
        }
        pacer.set_caps(settings.common.caps.clone());
        let tracker = AudienceTracker::default();
        let routes = Routes::new(Routing::new(&settings, &pacer, &stats, &tracker)?);
        let place = match &settings.postgres {
            Some(url) => format!("the outbox in {url}"),
            None => data_dir.outbox_path().display().to_string(),
        };
        let outbox = Arc::new(OutboxCell {
            opened: OnceLock::new(),
            place,
            lift_marker: data_dir.lift_marker(),
            tracker,
        });
        let spool_dir = settings.common.caps.spool_dir.as_path().into();
        let clock = pacer.clone();
        let history = History::new(
            data_dir.history_path(),
            stats.clone(),
            settings.common.history,
            move || clock.now(),
        );
        history.start();
        let settings = Arc::new(ArcSwap::from_pointee(settings));
        Ok(Self { routes, pacer, stats, history, spool_dir, settings, outbox })
    }

    /// The settings that are in force.
    pub(crate) fn settings(&self) -> Arc<GatewaySettings> {
        self.settings.load_full()
    }

    /// Opens the outbox where the settings put it, and does not wait for a database that is down.
    pub(crate) async fn open_outbox_now(
        &self,
        data_dir: &DataDir,
        mode: DeliveryMode,
    ) -> Result<()> {
        let (settings, routes) = (self.settings(), self.routes.clone());
        let setup = match &settings.postgres {
            Some(url) => shared_outbox::connect(url, &settings, routes).await,
            None => data_dir.outbox(settings.secret.as_deref(), routes),
        };
        self.open_outbox(setup, mode).await
    }

    /// Opens the outbox. If its storage could not be set up, the error says where that is.
    pub(crate) async fn open_outbox(&self, setup: Result<Setup>, mode: DeliveryMode) -> Result<()> {
        let opened = async { self.start_outbox(setup?, mode).await };
        opened.await.with_context(|| format!("cannot open {}", self.outbox.place))
    }

    pub(crate) fn outbox(&self) -> Result<&Outbox, Error> {
        let waiting = || Error::Storage("PostgreSQL has not been reached since the start".into());
        self.outbox.opened.get().ok_or_else(waiting)
    }

    /// Whether its outbox is in a database that it cannot reach.
    pub(crate) fn is_cut_off(&self) -> bool {
        self.outbox.opened.get().is_none_or(Outbox::is_cut_off)
    }

    /// Calls under way finish by the old settings. Returns the changed keys that take a restart.
    pub(crate) fn reload(&self, mut settings: GatewaySettings) -> Result<Vec<&'static str>> {
        let needs_restart = settings.revert_fixed_keys(&self.settings());
        self.routes.replace(Routing::new(
            &settings,
            &self.pacer,
            &self.stats,
            &self.outbox.tracker,
        )?);
        self.pacer.set_caps(settings.common.caps.clone());
        self.history.set_retention(settings.common.history);
        self.settings.store(Arc::new(settings));
        if let Ok(outbox) = self.outbox() {
            outbox.set_caps(self.settings().outbox_caps);
        }
        Ok(needs_restart)
    }

    /// Returns once the calls in flight have ended.
    pub(crate) async fn close(&self) {
        let close_outbox = async {
            if let Ok(outbox) = self.outbox() {
                outbox.close().await;
            }
        };
        tokio::join!(close_outbox, self.pacer.close());
        // The last live calls may have shown chats after the outbox closed. A failure is logged.
        if let Ok(outbox) = self.outbox() {
            _ = outbox.flush_audiences().await;
        }
    }

    async fn start_outbox(&self, mut setup: Setup, mode: DeliveryMode) -> Result<()> {
        let OutboxCell { opened, lift_marker, tracker, .. } = &*self.outbox;
        (setup.delivers, setup.tracker) = (mode != DeliveryMode::Idle, tracker.clone());
        let outbox = match Outbox::open(setup).await {
            Err(error @ Error::NotAlone) => {
                bail!("{error}: stop it, or give every node the same --redis")
            }
            other => other?,
        };
        outbox.set_caps(self.settings().outbox_caps);
        if mode == DeliveryMode::Paused {
            let jobs = outbox.pause_restored().await?;
            tracing::warn!(
                jobs,
                "paused every unfinished job: see `botpace jobs list --unfinished`"
            );
        }
        if mode != DeliveryMode::Idle && lift_marker.is_set() {
            outbox.recheck_pauses().await?;
            lift_marker.clear()?;
        }
        if matches!(mode, DeliveryMode::Running | DeliveryMode::Paused) {
            outbox.start().await?;
        }
        opened.get_or_init(|| outbox);
        Ok(())
    }
}
