//! How `send` and `jobs` reach an outbox: through the running gateway, or through a stand-in of their
//! own, which has the same admin API and no port for bots.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::admin::{self, Client, Engine};
use crate::cli::GatewayFlags;
use crate::config::{Config, GATEWAY_DIR, GatewaySettings};
use crate::data_dir::{Claim, DataDir, has_database};
use crate::gateway::{DeliveryMode, Station, shared_outbox};
use crate::net::listener::Listener;

/// How long another process may hold the directory without saying where it listens.
const STARTING: Duration = Duration::from_secs(10);

pub(crate) struct Session {
    pub(crate) client: Client,
    stand_in: Option<StandIn>,
}

struct StandIn {
    station: Station,
    patience: Duration,
    _data_dir: DataDir,
}

/// What a stand-in is for.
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
            |address| Ok(Self { client: Client::new(address, token.clone()), stand_in: None });
        if let Some(address) = flags.admin_listen.filter(|address| address.0.port() != 0) {
            return remote(address.0);
        }
        let (path, started) = (config.data_dir(&flags.instance, GATEWAY_DIR)?, Instant::now());
        if need == Need::Looking && !has_database(&path) {
            bail!("no gateway has used {}: pass its --data-dir or --admin-listen", path.display());
        }
        loop {
            match DataDir::claim(&path)? {
                Claim::Ours(data_dir) => return Self::stand_in(flags, data_dir, need).await,
                Claim::Taken(Some(holder)) => return remote(holder.admin),
                Claim::Taken(None) if started.elapsed() < STARTING => sleep(STARTING / 100).await,
                Claim::Taken(None) => {
                    bail!("another botpace is busy with {}: try again", path.display())
                }
            }
        }
    }

    pub(crate) fn is_standing_in(&self) -> bool {
        self.stand_in.is_some()
    }

    /// Lets a stand-in's calls in flight finish.
    pub(crate) async fn close(self) {
        if let Some(StandIn { station, patience, .. }) = &self.stand_in {
            _ = timeout(*patience, station.close()).await;
            station.pacer.flush().await;
        }
    }

    async fn stand_in(flags: &GatewayFlags, mut data_dir: DataDir, need: Need) -> Result<Self> {
        let settings = GatewaySettings::load(&flags.to_serve())?;
        let station = Station::new(&settings, &data_dir)?;
        let setup = match &settings.postgres {
            Some(url) => shared_outbox::connect(url, &settings, station.routes.clone()).await,
            None => data_dir.outbox(settings.secret.as_deref(), station.routes.clone()),
        };
        let mode = if need == Need::Sending { DeliveryMode::OnRequest } else { DeliveryMode::Idle };
        station.open_outbox(setup, mode).await?;
        let fixed = settings.common.fixed;
        let listener = Listener::bind(fixed.admin_listen)?;
        // Another command may join one that sends. It must not hand a job to one that does not.
        if need == Need::Sending {
            data_dir.announce(listener.address)?;
        }
        let client = Client::new(listener.address, fixed.admin_token.clone());
        let watched = admin::Watched {
            serves_without_redis: false,
            started: station.pacer.now(),
            engine: Engine::Gateway(station.clone()),
            watch: station.watch.clone(),
            connections_turned_away: Default::default(),
            stopping: CancellationToken::new(),
        };
        admin::spawn(listener, watched, admin::gateway_router(&station), &fixed);
        let stand_in = StandIn { station, patience: fixed.timeouts.shutdown, _data_dir: data_dir };
        Ok(Self { client, stand_in: Some(stand_in) })
    }
}
