use std::fs::File;

use anyhow::{Context, Error, Result, ensure};
use botpace_outbox::{AudienceView, Form, JobState, Order, Submitted, Survey};
use botpace_tower::Pacer;
use http::Method;
use serde_json::Value;
use tracing::level_filters::LevelFilter;

use super::audience::AudiencePath;
use super::jobs::{report, watch};
use super::order;
use super::survey::{summary, write_survey};
use super::upload::{self, Rows};
use crate::cli::SendFlags;
use crate::config::GatewaySettings;
use crate::gateway::{Routes, Routing};
use crate::logging::{self, LogFormat};
use crate::session::{Need, Session};
use crate::stats::{Role, Stats};
use crate::terminal::{in_zone, write_json};

/// Long enough for a second try after a mishap, and short enough for a daily script.
const SAME_WITHIN: &str = "12h";
const NO_TOKEN: &str = "set BOTPACE_TOKEN to the bot's token, or pass --bot";

pub(crate) async fn run(flags: &SendFlags) -> Result<()> {
    logging::start(LogFormat::Text, LevelFilter::WARN)?;
    let order = order::order(flags)?;
    let list = flags.to.as_deref().map(order::list).transpose()?;
    let has_bot = order.token.is_some() || order.bot.is_some();
    ensure!(has_bot || flags.dry_run && !flags.audience, NO_TOKEN);
    if flags.dry_run {
        let survey = survey(flags, &order, list.as_ref()).await?;
        return if flags.json { write_json(&survey) } else { Ok(write_survey(&survey)?) };
    }
    let session =
        Session::open(&flags.gateway, if flags.detach { Need::Storing } else { Need::Sending })
            .await?;
    let sent = send(flags, &session, &order, list.as_ref()).await;
    session.close().await;
    sent
}

/// Only the outbox knows whom a bot's jobs leave out. A list for a bot with no audience needs none.
async fn survey(flags: &SendFlags, order: &Order, list: Option<&File>) -> Result<Survey> {
    let audience = AudiencePath::named(order.bot.as_deref(), order.platform.as_deref());
    let Some(audience) = audience.ok().flatten() else { return survey_here(flags, order, list) };
    let session = match Session::open(&flags.gateway, Need::Looking).await {
        Err(_) if !order.audience => return survey_here(flags, order, list),
        opened => opened?,
    };
    let (client, path) = (&session.client, audience.to("", &[]));
    let surveyed = async {
        if !order.audience && client.get::<AudienceView>(&path).await.is_err() {
            return survey_here(flags, order, list);
        }
        let request = client.request(Method::POST, "/v1/jobs?dry_run=true");
        client.upload(request, form(&session, order, list).await?).await
    };
    let surveyed = surveyed.await;
    session.close().await;
    surveyed
}

fn survey_here(flags: &SendFlags, order: &Order, list: Option<&File>) -> Result<Survey> {
    let (settings, mut order) = (GatewaySettings::load(&flags.gateway.to_serve())?, order.clone());
    let routing = Routing::new(
        &settings,
        &Pacer::new(),
        &Stats::new(Role::Gateway)?.into(),
        &Default::default(),
    );
    let routes = Routes::new(routing?);
    routes.fill_in(&mut order).map_err(Error::msg)?;
    Ok(botpace_outbox::survey(&routes, &order, list, &|it| upload::size_of(&order.media, it))?)
}

async fn form(session: &Session, order: &Order, list: Option<&File>) -> Result<Form> {
    let mut rows = Rows::List(list);
    if order.audience {
        let audience = AudiencePath::named(order.bot.as_deref(), order.platform.as_deref())?;
        rows = Rows::Exported(&session.client, audience.context(NO_TOKEN)?.to("/export", &[]));
    }
    upload::form(order, list, order, rows).await
}

async fn send(
    flags: &SendFlags,
    session: &Session,
    order: &Order,
    list: Option<&File>,
) -> Result<()> {
    match (session.is_temporary(), flags.detach) {
        (true, true) => eprintln!("No gateway is running, so the job waits for `botpace serve`."),
        (true, false) => eprintln!(
            "No gateway is running, so this command sends the job itself. If it is stopped, run it again to resume."
        ),
        (false, _) => check_upstream(flags, session).await?,
    }
    let submitted = submit(flags, session, order, list).await?;
    let job = &submitted.job;
    match &submitted.survey {
        Some(survey) => eprintln!("Job {}: {}", job.id, summary(survey).join("\n")),
        None if job.finished_at.is_none() => {
            eprintln!(
                "This is job {}, which was started before. It goes on from where it stopped.",
                job.id
            );
        }
        None => eprintln!(
            "This is job {}, which has ended, so nothing is sent. Pass --again to repeat it.",
            job.id
        ),
    }
    let is_later = job.state == JobState::Scheduled;
    if is_later {
        let start = submitted.survey.as_ref().map_or(&job.starts_at, |survey| &survey.starts_at);
        eprintln!("It starts at {}.", in_zone(start, job.zone.as_deref()));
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
) -> Result<Submitted> {
    let is_once = !flags.again && flags.test.is_none();
    let query = if is_once { format!("?unless_sent_within={SAME_WITHIN}") } else { String::new() };
    let request = session.client.request(Method::POST, &format!("/v1/jobs{query}"));
    let request =
        flags.key.iter().fold(request, |request, key| request.header("idempotency-key", key));
    session.client.upload(request, form(session, order, list).await?).await
}
