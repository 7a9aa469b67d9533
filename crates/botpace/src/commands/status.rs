use std::io::{self, Write};

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use super::freezes;
use super::jobs::{write_list, write_losses};
use super::order::token;
use crate::admin::Listing;
use crate::admin::insight::{Explained, Overview};
use crate::admin::jobs::Jobs;
use crate::cli::StatusFlags;
use crate::reload::Rejection;
use crate::stats::{BotView, Health};
use crate::terminal::{count, counted, local, one_line, seconds, word, write_json, write_table};

pub(crate) async fn run(flags: StatusFlags) -> Result<()> {
    let client = flags.daemon.connect(false)?;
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

fn write_overview(overview: Overview) -> io::Result<()> {
    let (out, Overview { role, version, totals, bots, .. }) = (&mut io::stdout().lock(), &overview);
    // A gateway of the first release gives no totals.
    let waiting = totals.waiting.max(overview.waiting as u64);
    let oldest = seconds(totals.oldest_waiting_seconds.max(overview.oldest_waiting_seconds));
    let queued = totals
        .queued
        .filter(|it| *it > 0)
        .map(|it| format!(" ({} queued)", count(it)))
        .unwrap_or_default();
    let queue = match waiting {
        0 => "no call is waiting".to_owned(),
        1 => format!("1 call{queued} has been waiting for {oldest}"),
        _ => format!("{} calls{queued} are waiting, the oldest for {oldest}", count(waiting)),
    };
    writeln!(out, "The {role} is running botpace {version}, and {queue}.")?;
    for (store, _) in overview.stores.iter().filter(|(_, works)| !**works) {
        writeln!(out, "Its store `{store}` is FAILING.")?;
    }
    if let Some(Rejection { at, error }) = &overview.rejected_config {
        let (at, error) = (local(at), one_line(error));
        writeln!(out, "It REJECTED a new config at {at}, and still uses the old one: {error}")?;
    }
    if !overview.needs_restart.is_empty() {
        writeln!(out, "These changes take a restart: {}.", overview.needs_restart.join(", "))?;
    }
    let noun = if role == "guard" { "caller" } else { "bot" };
    if bots.is_empty() {
        writeln!(out, "No {noun} has called since it started.")?;
    } else {
        write_bots(out, noun, bots)?;
    }
    if totals.bots > bots.len() {
        let (all, healthy) = (counted(totals.bots as u64, noun), totals.healthy_bots);
        writeln!(out, "These are {} of {all}, of which {healthy} are healthy.", bots.len())?;
    }
    for bot in bots {
        let verdict = Some(&bot.verdict).filter(|_| bot.health != Health::Healthy);
        for words in verdict.into_iter().chain(&bot.advice) {
            writeln!(out, "\n{}: {}", one_line(bot.names.shown()), one_line(words))?;
        }
    }
    let (listed, all) = (overview.freezes.len(), totals.freezes);
    if listed == 0 {
        return Ok(());
    }
    writeln!(out, "\n{}:", if role == "guard" { "Penalties" } else { "Frozen" })?;
    freezes::write_table(out, Listing { freezes: overview.freezes })?;
    if all > listed {
        writeln!(
            out,
            "These are {listed} of {}. `botpace freezes list` shows all.",
            count(all as u64)
        )?;
    }
    Ok(())
}

fn write_bots(out: &mut impl Write, noun: &str, bots: &[BotView]) -> io::Result<()> {
    let header = [
        "PLATFORM",
        &noun.to_uppercase(),
        "CALLS/MIN",
        "ERRORS/MIN",
        "429S/MIN",
        "RETRY_AFTER",
        "HEALTH",
    ];
    let rows =
        bots.iter().map(|BotView { names, last_minute, mean_retry_after, health, .. }| {
            let refusals = last_minute.platform_429s.saturating_add(last_minute.own_429s);
            let [calls, errors, refusals] =
                [last_minute.attempts, last_minute.errors, refusals].map(|it| count(it.into()));
            let retry_after = mean_retry_after.map_or("-".to_owned(), |mean| format!("{mean:.1}s"));
            [
                names.platform.clone(),
                names.shown().to_owned(),
                calls,
                errors,
                refusals,
                retry_after,
                word(health),
            ]
        });
    writeln!(out)?;
    write_table(out, [header.map(String::from)].into_iter().chain(rows))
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
