//! The life of a gateway or a guard: it takes its directory and its ports, serves, reloads and stops.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Router;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use crate::admin::{self, Engine};
use crate::config::Fixed;
use crate::data_dir::{Claim, DataDir};
use crate::logging;
use crate::net::listener::{Listener, Site};
use crate::signals::{Order, Signals};
use crate::stats::Watch;

pub(crate) struct Daemon {
    pub(crate) fixed: Fixed,
    pub(crate) data_dir: DataDir,
    pub(crate) stopping: CancellationToken,
    signals: Signals,
    front: Listener,
    back: Listener,
}

/// What a daemon runs.
pub(crate) struct Work<S> {
    /// What its listener is announced as.
    pub(crate) name: &'static str,
    pub(crate) site: S,
    pub(crate) engine: Engine,
    pub(crate) watch: Arc<Watch>,
    /// Admin routes beyond those that every daemon has.
    pub(crate) admin: Router,
    pub(crate) serves_without_redis: bool,
}

impl Daemon {
    pub(crate) fn start(fixed: Fixed) -> Result<Self> {
        logging::start(fixed.log_format, LevelFilter::INFO)?;
        let signals = Signals::catch()?;
        let data_dir = match DataDir::claim(&fixed.data_dir)? {
            Claim::Ours(data_dir) => data_dir,
            Claim::Taken(holder) => bail!(
                "another botpace{} is using {}: stop it, or pass another --data-dir",
                holder.map(|holder| format!(" (process {})", holder.pid)).unwrap_or_default(),
                fixed.data_dir.display(),
            ),
        };
        let (front, back) = (Listener::bind(fixed.listen)?, Listener::bind(fixed.admin_listen)?);
        Ok(Self { fixed, data_dir, stopping: CancellationToken::new(), signals, front, back })
    }

    /// Where callers connect, and where the admin API listens.
    pub(crate) fn addresses(&self) -> (SocketAddr, SocketAddr) {
        (self.front.address, self.back.address)
    }

    /// Serves until it is told to stop. The engine outlives a reload, and with it every counter.
    pub(crate) async fn run(
        self,
        Work { name, site, engine, watch, admin, serves_without_redis }: Work<impl Site>,
        reload: impl Fn(&Fixed) -> Result<()>,
    ) -> Result<()> {
        let Self { fixed, mut data_dir, stopping, mut signals, front, back } = self;
        data_dir.announce(back.address)?;
        front.announce(name);
        back.announce("admin");

        let watched = admin::Watched {
            engine: engine.clone(),
            watch,
            connections_turned_away: front.turned_away.clone(),
            stopping: stopping.clone(),
            serves_without_redis,
            started: engine.now(),
        };
        admin::spawn(back, watched, admin, &fixed);
        engine.ready().await;
        let serving =
            tokio::spawn(front.serve(site, fixed.connections, fixed.timeouts, stopping.clone()));

        while signals.next().await == Order::Reload {
            match reload(&fixed) {
                Ok(()) => tracing::info!("reloaded the config"),
                Err(error) => tracing::error!("the old config stays in force: {error:#}"),
            }
        }

        tracing::info!("stopping: calls in flight finish, and any that wait get a 429");
        stopping.cancel();
        tokio::select! {
            _ = async { tokio::join!(engine.close(), serving) } => {}
            () = sleep(fixed.timeouts.shutdown) => tracing::warn!("gave up waiting for calls"),
            () = signals.stop() => tracing::warn!("stopping at once"),
        }
        engine.flush().await;
        Ok(())
    }
}
