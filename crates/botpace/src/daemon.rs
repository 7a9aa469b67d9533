//! The life of a gateway or a guard: it takes its directory and its ports, serves, reloads and
//! stops.

use std::net::SocketAddr;

use anyhow::{Result, bail};
use axum::Router;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use crate::admin::{self, AdminState, Engine};
use crate::config::StartupSettings;
use crate::data_dir::{DataDir, DirLock};
use crate::logging;
use crate::net::listener::{Handler, Listener};
use crate::reload::{Reloaded, Reloads};
use crate::signals::{SignalRequest, Signals};

pub(crate) struct Daemon {
    pub(crate) startup: StartupSettings,
    pub(crate) data_dir: DataDir,
    pub(crate) stopping: CancellationToken,
    signals: Signals,
    front: Listener,
    back: Listener,
}

impl Daemon {
    pub(crate) fn start(startup: StartupSettings) -> Result<Self> {
        logging::start(startup.log_format, LevelFilter::INFO)?;
        let signals = Signals::catch()?;
        let data_dir = match DataDir::claim(&startup.data_dir)? {
            DirLock::Ours(data_dir) => data_dir,
            DirLock::Taken(holder) => bail!(
                "another botpace{} is using {}: stop it, or pass another --data-dir",
                holder.map(|holder| format!(" (process {})", holder.pid)).unwrap_or_default(),
                startup.data_dir.display(),
            ),
        };
        let front = match Listener::inherited()? {
            Some(socket) if socket.address != startup.listen.0 => {
                let (passed, unused) = (socket.address, startup.listen.0);
                tracing::warn!(
                    "systemd's socket on {passed} takes the place of `listen` ({unused})"
                );
                socket
            }
            Some(socket) => socket,
            None => Listener::bind(startup.listen)?,
        };
        let back = Listener::bind(startup.admin_listen)?;
        Ok(Self { startup, data_dir, stopping: CancellationToken::new(), signals, front, back })
    }

    /// Where callers connect, and where the admin API listens.
    pub(crate) fn addresses(&self) -> (SocketAddr, SocketAddr) {
        (self.front.address, self.back.address)
    }

    /// Serves until it is told to stop. The engine outlives a reload, and with it every counter.
    /// `admin` has the admin routes beyond those that every daemon has. `reload` puts the config in
    /// force again, and returns the changed keys that it could not.
    pub(crate) async fn run(
        self,
        handler: impl Handler,
        mut state: AdminState,
        admin: Router,
        reload: impl Fn(&StartupSettings) -> Result<Vec<&'static str>>,
    ) -> Result<()> {
        let Self { startup, mut data_dir, stopping, mut signals, front, back } = self;
        data_dir.announce(back.address, &startup.files)?;
        let (engine, history) = (state.engine.clone(), state.history.clone());
        front.announce(if matches!(engine, Engine::Guard(_)) { "guard" } else { "gateway" });
        back.announce("admin");

        (state.connections_turned_away, state.stopping) =
            (front.turned_away.clone(), stopping.clone());
        let (reloads, mut requests) = Reloads::new(state.started);
        state.reloads = reloads.clone();
        admin::spawn(back, state, admin, &startup);
        engine.ready().await;
        let serving = tokio::spawn(front.serve(
            handler,
            startup.connections,
            startup.timeouts,
            stopping.clone(),
        ));

        let reload = || {
            let ended = reload(&startup).map(|keys| Reloaded {
                config: startup.files.config.clone(),
                needs_restart: keys.into_iter().map(str::to_owned).collect(),
            });
            reloads.record(ended, engine.now())
        };
        loop {
            tokio::select! {
                Some(answer) = requests.recv() => drop(answer.send(reload())),
                signal = signals.next() => match signal {
                    SignalRequest::Reload => _ = reload(),
                    SignalRequest::Stop => break,
                },
            }
        }

        tracing::info!("stopping: calls in flight finish, and any that wait get a 429");
        stopping.cancel();
        drop(requests);
        tokio::select! {
            _ = async { tokio::join!(engine.close(), serving) } => {}
            () = sleep(startup.timeouts.shutdown) => tracing::warn!("gave up waiting for calls"),
            () = signals.stop() => tracing::warn!("stopping at once"),
        }
        tokio::join!(engine.flush(), history.flush());
        Ok(())
    }
}
