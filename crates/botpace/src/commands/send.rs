use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Error, Result, ensure};
use axum::body::Body;
use botpace_outbox::{Form, JobState, Order, Submitted, Survey};
use botpace_tower::Pacer;
use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use tracing::level_filters::LevelFilter;

use super::jobs::{report, watch};
use super::order;
use crate::cli::SendFlags;
use crate::config::GatewaySettings;
use crate::gateway::{Routes, Routing};
use crate::logging::{self, LogFormat};
use crate::session::{Need, Session};
use crate::stats::Stats;
use crate::terminal::{count, local, seconds, write_json, write_table};

/// Long enough for a second try after a mishap, and short enough for a daily script.
const SAME_WITHIN: &str = "12h";
const SLOTS_SHOWN: usize = 10;

pub(crate) async fn run(flags: &SendFlags) -> Result<()> {
    logging::start(LogFormat::Text, LevelFilter::WARN)?;
    let order = order::order(flags)?;
    let list = flags.to.as_deref().map(order::list).transpose()?;
    if flags.dry_run {
        let survey = survey(flags, &order, list.as_ref())?;
        return if flags.json { write_json(&survey) } else { Ok(write_survey(&survey)?) };
    }
    ensure!(
        order.token.is_some() || order.bot.is_some(),
        "set BOTPACE_TOKEN to the bot's token, or pass --bot"
    );
    let files = if order.media.is_empty() {
        Vec::new()
    } else {
        survey(flags, &order, list.as_ref())?.files
    };

    let session =
        Session::open(&flags.gateway, if flags.detach { Need::Storing } else { Need::Sending })
            .await?;
    let sent = send(flags, &session, &order, list.as_ref(), &files).await;
    session.close().await;
    sent
}

fn survey(flags: &SendFlags, order: &Order, list: Option<&File>) -> Result<Survey> {
    let (settings, mut order) = (GatewaySettings::load(&flags.gateway.to_serve())?, order.clone());
    let routes = Routes::new(Routing::new(&settings, &Pacer::new(), &Stats::new()?.into())?);
    routes.fill_in(&mut order).map_err(Error::msg)?;
    Ok(botpace_outbox::survey(&routes, &order, list, &|it| order::size_of(&order, it))?)
}

async fn send(
    flags: &SendFlags,
    session: &Session,
    order: &Order,
    list: Option<&File>,
    files: &[String],
) -> Result<()> {
    match (session.is_temporary(), flags.detach) {
        (true, true) => eprintln!("No gateway is running, so the job waits for `botpace serve`."),
        (true, false) => eprintln!(
            "No gateway is running, so this command sends the job itself. If it is stopped, run it again to resume."
        ),
        (false, _) => check_upstream(flags, session).await?,
    }
    let submitted = submit(flags, session, order, list, files).await?;
    let job = &submitted.job;
    match &submitted.survey {
        Some(survey) => eprintln!("Job {}: {}", job.id, summary(survey).join("\n")),
        None if job.finished_at.is_none() => {
            eprintln!("This is job {}, which goes on where it was.", job.id);
        }
        None => eprintln!(
            "This is job {}, which has ended, so nothing is sent. Pass --again to repeat it.",
            job.id
        ),
    }
    let is_later = job.state == JobState::Scheduled;
    if is_later {
        eprintln!("It starts at {}.", local(&job.starts_at));
    }
    if flags.detach || is_later && !session.is_temporary() {
        return if flags.json { write_json(&submitted) } else { Ok(()) };
    }
    report(session, &watch(session, job.id).await?, flags.json).await
}

/// A job that was meant for a sandbox must not reach the platform through a gateway that happens to
/// run.
async fn check_upstream(flags: &SendFlags, session: &Session) -> Result<()> {
    let status: Value = session.client.get("/v1/status").await?;
    for (target, url) in flags.gateway.upstream.iter().filter_map(|flag| flag.split_once('=')) {
        let (platform, origin) =
            target.split_once('.').map_or((target, None), |(a, b)| (a, Some(b)));
        let origins = status["upstreams"][platform.trim().to_lowercase()].as_object();
        let mut theirs =
            origins.into_iter().flatten().filter(|(name, _)| origin.is_none_or(|it| it == *name));
        ensure!(
            theirs.all(|(_, theirs)| theirs == url.trim().trim_end_matches('/')),
            "a gateway is running, and it has another upstream for {platform}: leave out --upstream, \
             or pass another --data-dir"
        );
    }
    Ok(())
}

async fn submit(
    flags: &SendFlags,
    session: &Session,
    order: &Order,
    list: Option<&File>,
    files: &[String],
) -> Result<Submitted> {
    let mut form = Form::default();
    form.text("job", serde_json::to_string(order)?);
    list.into_iter().try_for_each(|list| form.file("recipients", "list", list))?;
    for name in files {
        form.file("file", name, &File::open(name).with_context(|| format!("cannot read {name}"))?)?;
    }
    let is_once = !flags.again && flags.test.is_none();
    let query = if is_once { format!("?unless_sent_within={SAME_WITHIN}") } else { String::new() };
    let (request, (content_type, body)) =
        (session.client.request(Method::POST, &format!("/v1/jobs{query}")), form.finish());
    let request =
        flags.key.iter().fold(request, |request, key| request.header("idempotency-key", key));
    session.client.ask(request.header(CONTENT_TYPE, content_type), Body::new(body)).await
}

fn summary(survey: &Survey) -> Vec<String> {
    let (recipients, duplicates) = (count(survey.recipients), count(survey.duplicates));
    let (calls, time) = (count(survey.calls), seconds(survey.estimated_seconds));
    let noun = if survey.calls == 1 { "call" } else { "calls" };
    let mut lines = vec![format!(
        "{recipients} to send, {duplicates} dropped as duplicates, {calls} {noun} in about {time}."
    )];
    if survey.duplicates > survey.recipients {
        lines.push("To send a chat each of its rows, pass --posts.".to_owned());
    }
    lines.extend(
        survey
            .estimated_stars
            .map(|stars| format!("It costs about {stars} Stars each time it runs.")),
    );
    lines.extend(survey.reminder.clone());
    lines.extend(survey.warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines
}

fn write_survey(survey: &Survey) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    writeln!(out, "{}\n", summary(survey).join("\n"))?;
    write_table(out, survey.preview.iter().map(|it| [it.chat_id.clone(), it.text.clone()]))?;
    if !survey.runs.is_empty() {
        writeln!(out, "\nIts next runs:")?;
        write_table(out, survey.runs.iter().map(|run| [local(run)]))?;
    }
    if !survey.slots.is_empty() {
        writeln!(out, "\nIts first slots (--json lists more):")?;
        write_table(
            out,
            survey.slots.iter().take(SLOTS_SHOWN).map(|it| [local(&it.at), it.chat_id.clone()]),
        )?;
    }
    writeln!(out, "\nIt would start at {}. Nothing was sent.", local(&survey.starts_at))
}
