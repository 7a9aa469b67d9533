use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use anyhow::{Error, Result, bail, ensure};
use botpace_core::Time;
use botpace_profile::Span;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::admin::insight::Search;
use crate::admin::{Client, with_query};
use crate::cli::HistoryFlags;
use crate::config::Config;
use crate::data_dir::{DataDir, DirLock, has_database};
use crate::history::{CallRow, Calls, Filter, History, Reader, Traffic};
use crate::terminal::{count, counted, local, write_json, write_table};

/// Where the history is read.
enum Source {
    Daemon(Client),
    /// The file itself, while nothing runs on its directory.
    File(DataDir),
}

pub(crate) async fn run(flags: HistoryFlags) -> Result<()> {
    let time = |text: &Option<String>| text.as_deref().map(moment).transpose();
    let search = Search {
        bot: flags.bot.clone(),
        chat: flags.chat.clone(),
        outcome: Some(flags.outcome.join(",")).filter(|it| !it.is_empty()),
        held_by: flags.held_by.clone(),
        since: time(&flags.since)?.or(flags.traffic.then(|| "1h".to_owned())),
        until: time(&flags.until)?,
        before: None,
        limit: Some(flags.limit),
    };
    let (source, out) = (Source::of(&flags)?, &mut io::stdout());
    if flags.traffic {
        let traffic = source.ask("traffic", &search, |it, filter, _| it.traffic(filter)).await?;
        return if flags.daemon.json {
            write_json(&traffic)
        } else {
            Ok(write_traffic(out, &traffic)?)
        };
    }
    let calls = source.ask("calls", &search, |it, filter, limit| it.calls(filter, limit)).await?;
    if flags.daemon.json { write_json(&calls) } else { Ok(write_calls(out, &calls)?) }
}

impl Source {
    fn of(HistoryFlags { daemon, .. }: &HistoryFlags) -> Result<Self> {
        let config = Config::read(daemon.instance.config.as_deref())?;
        let token = config.admin_token(&daemon.instance);
        if let Some(address) = daemon.address() {
            return Ok(Self::Daemon(Client::new(address, token)));
        }
        let path = daemon.data_dir(&config)?;
        ensure!(
            has_database(&path),
            "no gateway has used {}: pass its --data-dir or --admin-listen, or a guard's --profile",
            path.display()
        );
        Ok(match DataDir::claim(&path)? {
            DirLock::Taken(Some(holder)) => Self::Daemon(Client::new(holder.admin, token)),
            DirLock::Taken(None) => bail!("botpace is still starting: try again"),
            DirLock::Ours(data_dir) => Self::File(data_dir),
        })
    }

    async fn ask<T: serde::de::DeserializeOwned + Send + 'static>(
        &self,
        route: &str,
        search: &Search,
        read: fn(&Reader<'_>, &Filter, u32) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let (filter, limit) = (search.to_filter(now()).map_err(Error::msg)?, search.page_size());
        let client = match self {
            Self::Daemon(client) => client,
            Self::File(dir) => {
                return History::read_file(&dir.history_path(), now(), |it| {
                    read(it, &filter, limit)
                });
            }
        };
        let Search { bot, chat, outcome, held_by, since, until, .. } = search;
        let limit = Some(limit.to_string());
        let query = [
            ("bot", bot),
            ("chat", chat),
            ("outcome", outcome),
            ("held_by", held_by),
            ("since", since),
            ("until", until),
            ("limit", &limit),
        ];
        client
            .get(&with_query(
                &format!("/v1/history/{route}"),
                &query.map(|(name, it)| (name, it.as_deref())),
            ))
            .await
    }
}

