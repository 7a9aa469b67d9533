use std::io::{self, Write};

use anyhow::{Result, bail};
use http::Method;
use serde_json::{Value, json};

use super::freezes;
use super::jobs::{write_list, write_losses};
use super::order::token;
use crate::admin::insight::{Explained, Overview};
use crate::admin::jobs::Jobs;
use crate::admin::{Client, Listing};
use crate::cli::StatusFlags;
use crate::config::Config;
use crate::data_dir::{DataDir, DirLock, has_database};
use crate::stats::Health;
use crate::terminal::{count, one_line, seconds, word, write_json, write_table};

pub(crate) async fn run(flags: StatusFlags) -> Result<()> {
    let client = connect(&flags)?;
    if let Some(chat) = &flags.chat {
        let token = token().filter(|_| flags.bot.is_none());
        let question =
            json!({ "chat": chat, "bot": flags.bot, "token": token, "platform": flags.platform });
        let explained = client.tell(Method::POST, "/v1/explain", &question).await?;
        return if flags.daemon.json {
            write_json(&explained)
        } else {
            Ok(write_chat(&explained)?)
        };
    }
    let mut overview: Value = client.get("/v1/overview").await?;
    let is_gateway = overview["role"] == "gateway";
    let jobs_where = async |query: &str| match is_gateway {
        true => client.get::<Jobs>(&format!("/v1/jobs?{query}&limit=20")).await.map(|it| it.jobs),
        false => Ok(Vec::new()),
    };
    let (jobs, losses) = tokio::join!(jobs_where("unfinished=true"), jobs_where("lost=true"));
    if flags.daemon.json {
        overview["jobs"] = json!(jobs.ok());
        overview["queues_with_losses"] = json!(losses.ok());
        return write_json(&overview);
    }
    write_overview(serde_json::from_value(overview)?)?;
    let (jobs, losses) = (jobs?, losses?);
    if !losses.is_empty() {
        writeln!(io::stdout()).and_then(|()| write_losses(&losses))?;
    }
    if !jobs.is_empty() {
        writeln!(io::stdout()).and_then(|()| write_list(&jobs))?;
    }
    for job in &jobs {
        if let Some(trouble) = &job.trouble {
            writeln!(io::stdout(), "Job {}: {}", job.id, one_line(trouble))?;
        }
    }
    Ok(())
}

fn connect(StatusFlags { daemon, .. }: &StatusFlags) -> Result<Client> {
    let config = Config::read(daemon.instance.config.as_deref())?;
    let token = config.admin_token(&daemon.instance);
    if let Some(address) = daemon.address() {
        return Ok(Client::new(address, token));
    }
    let path = daemon.data_dir(&config)?;
    match has_database(&path).then(|| DataDir::claim(&path)).transpose()? {
        Some(DirLock::Taken(Some(holder))) => Ok(Client::new(holder.admin, token)),
        _ => bail!(
            "no botpace is running on {}: start one, or pass its --data-dir, --admin-listen or --profile",
            path.display()
        ),
    }
}

fn write_overview(overview: Overview) -> io::Result<()> {
    let (out, Overview { role, version, waiting, bots, .. }) =
        (&mut io::stdout().lock(), &overview);
    let queue = match waiting {
        0 => "no call is waiting".to_owned(),
        1 => format!("1 call has been waiting for {}", seconds(overview.oldest_waiting_seconds)),
        _ => format!(
            "{waiting} calls are waiting, the oldest for {}",
            seconds(overview.oldest_waiting_seconds)
        ),
    };
    writeln!(out, "The {role} is running botpace {version}, and {queue}.")?;
    for (store, _) in overview.stores.iter().filter(|(_, works)| !**works) {
        writeln!(out, "Its store `{store}` is FAILING.")?;
    }
    if bots.is_empty() {
        writeln!(out, "No bot has called yet.")?;
    } else {
        let header =
            ["PLATFORM", "BOT", "CALLS/MIN", "429S/MIN", "RETRY_AFTER", "HEALTH"].map(String::from);
        let rows = bots.iter().map(|it| {
            let name = it.name.clone().unwrap_or_else(|| it.bot.clone());
            let [calls, refusals] = [it.calls_per_minute, it.refusals_per_minute].map(count);
            [
                it.platform.clone(),
                name,
                calls,
                refusals,
                format!("{:.1}s", it.retry_after_average),
                word(it.health),
            ]
        });
        writeln!(out)?;
        write_table(out, [header].into_iter().chain(rows))?;
    }
    for bot in bots {
        let verdict = Some(&bot.verdict).filter(|_| bot.health != Health::Healthy);
        for words in verdict.into_iter().chain(&bot.advice) {
            writeln!(
                out,
                "\n{}: {}",
                one_line(bot.name.as_ref().unwrap_or(&bot.bot)),
                one_line(words)
            )?;
        }
    }
    if overview.freezes.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nFrozen:")?;
    freezes::write_table(out, Listing { freezes: overview.freezes })
}

fn write_chat(Explained { summary, kinds }: &Explained) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    writeln!(out, "{summary}\n")?;
    let rows = kinds.iter().map(|kind| {
        let limits = kind
            .limits
            .iter()
            .map(|it| format!("{} {}/{}", it.limit.name, it.used, it.limit.count));
        let next = kind
            .held_by
            .as_ref()
            .map_or("now".into(), |it| format!("in {} ({it})", seconds(kind.next_in_seconds)));
        [kind.kind.clone(), next, limits.collect::<Vec<_>>().join(", ")]
    });
    write_table(out, [["CALL", "NEXT", "USED"].map(String::from)].into_iter().chain(rows))
}
