use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use tempfile::TempDir;
use tokio::net::TcpStream;

use super::order::token;
use crate::admin::Client;
use crate::cli::{CheckFlags, DoctorFlags, Found, WhichDaemon};
use crate::config::{Config, GatewaySettings, GuardSettings, StartupSettings, guard};
use crate::data_dir::{DataDir, DirLock, has_database};
use crate::doctor::{self, Report, Status, TestPlan, TestResult};
use crate::gateway::Gateway;
use crate::net::listener::{Address, Listener};
use crate::net::upstream::Connections;
use crate::terminal::{counted, write_json, write_table};

pub(crate) async fn run(DoctorFlags { platform, bot, json, settings }: DoctorFlags) -> Result<()> {
    let plan = TestPlan { platform, bot, token: token() };
    let mut silent = None;
    if let Some(address) = settings.serve.daemon.admin_listen.and_then(Address::if_fixed) {
        silent = TcpStream::connect(address).await.err().map(|_| address);
    }
    let report = match running(&settings, silent.is_none())? {
        Some(client) => {
            client.ping().await?;
            client.tell(Method::POST, "/v1/doctor", &plan).await?
        }
        None => {
            if let Some(address) = silent.filter(|_| !describes_a_start(&settings)) {
                bail!(
                    "nothing answers at {address}. If botpace should be running there, its log says \
                     why it is not, as in `journalctl -u botpace`. To test a start, pass its --config"
                );
            }
            let mut results = vec![TestResult::ok("config", "it loaded with no mistake")];
            results.extend(match settings.is_of_guard()? {
                true => examine_stopped_guard(settings, &plan).await?,
                false => examine_stopped_gateway(&settings, &plan).await?,
            });
            Report { running: false, results }
        }
    };
    if json { write_json(&report) } else { Ok(write_report(&report)?) }?;
    let failed = report.results.iter().filter(|it| it.status == Status::Failed).count();
    ensure!(failed == 0, "{} failed", counted(failed as u64, "test"));
    Ok(())
}

/// The process that these flags lead to, if it is running.
fn running(
    CheckFlags { limits, serve, .. }: &CheckFlags,
    by_address: bool,
) -> Result<Option<Client>> {
    let mut daemon = WhichDaemon {
        profile: limits.profile.clone(),
        admin_listen: serve.daemon.admin_listen.filter(|_| by_address),
        json: false,
        instance: serve.daemon.instance.clone(),
    };
    if !limits.limit.is_empty() {
        let config = Config::salvage(daemon.instance.config.as_deref())?;
        daemon.instance.data_dir = Some(config.data_dir(&daemon.instance, guard::LIMIT_DIR)?);
    }
    Ok(if let Found::Running(client) = daemon.find(false)? { Some(*client) } else { None })
}

/// Whether the flags are those of a start. If not, `--admin-listen` names a process that should be
/// running.
fn describes_a_start(CheckFlags { limits, serve, .. }: &CheckFlags) -> bool {
    let instance = &serve.daemon.instance;
    let has_files =
        instance.config.is_some() || instance.data_dir.is_some() || limits.profile.is_some();
    has_files
        || serve.daemon.listen.is_some()
        || !serve.upstream.is_empty()
        || !limits.limit.is_empty()
}

async fn examine_stopped_gateway(flags: &CheckFlags, plan: &TestPlan) -> Result<Vec<TestResult>> {
    let settings = GatewaySettings::load(&flags.serve)?;
    // A bad proxy or `ca_file` is told here, or the report would blame the data directory for it.
    let urls = settings.platforms.iter().flat_map(|platform| platform.origins.values());
    Connections::new(&settings.common.upstream, urls)?;
    let mut results = examine_ports(&settings.common.startup);
    let claimed = claim(&settings.common.startup.data_dir);
    match claimed.and_then(|dir| Ok((Gateway::new(settings, &dir.0)?, dir))) {
        Ok((gateway, (data_dir, _scratch))) => {
            results.extend(doctor::examine_gateway(&gateway, Some(&data_dir), plan).await?);
            gateway.close().await;
            gateway.pacer.flush().await;
        }
        Err(error) => results.extend(unusable_directory(&error)),
    }
    Ok(results)
}

async fn examine_stopped_guard(flags: CheckFlags, plan: &TestPlan) -> Result<Vec<TestResult>> {
    ensure!(flags.serve.proxy.is_none(), "a guard has no --proxy: set `proxy` in its config");
    let settings = GuardSettings::load(&flags.into_guard_flags())?.complete()?;
    let connections = Connections::new(&settings.common.upstream, settings.urls())?;
    let startup = &settings.common.startup;
    let mut results = examine_ports(startup);
    match claim(&startup.data_dir).and_then(|dir| Ok((dir.0.guard_state()?, dir))) {
        Ok((state, _data_dir)) => {
            startup.redis.iter().for_each(|redis| state.share(redis.client()));
            results.extend(doctor::examine_guard(&connections, &state, plan).await?);
        }
        Err(error) => results.extend(unusable_directory(&error)),
    }
    Ok(results)
}

/// A data directory that has never been used stays so, or it would get a secret key that the first
/// start has to match. A temporary directory in the same place is tested for it.
fn claim(path: &Path) -> Result<(DataDir, Option<TempDir>)> {
    let nearest = path.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
    let scratch = (!has_database(path)).then(|| TempDir::new_in(nearest)).transpose();
    let scratch = scratch.with_context(|| format!("cannot write in {}", nearest.display()))?;
    match DataDir::claim(scratch.as_ref().map_or(path, TempDir::path))? {
        DirLock::Ours(data_dir) => Ok((data_dir, scratch)),
        DirLock::Taken(_) => bail!("another botpace is busy with {}", path.display()),
    }
}

fn unusable_directory(error: &anyhow::Error) -> [TestResult; 2] {
    [
        doctor::journal_failure(format!("{error:#}")),
        TestResult::untested("the rest", "those tests need the data directory"),
    ]
}

fn examine_ports(startup: &StartupSettings) -> Vec<TestResult> {
    let ports = [("listen", startup.listen), ("admin_listen", startup.admin_listen)];
    // Both are held at once, in case they are the same.
    let bound = ports.map(|(key, address)| (key, address, Listener::bind(address)));
    let results = bound.iter().map(|(key, address, listener)| match listener {
        Ok(_) => TestResult::ok(key, format!("{} is free", address.0)),
        Err(error) => {
            let advice = format!(
                "Pass another --{}. If a botpace or its systemd socket has this port, give this \
                 command its --admin-listen.",
                key.replace('_', "-")
            );
            TestResult::failed(key, format!("{error:#}"), &advice)
        }
    });
    results.collect()
}

fn write_report(Report { running, results }: &Report) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    let source = match running {
        true => "botpace is running, so these tests use its settings, and not this command's.",
        false => "botpace is not running, so these tests use this command's settings.",
    };
    writeln!(out, "{source}\n")?;
    let rows = results.iter().flat_map(|TestResult { subject, status, detail, advice }| {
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
