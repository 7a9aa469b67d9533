//! Jobs in words.

use std::io::{self, Write};

use anyhow::Result;
use botpace_outbox::{Counts, Explanation, JobView, Kind};

use crate::admin::Client;
use crate::admin::jobs::{Jobs, Recipients, Slots};
use crate::commands::survey::write_slots;
use crate::terminal::{count, in_zone, local, one_line, seconds, word, write_table};

const SHOWN: usize = 10;
/// A schedule's runs are looked for among this many of the newest jobs.
const RUNS_SOUGHT_AMONG: usize = 1_000;
const NAME_WIDTH: usize = 40;
const TEXT_WIDTH: usize = 60;

pub(crate) fn write_list(jobs: &[JobView]) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    if jobs.is_empty() {
        return writeln!(out, "There are no jobs.");
    }
    let rows = jobs.iter().map(|job| {
        let Counts { recipients, sent, pending, .. } = job.counts;
        let name = job.name.chars().take(NAME_WIDTH).collect();
        let [sent, pending, others] = [sent, pending, recipients - sent - pending].map(count);
        [
            job.id.to_string(),
            word(job.kind),
            state_with_losses(job),
            sent,
            pending,
            others,
            if is_damaged(job) { String::new() } else { start(job) },
            bot(job),
            name,
        ]
    });
    let header = ["ID", "KIND", "STATE", "SENT", "PENDING", "UNSENT", "START", "BOT", "NAME"];
    write_table(out, [header.map(String::from)].into_iter().chain(rows))
}

pub(super) fn start(job: &JobView) -> String {
    in_zone(&job.starts_at, job.zone.as_deref())
}

fn bot(job: &JobView) -> String {
    job.bot_name.as_ref().unwrap_or(&job.bot).clone()
}

/// Nothing is known of a job whose record is damaged, not even its platform.
fn is_damaged(job: &JobView) -> bool {
    job.platform.is_empty()
}

/// A queue is `done` whenever it is empty, which must not read as if all its calls had arrived.
fn state_with_losses(job: &JobView) -> String {
    match (job.kind, job.counts.lost()) {
        (Kind::Queue, lost @ 1..) => format!("{} ({} lost)", word(job.state), count(lost)),
        _ => word(job.state),
    }
}

/// The queues whose calls were acknowledged, and then not sent.
pub(crate) fn write_losses(queues: &[JobView]) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    writeln!(
        out,
        "Queued calls were LOST in the last 24 hours. `botpace jobs show ID` says which:"
    )?;
    let rows = queues.iter().map(|job| {
        let last = job.last_lost_at.as_deref().map(local).unwrap_or_default();
        [job.id.to_string(), bot(job), count(job.counts.lost()), last]
    });
    write_table(out, [["ID", "BOT", "LOST", "LAST"].map(String::from)].into_iter().chain(rows))
}

pub(super) async fn write_job(client: &Client, job: &JobView) -> Result<()> {
    if is_damaged(job) {
        return Ok(writeln!(io::stdout(), "{}", headline(job))?);
    }
    let Slots { slots } = client.get(&format!("/v1/jobs/{}/slots?limit={SHOWN}", job.id)).await?;
    let why: Explanation = client.get(&format!("/v1/jobs/{}/explanation", job.id)).await?;
    let (zone, joined) =
        (job.zone.as_deref(), |all: Vec<String>| (!all.is_empty()).then(|| all.join(", ")));
    let facts = [
        ("Name", Some(job.name.clone())),
        ("Bot", Some(format!("{} on {}", bot(job), job.platform))),
        ("Text", Some(job.text.clone()).filter(|text| !text.is_empty())),
        ("Copy of", job.copy.clone()),
        ("Media", joined(job.media.iter().map(|it| it.source.clone()).collect())),
        (
            "Buttons",
            joined(job.buttons.iter().map(|it| format!("{}={}", it.label, it.url)).collect()),
        ),
        ("To", job.audience.then(|| "the audience, as it is at the start".to_owned())),
        ("Where", job.condition.clone()),
        ("Schedule", job.cron.clone()),
        ("Zone", job.zone.clone().filter(|_| job.cron.is_none())),
        ("Hours", job.hours.clone()),
        ("Made from", job.parent.map(|parent| format!("job {parent}"))),
        ("Start", Some(start(job))),
        ("Estimate", (job.estimated_seconds > 0.0).then(|| seconds(job.estimated_seconds))),
        ("Time left", job.seconds_left.map(seconds)),
        ("Finished", job.finished_at.as_deref().map(|time| in_zone(time, zone))),
        ("Time", (why.seconds > 0.0).then_some(why.summary)),
        ("Duplicates", (job.duplicates > 0).then(|| count(job.duplicates))),
    ];
    let out = &mut io::stdout();
    writeln!(out, "{}\n", headline(job))?;
    write_table(out, facts.into_iter().filter_map(|(name, fact)| Some([name.to_owned(), fact?])))?;
    if !slots.is_empty() {
        writeln!(out, "\nNext:")?;
        write_slots(out, &slots, zone)?;
    }
    if job.kind == Kind::Schedule {
        let Jobs { jobs } = client.get(&format!("/v1/jobs?limit={RUNS_SOUGHT_AMONG}")).await?;
        let runs: Vec<_> =
            jobs.iter().filter(|run| run.parent == Some(job.id)).take(SHOWN).collect();
        if !runs.is_empty() {
            writeln!(out, "\nIts last runs:")?;
            write_table(out, runs.into_iter().map(|run| [start(run), headline(run)]))?;
        }
    }
    write_unsent(client, job).await
}

