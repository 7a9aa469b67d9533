//! The life of a gateway or a guard: it takes its directory and its ports, serves, reloads and stops.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Router;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use crate::admin::{self, Engine};
use crate::config::StartupSettings;
use crate::data_dir::{DataDir, DirLock};
use crate::logging;
use crate::net::listener::{Handler, Listener};
use crate::signals::{SignalRequest, Signals};
use crate::stats::Stats;

pub(crate) struct Daemon {
    pub(crate) fixed: StartupSettings,
    pub(crate) data_dir: DataDir,
    pub(crate) stopping: CancellationToken,
    signals: Signals,
    front: Listener,
    back: Listener,
}

/// What a daemon runs.
pub(crate) struct DaemonParts<S> {
    /// What its listener is announced as.
    pub(crate) name: &'static str,
    pub(crate) handler: S,
    pub(crate) engine: Engine,
    pub(crate) stats: Arc<Stats>,
    /// Admin routes beyond those that every daemon has.
    pub(crate) admin: Router,
    pub(crate) serves_without_redis: bool,
}

impl Daemon {
    pub(crate) fn start(fixed: StartupSettings) -> Result<Self> {
        logging::start(fixed.log_format, LevelFilter::INFO)?;
        let signals = Signals::catch()?;
        let data_dir = match DataDir::claim(&fixed.data_dir)? {
            DirLock::Ours(data_dir) => data_dir,
            DirLock::Taken(holder) => bail!(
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
        DaemonParts { name, handler, engine, stats, admin, serves_without_redis }: DaemonParts<
            impl Handler,
        >,
        reload: impl Fn(&StartupSettings) -> Result<()>,
    ) -> Result<()> {
        let Self { fixed, mut data_dir, stopping, mut signals, front, back } = self;
        data_dir.announce(back.address)?;
        front.announce(name);
        back.announce("admin");

        let state = admin::AdminState {
            engine: engine.clone(),
            stats,
            connections_turned_away: front.turned_away.clone(),
            stopping: stopping.clone(),
            serves_without_redis,
            started: engine.now(),
        };
        admin::spawn(back, state, admin, &fixed);
        engine.ready().await;
        let serving =
            tokio::spawn(front.serve(handler, fixed.connections, fixed.timeouts, stopping.clone()));

        while signals.next().await == SignalRequest::Reload {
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
