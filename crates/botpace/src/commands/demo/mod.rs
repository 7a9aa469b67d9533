//! A sandbox, a gateway in front of it and some traffic, in one process that keeps nothing.

mod traffic;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::admin::{self, AdminState, Client};
use crate::cli::DemoFlags;
use crate::config::{
    DEFAULT_CONNECTIONS, DaemonFlags, GatewaySettings, InstanceFlags, NamedBot, ServeFlags, Speed,
};
use crate::daemon::Daemon;
use crate::gateway::{DeliveryMode, Gateway};
use crate::net::listener::{Address, Listener};
use crate::net::timeouts::Timeouts;
use crate::net::upstream::Proxy;
use crate::sandbox::{Sandbox, Timing};

const TIMING: Timing = Timing {
    latency: Duration::from_millis(20),
    jitter: Duration::from_millis(5),
    work: Duration::ZERO,
};
/// The name of each bot, and its token, which only the sandbox takes.
const BOTS: [(&str, &str); 2] = [("shop", "7001:demo"), ("alerts", "7002:demo")];

pub(crate) async fn run(flags: DemoFlags) -> Result<()> {
    let (dir, free) =
        (tempfile::tempdir().context("cannot make a data directory")?, Address::loopback(0));
    let (mut upstream, mut sandboxes) = (Vec::new(), Vec::new());
    for platform in botpace_platforms::all() {
        let profile = platform.profile()?;
        let sandbox = Sandbox::new(profile, platform.imitation(), TIMING, Speed::default(), false);
        let listener = Listener::bind(free)?;
        upstream.push(format!("{}=http://{}", platform.name(), listener.address));
        sandboxes.push(listener.address);
        listener.spawn(sandbox.into_router(), DEFAULT_CONNECTIONS, Timeouts::default());
    }
    let instance = InstanceFlags {
        config: None,
        data_dir: Some(dir.path().into()),
        admin_token: flags.admin_token,
    };
    let (listen, admin_listen) = (Some(free), flags.admin_listen.or(Some(free)));
    let daemon = DaemonFlags { listen, admin_listen, instance, ..DaemonFlags::default() };
    let mut settings =
        GatewaySettings::load(&ServeFlags { upstream, daemon, ..Default::default() })?;
    settings.common.upstream.proxy = Proxy::None;
    for (name, token) in BOTS {
        let platform = botpace_platforms::DEFAULT.name().to_owned();
        let id = token.split(':').next().unwrap_or_default().to_owned();
        for it in settings.platforms.iter_mut().filter(|it| it.name == platform) {
            it.usual.audience = it.usual.dialect().and_then(|dialect| dialect.audience_rules());
            it.bots.insert(id.clone(), it.usual.clone());
        }
        let bot = NamedBot { platform, label: id.clone(), id, token: Some(token.to_owned()) };
        settings.bots.insert(name.to_owned(), bot);
    }

    let daemon = Daemon::start(settings.common.startup.clone())?;
    let gateway = Gateway::new(settings, &daemon.data_dir)?;
    gateway.open_outbox_now(&daemon.data_dir, DeliveryMode::OnRequest).await?;
    let (address, dashboard) = daemon.addresses();
    writeln!(io::stdout(), "dashboard listening on http://{dashboard}")?;
    eprintln!(
        "Open the dashboard in a browser. Every platform is imitated, so nothing leaves this machine. Ctrl-C stops the demo."
    );
    let traffic = traffic::DemoTraffic {
        sandbox: Client::new(*sandboxes.first().context("there is no platform")?, None),
        gateway: Client::new(address, None),
        admin: Client::new(dashboard, daemon.startup.admin_token.clone()),
    };
    let (state, admin) = (AdminState::of_gateway(&gateway, false), admin::gateway_router(&gateway));
    tokio::select! {
        stopped = daemon.run(gateway, state, admin, |_| Ok(Vec::new())) => stopped,
        Err(error) = traffic.play() => Err(error.context("the demo's traffic failed")),
    }
}
