//! `jobs correct` and `jobs move`.

use anyhow::Result;
use botpace_outbox::{JobView, Kind, Move, Order, Recipient};
use http::Method;

use crate::admin::Client;
use crate::admin::jobs::Jobs;
use crate::cli::{CorrectFlags, MoveFlags};
use crate::commands::order;
use crate::commands::upload::{self, Rows};

pub(super) async fn correct(client: &Client, flags: &CorrectFlags) -> Result<JobView> {
    let path = format!("/v1/jobs/{}", flags.job.id);
    let (job, mut correction): (JobView, _) =
        (client.get(&path).await?, order::correction(&flags.message)?);
    let (media, time) = (order::media(&flags.media), &flags.time);
    correction.media = (flags.no_media || !media.is_empty()).then_some(media);
    correction.buttons = correction.buttons.or(flags.no_buttons.then(Vec::new));
    correction.copy.clone_from(&flags.media.copy);
    (correction.at, correction.cron) = (time.at.clone(), time.cron.clone());
    (correction.hours, correction.date_order) =
        (time.hours.clone(), time.date_order.map(Into::into));
    correction.zone = match &flags.zone {
        None if job.zone.is_none() => order::own_zone(time)?,
        zone => zone.clone(),
    };
    correction.recipients = flags.chat.iter().map(|chat| chat.as_str().into()).collect();
    (correction.condition, correction.from_next_run) =
        (flags.condition.clone(), flags.from_next_run);
    (correction.id_column, correction.encoding) =
        (flags.list.id_column.clone(), flags.list.encoding.clone());

    let (list, mut files) = (flags.to.as_deref().map(order::list).transpose()?, Order::default());
    let has_list = list.is_some() || !correction.recipients.is_empty();
    let rows = if has_list {
        // A new list may name other files for the old media.
        let by_row = job.media.iter().filter(|it| it.source.contains('{')).cloned().collect();
        files.media = correction.media.clone().unwrap_or(by_row);
        (files.id_column, files.encoding) =
            (correction.id_column.clone(), correction.encoding.clone());
        (files.recipients, files.condition) =
            (correction.recipients.clone(), flags.condition.clone().or(job.condition));
        Rows::List(list.as_ref())
    } else {
        files.media = correction.media.clone().unwrap_or_default();
        let of_audience = || format!("/v1/audiences/{}/export?platform={}", job.bot, job.platform);
        let is_unread = job.audience && job.counts.recipients == 0;
        Rows::Exported(
            client,
            if is_unread { of_audience() } else { format!("{path}/export?state=pending,failed") },
        )
    };
    let form = upload::form(&correction, list.as_ref(), &files, rows).await?;
    let job: JobView = client.upload(client.request(Method::PATCH, &path), form).await?;
    if job.kind == Kind::Schedule {
        let Jobs { jobs } = client.get("/v1/jobs?unfinished=true&limit=10000").await?;
        let fate = match has_list || flags.from_next_run {
            true => "stays as it is",
            false => {
                "gets a new message or new hours too, unless you pass --from-next-run. It keeps its time"
            }
        };
        for run in jobs.iter().filter(|run| run.parent == Some(job.id)) {
            eprintln!("The unfinished run, job {}, {fate}.", run.id);
        }
    } else if job.counts.sent > 0 && job.finished_at.is_some() {
        eprintln!("Nothing is left to send. `botpace jobs edit-sent` changes what has gone.");
    }
    Ok(job)
}

/// Also gives the zone in which to show the post's time.
pub(super) async fn move_post(
    client: &Client,
    flags: &MoveFlags,
) -> Result<(Recipient, Option<String>)> {
    let path = format!("/v1/jobs/{}", flags.post.job.id);
    let (job, mut to): (JobView, _) = (client.get(&path).await?, Move::default());
    (to.at, to.date_order) = (flags.at.clone(), flags.date_order.map(Into::into));
    to.zone = match &flags.zone {
        None if job.zone.is_none() => Some(order::machine_zone()?),
        zone => zone.clone(),
    };
    let path = format!("{path}/recipients/{}", flags.post.number.0);
    Ok((client.tell(Method::PATCH, &path, &to).await?, to.zone.or(job.zone)))
}
