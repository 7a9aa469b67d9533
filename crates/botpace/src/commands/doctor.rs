use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use http::Method;
use tokio::net::TcpStream;

use super::order::token;
use crate::admin::Client;
use crate::cli::{CheckFlags, DoctorFlags, Found, WhichDaemon};
use crate::config::{Config, GatewaySettings, GuardSettings, StartupSettings, guard};
use crate::data_dir::{DataDir, DirLock};
use crate::doctor::{self, CHECK_DISK, Finding, Report, Selection, Status};
use crate::gateway::{DeliveryMode, Gateway};
use crate::net::listener::Listener;
use crate::net::upstream::Connections;
use crate::terminal::{counted, write_json, write_table};

pub(crate) async fn run(DoctorFlags { platform, bot, json, settings }: DoctorFlags) -> Result<()> {
    let which = Selection { platform, bot, token: token() };
    let report = match running(&settings).await? {
        Some(client) => client.tell(Method::POST, "/v1/doctor", &which).await?,
        None if settings.is_of_guard()? => idle(examine_idle_guard(settings, &which).await?),
        None => idle(examine_idle_gateway(&settings, &which).await?),
    };
    if json { write_json(&report) } else { Ok(write_report(&report)?) }?;
    let failed = report.findings.iter().filter(|it| it.status == Status::Failed).count();
    ensure!(failed == 0, "{} failed", counted(failed as u64, "test"));
    Ok(())
}

/// The process that these flags lead to, if it is running.
async fn running(CheckFlags { limits, serve, .. }: &CheckFlags) -> Result<Option<Client>> {
    let mut daemon = WhichDaemon {
        profile: limits.profile.clone(),
        admin_listen: serve.daemon.admin_listen,
        json: false,
        instance: serve.daemon.instance.clone(),
    };
    // This flag also says where a process that is not running would listen.
    if let Some(address) = daemon.address()
        && TcpStream::connect(address).await.is_err()
    {
        daemon.admin_listen = None;
    }
    if !limits.limit.is_empty() {
        let config = Config::salvage(daemon.instance.config.as_deref())?;
        daemon.instance.data_dir = Some(config.data_dir(&daemon.instance, guard::LIMIT_DIR)?);
    }
    Ok(if let Found::Running(client) = daemon.find(false)? { Some(*client) } else { None })
}

fn idle(tested: Vec<Finding>) -> Report {
    let config = Finding::ok("config", "it is valid");
    Report { running: false, findings: [config].into_iter().chain(tested).collect() }
}

/// Opens the stores as a start would, and sends no job.
async fn examine_idle_gateway(flags: &CheckFlags, which: &Selection) -> Result<Vec<Finding>> {
    let settings = GatewaySettings::load(&flags.serve)?;
    let urls = settings.platforms.iter().flat_map(|platform| platform.origins.values());
    Connections::new(&settings.common.upstream, urls)?;
    let startup = settings.common.startup.clone();
    let mut findings = examine_ports(&startup);
    match claim(&startup).and_then(|dir| Ok((Gateway::new(settings, &dir)?, dir))) {
        Ok((gateway, data_dir)) => {
            match gateway.open_outbox_now(&data_dir, DeliveryMode::Idle).await {
                Ok(()) => findings.extend(doctor::examine_gateway(&gateway, which).await?),
                Err(error) => {
                    findings.extend(doctor::examine_all_but_outbox(&gateway, which).await?);
                    findings.push(doctor::outbox_failure(&gateway, format!("{error:#}")));
                }
            }
            gateway.close().await;
            gateway.pacer.flush().await;
        }
        Err(error) => findings.extend(unusable_directory(&error)),
    }
    Ok(findings)
}

async fn examine_idle_guard(flags: CheckFlags, which: &Selection) -> Result<Vec<Finding>> {
    let settings = GuardSettings::load(&flags.into_guard_flags())?.complete()?;
    let connections = Connections::new(&settings.common.upstream, settings.urls())?;
    let startup = &settings.common.startup;
    let mut findings = examine_ports(startup);
    match claim(startup).and_then(|dir| Ok((dir.guard_state()?, dir))) {
        Ok((state, _data_dir)) => {
            startup.redis.iter().for_each(|redis| state.share(redis.client()));
            findings.extend(doctor::examine_guard(&connections, &state, which).await?);
        }
        Err(error) => findings.extend(unusable_directory(&error)),
    }
    Ok(findings)
}

fn claim(startup: &StartupSettings) -> Result<DataDir> {
    match DataDir::claim(&startup.data_dir)? {
        DirLock::Ours(data_dir) => Ok(data_dir),
        DirLock::Taken(_) => bail!("another botpace is busy with {}", startup.data_dir.display()),
    }
}

fn unusable_directory(error: &anyhow::Error) -> [Finding; 2] {
    [
        Finding::failed("journal", format!("{error:#}"), CHECK_DISK),
        Finding::untested("the rest", "those tests need the data directory"),
    ]
}

fn examine_ports(startup: &StartupSettings) -> Vec<Finding> {
    let ports = [("listen", startup.listen), ("admin_listen", startup.admin_listen)];
    let findings = ports.map(|(key, address)| match Listener::bind(address) {
        Ok(_) => Finding::ok(key, format!("{} is free", address.0)),
        Err(error) => {
            let advice = format!(
                "Pass another --{}. If a botpace is running there, give this command its \
                 --data-dir or --admin-listen.",
                key.replace('_', "-")
            );
            Finding::failed(key, format!("{error:#}"), &advice)
        }
    });
    findings.into()
}

fn write_report(Report { running, findings }: &Report) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    let source = match running {
        true => "botpace is running, and has made these tests with its own settings.",
        false => "botpace is not running, so these tests use this command's settings.",
    };
    writeln!(out, "{source}\n")?;
    let rows = findings.iter().flat_map(|Finding { subject, status, detail, advice }| {
        let status = match status {
            Status::Ok => "ok",
            Status::Untested => "untested",
            Status::Failed => "FAILED",
        };
        let advice = advice.iter().map(|advice| [String::new(), String::new(), advice.clone()]);
        [[status.to_owned(), subject.clone(), detail.clone()]].into_iter().chain(advice)
    });
    write_table(out, rows)
}
