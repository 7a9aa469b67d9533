//! How `send`, `jobs` and `audience` reach an outbox: through the running gateway, or through a temporary
//! gateway of their own, which has the same admin API and no port for bots.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep, timeout};

use crate::admin::{self, Client};
use crate::cli::GatewayFlags;
use crate::config::{Config, GATEWAY_DIR, GatewaySettings};
use crate::data_dir::{DataDir, DirLock, has_database};
use crate::gateway::{DeliveryMode, Gateway};
use crate::net::listener::{Address, Listener};

/// How long another process may hold the directory without saying where it listens.
const STARTING: Duration = Duration::from_secs(10);

pub(crate) struct Session {
    pub(crate) client: Client,
    temporary: Option<TemporaryGateway>,
}

struct TemporaryGateway {
    gateway: Gateway,
    shutdown: Duration,
    _data_dir: DataDir,
}

/// What a temporary gateway is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// It sends the jobs that it is asked about.
    Sending,
    /// It stores a job, and sends nothing.
    Storing,
    /// It works on the jobs that are there, and sends nothing.
    Looking,
}

impl Session {
    pub(crate) async fn open(flags: &GatewayFlags, need: Need) -> Result<Self> {
        let config = Config::read(flags.instance.config.as_deref())?;
        let token = config.admin_token(&flags.instance);
        let remote =
            |address| Ok(Self { client: Client::new(address, token.clone()), temporary: None });
        if let Some(address) = flags.admin_listen.and_then(Address::if_fixed) {
            return remote(address);
        }
        let (path, started) = (config.data_dir(&flags.instance, GATEWAY_DIR)?, Instant::now());
        if need == Need::Looking && !has_database(&path) {
            bail!("no gateway has used {}: pass its --data-dir or --admin-listen", path.display());
        }
        loop {
            match DataDir::claim(&path)? {
                DirLock::Ours(data_dir) => return Self::temporary(flags, data_dir, need).await,
                DirLock::Taken(Some(holder)) => return remote(holder.admin),
                DirLock::Taken(None) if started.elapsed() < STARTING => sleep(STARTING / 100).await,
                DirLock::Taken(None) => {
                    bail!("another botpace is busy with {}: try again", path.display())
                }
            }
        }
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    /// Lets a temporary gateway's calls in flight finish.
    pub(crate) async fn close(self) {
        if let Some(TemporaryGateway { gateway, shutdown, .. }) = &self.temporary {
            _ = timeout(*shutdown, gateway.close()).await;
            tokio::join!(gateway.pacer.flush(), gateway.history.flush());
        }
    }

    async fn temporary(flags: &GatewayFlags, mut data_dir: DataDir, need: Need) -> Result<Self> {
        let settings = GatewaySettings::load(&flags.to_serve())?;
        let startup = settings.common.startup.clone();
        let gateway = Gateway::new(settings, &data_dir)?;
        let mode = if need == Need::Sending { DeliveryMode::OnRequest } else { DeliveryMode::Idle };
        gateway.open_outbox_now(&data_dir, mode).await?;
        let listener = Listener::bind(startup.admin_listen)?;
        // Another command may join one that sends. It must not hand a job to one that does not.
        if need == Need::Sending {
            data_dir.announce(listener.address, &startup.files)?;
        }
        let client = Client::new(listener.address, startup.admin_token.clone());
        let state = admin::AdminState::of_gateway(&gateway, false);
        admin::spawn(listener, state, admin::gateway_router(&gateway), &startup);
        let temporary =
            TemporaryGateway { gateway, shutdown: startup.timeouts.shutdown, _data_dir: data_dir };
        Ok(Self { client, temporary: Some(temporary) })
    }
}
