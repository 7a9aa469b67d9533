use anyhow::Result;

use crate::admin::{self, Engine};
use crate::cli::ServeFlags;
use crate::config::GatewaySettings;
use crate::daemon::{Daemon, Work};
use crate::gateway::{Gateway, Routing};

pub(crate) async fn run(flags: &ServeFlags) -> Result<()> {
    let settings = GatewaySettings::load(flags)?;
    let daemon = Daemon::start(settings.common.fixed.clone())?;
    let pacer = daemon.data_dir.pacer()?;
    pacer.set_caps(settings.common.caps.clone());
    let gateway = Gateway::new(Routing::new(&settings, &pacer)?);

    let engine = Engine::Pacer(pacer.clone());
    let work = Work {
        name: "gateway",
        site: gateway.clone(),
        engine,
        admin: admin::learned::router(pacer.clone()),
    };
    let running = daemon.run(work, |fixed| {
        let mut settings = GatewaySettings::load(flags)?;
        settings.common.keep(fixed);
        gateway.replace(Routing::new(&settings, &pacer)?);
        pacer.set_caps(settings.common.caps);
        Ok(())
    });
    running.await
}