/// The first few that did not get the message, and why.
pub(super) async fn write_unsent(client: &Client, job: &JobView) -> Result<()> {
    if job.kind == Kind::Queue {
        return write_lost_calls(client, job).await;
    }
    if job.counts.failed + job.counts.unknown + job.counts.expired == 0 {
        return Ok(());
    }
    let path = format!("/v1/jobs/{}/recipients?state=failed,unknown,expired&limit={SHOWN}", job.id);
    let (Recipients { recipients }, out) = (client.get(&path).await?, &mut io::stdout());
    writeln!(out, "\nNot sent (`botpace jobs export {}` lists all):", job.id)?;
    Ok(write_table(
        out,
        recipients
            .into_iter()
            .map(|it| [it.chat_id, word(it.state), it.reason.unwrap_or_default()]),
    )?)
}

/// The first few calls that a queue has lost, each with its text, since its sender may not have it.
async fn write_lost_calls(client: &Client, job: &JobView) -> Result<()> {
    if job.counts.lost() == 0 {
        return Ok(());
    }
    let (id, states) = (job.id, "failed,unknown,expired,cancelled");
    let path = format!("/v1/jobs/{id}/recipients?state={states}&text=true&limit={SHOWN}");
    let (Recipients { recipients }, out) = (client.get(&path).await?, &mut io::stdout());
    writeln!(out, "\nNot sent (`botpace jobs export {id} --text` lists all):")?;
    let rows = recipients.into_iter().map(|it| {
        let [accepted, ended] = [it.accepted_at, Some(it.at)]
            .map(|time| time.as_deref().map(local).unwrap_or_default());
        let text = it.text.unwrap_or_default().chars().take(TEXT_WIDTH).collect();
        [it.chat_id, word(it.state), accepted, ended, text, it.reason.unwrap_or_default()]
    });
    let header = ["CHAT", "STATE", "ACCEPTED", "ENDED", "TEXT", "REASON"].map(String::from);
    Ok(write_table(out, [header].into_iter().chain(rows))?)
}

/// Such as `Job 7 is done: 118 sent, 2 failed.`
pub(super) fn headline(job: &JobView) -> String {
    let stars =
        job.stars_spent.zip(job.stars_cap).map(|(spent, cap)| format!(", {spent} of {cap} Stars"));
    let trouble = job.trouble.as_deref().map(|why| format!(" ({})", one_line(why)));
    let (state, tally) = (word(job.state), tally(job));
    format!(
        "Job {} is {state}{}: {tally}{}.",
        job.id,
        trouble.unwrap_or_default(),
        stars.unwrap_or_default()
    )
}

pub(super) fn tally(job: &JobView) -> String {
    match job.kind {
        Kind::Schedule if job.audience => return "each run goes to the audience".to_owned(),
        Kind::Schedule => {
            return format!("each run goes to a list of {}", count(job.counts.recipients));
        }
        _ => {}
    }
    let Counts { sent, pending, failed, unknown, expired, cancelled, .. } = job.counts;
    let others = [
        (pending, "pending"),
        (failed, "failed"),
        (unknown, "unknown"),
        (expired, "expired"),
        (cancelled.saturating_sub(job.left_out), "cancelled"),
        (job.left_out, "left out"),
    ];
    let shown =
        [(sent, "sent")].into_iter().chain(others.into_iter().filter(|(number, _)| *number > 0));
    shown.map(|(number, state)| format!("{} {state}", count(number))).collect::<Vec<_>>().join(", ")
}