fn now() -> Time {
    Time::EPOCH + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A time as the admin API takes it. One without an offset is in this machine's zone, and one
/// without a date is the last that has been.
fn moment(text: &str) -> Result<String> {
    let (text, zone) = (text.trim(), TimeZone::system());
    if text.parse::<Timestamp>().is_ok() || text.parse::<Span>().is_ok() {
        return Ok(text.to_owned());
    }
    let (now, padded) = (zone.to_datetime(Timestamp::now()), format!("{text:0>5}"));
    let wall_time = match (text.parse::<civil::DateTime>(), padded.parse::<civil::Time>()) {
        (Ok(time), _) => time,
        (_, Ok(time)) if time <= now.time() => now.date().to_datetime(time),
        (_, Ok(time)) => now.date().yesterday()?.to_datetime(time),
        _ => bail!(
            "write a time as 09:00, as \"2027-01-15 09:00\", or as a span before now, such as 2h"
        ),
    };
    Ok(zone.to_timestamp(wall_time)?.to_string())
}

fn write_calls(out: &mut impl Write, found: &Calls) -> io::Result<()> {
    if found.calls.is_empty() {
        writeln!(
            out,
            "No slow, refused or failed call matches. The history begins at {}.",
            local(&found.kept_since)
        )?;
    } else {
        let is_of_guard = found.calls.iter().any(|call| call.address.is_some());
        let (who, place) = if is_of_guard { ("CALLER", "ADDRESS") } else { ("BOT", "CHAT") };
        let header =
            ["TIME", who, "ROUTE", place, "OUTCOME", "WHY", "WAITED", "TOOK"].map(String::from);
        write_table(out, [header].into_iter().chain(found.calls.iter().map(cells)))?;
    }
    if found.total > found.calls.len() as u64 {
        writeln!(out, "These are the newest of {}. --limit lists more.", count(found.total))?;
    }
    if found.unlisted > 0 {
        writeln!(
            out,
            "In this time {} came too fast to be listed.",
            counted(found.unlisted, "more call")
        )?;
    }
    found.trimmed_at.iter().try_for_each(|at| {
        writeln!(out, "Some calls up to {} were removed, to stay within caps.history.", local(at))
    })
}

fn cells(call: &CallRow) -> [String; 8] {
    let why = [
        call.cause.clone(),
        call.retry_after_ms.map(|ms| format!("retry after {}", span(ms))),
        (call.queued_ms >= 1_000).then(|| format!("queued for {}", span(call.queued_ms))),
        call.held_by.as_ref().and_then(|limit| match &*call.outcome {
            "refused" => Some(format!("by {limit}")),
            _ => (call.waited_ms >= 1_000).then(|| format!("waited for {limit}")),
        }),
    ];
    [
        local(&call.at),
        call.names.shown().to_owned(),
        call.route.clone(),
        call.address.iter().chain([&call.chat]).cloned().collect::<Vec<_>>().join(" "),
        call.status.map_or(call.outcome.clone(), |status| format!("{} {status}", call.outcome)),
        why.into_iter().flatten().collect::<Vec<_>>().join(", "),
        span(call.queued_ms + call.waited_ms),
        span(call.took_ms),
    ]
}

fn write_traffic(out: &mut impl Write, traffic: &Traffic) -> io::Result<()> {
    let series = &traffic.series;
    let columns = [&series.attempts, &series.errors, &series.platform_429s, &series.own_429s];
    let row = |time: String, [calls, errors, theirs, own]: [u64; 4], wait: u64| {
        [time, count(calls), count(errors), count(theirs), count(own), span(wait.cast_signed())]
    };
    let steps = (0..series.attempts.len())
        .filter(|step| columns.iter().any(|it| it[*step] > 0))
        .map(|step| {
            let start = Timestamp::from_second(
                (series.from + step as u64 * series.step_seconds).cast_signed(),
            );
            row(
                local(&start.unwrap_or_default().to_string()),
                columns.map(|it| it[step]),
                series.wait_ms[step],
            )
        });
    let header =
        ["FROM", "CALLS", "ERRORS", "UPSTREAM 429S", "OWN 429S", "LONGEST WAIT"].map(String::from);
    let total = row(
        "In all".to_owned(),
        columns.map(|it| it.iter().sum()),
        series.wait_ms.iter().copied().max().unwrap_or(0),
    );
    write_table(out, [header].into_iter().chain(steps).chain([total]))?;
    if !traffic.refused_by_bot.is_empty() {
        let rows = traffic.refused_by_bot.iter().map(|it| {
            [it.names.shown().to_owned(), it.refusals.limit.clone(), count(it.refusals.calls)]
        });
        writeln!(out)?;
        write_table(
            out,
            [["WHO", "REFUSED BY", "CALLS"].map(String::from)].into_iter().chain(rows),
        )?;
    }
    traffic.trimmed_at.iter().try_for_each(|at| {
        writeln!(
            out,
            "Its traffic figures up to {} were removed, to stay within caps.history.",
            local(at)
        )
    })
}

fn span(millis: i64) -> String {
    match millis.unsigned_abs() {
        millis @ ..1_000 => format!("{millis}ms"),
        millis @ ..10_000 => format!("{:.1}s", millis as f64 / 1e3),
        millis => {
            humantime::format_duration(Duration::from_secs((millis + 500) / 1_000)).to_string()
        }
    }
}
