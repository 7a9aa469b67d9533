use anyhow::{Result, bail};
use botpace_tower::Pacer;
use tokio::task::block_in_place;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::admin::{self, Access, Watched};
use crate::cli::ServeFlags;
use crate::config::{Fixed, Settings};
use crate::data_dir::{Claim, DataDir};
use crate::gateway::{Gateway, Routing};
use crate::listener::Listener;
use crate::logging;
use crate::signals::{Order, Signals};

const ADMIN_CONNECTIONS: usize = 256;

pub(crate) async fn run(flags: &ServeFlags) -> Result<()> {
    let settings = Settings::load(flags)?;
    let fixed = &settings.fixed;
    logging::start(fixed.log_format)?;
    let mut signals = Signals::catch()?;

    let mut data_dir = claim(fixed)?;
    let (front, back) = (Listener::bind(fixed.listen)?, Listener::bind(fixed.admin_listen)?);
    let pacer = data_dir.pacer()?;
    pacer.set_caps(settings.caps.clone());
    let gateway = Gateway::new(Routing::new(&settings, &pacer)?);
    data_dir.announce(back.address)?;
    front.announce("gateway");
    back.announce("admin");

    let stopping = CancellationToken::new();
    let watched = Watched {
        pacer: pacer.clone(),
        connections_turned_away: front.turned_away.clone(),
        stopping: stopping.clone(),
    };
    let admin = admin::router(watched, Access::new(back.address, fixed.admin_token.as_deref()));
    tokio::spawn(back.serve(admin, ADMIN_CONNECTIONS, fixed.timeouts, CancellationToken::new()));
    let serving = front.serve(gateway.clone(), fixed.connections, fixed.timeouts, stopping.clone());
    let serving = tokio::spawn(serving);

    while signals.next().await == Order::Reload {
        match block_in_place(|| reload(flags, fixed, &pacer, &gateway)) {
            Ok(()) => tracing::info!("reloaded the config"),
            Err(error) => tracing::error!("the old config stays in force: {error:#}"),
        }
    }

    tracing::info!(
        calls = pacer.calls(),
        "stopping: waiting calls get a 429, and those in flight finish"
    );
    stopping.cancel();
    tokio::select! {
        _ = async { tokio::join!(pacer.close(), serving) } => {}
        () = sleep(fixed.timeouts.shutdown) => tracing::warn!(calls = pacer.calls(), "gave up waiting for calls"),
        () = signals.stop() => tracing::warn!(calls = pacer.calls(), "stopping at once"),
    }
    pacer.flush().await;
    Ok(())
}

fn claim(fixed: &Fixed) -> Result<DataDir> {
    match DataDir::claim(&fixed.data_dir)? {
        Claim::Ours(data_dir) => Ok(data_dir),
        Claim::Taken(holder) => bail!(
            "another botpace{} is using {}: stop it, or pass another --data-dir",
            holder.map(|holder| format!(" (process {})", holder.pid)).unwrap_or_default(),
            fixed.data_dir.display(),
        ),
    }
}

/// The pacer stays, and with it every counter, queue and freeze.
fn reload(flags: &ServeFlags, fixed: &Fixed, pacer: &Pacer, gateway: &Gateway) -> Result<()> {
    let mut settings = Settings::load(flags)?;
    if settings.fixed != *fixed {
        tracing::warn!(
            "a change of listeners, admin token, data directory, log format, timeouts or \
             caps.connections takes a restart"
        );
    }
    settings.caps.spool_dir.clone_from(&fixed.data_dir);
    settings.reach.timeouts = fixed.timeouts;
    gateway.replace(Routing::new(&settings, pacer)?);
    pacer.set_caps(settings.caps);
    Ok(())
}
