//! Following a job to its end.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use botpace_outbox::{JobState, JobView};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep};

use super::showing::{headline, start, tally, write_unsent};
use crate::admin::Unavailable;
use crate::session::Session;
use crate::signals::Signals;
use crate::terminal::{one_line, seconds, write_json};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Where there is no terminal for a bar, a line is written this often.
const LINE_EVERY: Duration = Duration::from_secs(10);
const LONGEST_STALL: Duration = Duration::from_secs(5 * 60);

/// Returns when the job has ended or paused.
pub(crate) async fn watch(session: &Session, id: i64) -> Result<JobView> {
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        _ = write!(out, "{:.1}/s", state.per_sec());
    };
    let style = ProgressStyle::with_template(
        "{bar:30} {human_pos}/{human_len}  {rate}  {prefix}{wide_msg}",
    )?;
    let bar = ProgressBar::no_length().with_style(style.with_key("rate", rate));
    let mut signals = Signals::catch()?;
    tokio::select! {
        job = show_progress(session, id, &bar) => job,
        () = signals.stop() => {
            bar.finish_and_clear();
            ensure!(session.is_temporary(), "stopped watching. The gateway goes on with job {id}");
            bail!("stopped. Run the same command again to resume job {id}");
        }
    }
}

async fn show_progress(session: &Session, id: i64, bar: &ProgressBar) -> Result<JobView> {
    let (mut last_line, mut is_timed) = (Instant::now(), false);
    loop {
        let job = fetch_job(session, id, bar).await?;
        if !is_going(&job) && (job.state == JobState::Paused || job.counts.pending == 0) {
            bar.finish_and_clear();
            return Ok(job);
        }
        bar.set_length(job.counts.recipients);
        bar.set_position(job.counts.recipients - job.counts.pending);
        // What was sent before, or the wait for the start, says nothing of the rate.
        if !std::mem::replace(&mut is_timed, job.state == JobState::Running) {
            bar.reset_eta();
        }
        let left = job.seconds_left.map(seconds);
        bar.set_prefix(left.as_ref().map(|left| format!("{left} left  ")).unwrap_or_default());
        bar.set_message(match (&job.trouble, job.state) {
            (Some(trouble), _) => one_line(trouble),
            (None, JobState::Scheduled) => format!("starts at {}", start(&job)),
            (None, _) => tally(&job),
        });
        if bar.is_hidden() && job.state == JobState::Running && last_line.elapsed() >= LINE_EVERY {
            let left = left.map(|left| format!(", about {left} left")).unwrap_or_default();
            eprintln!("{} {:.1}/s{left}.", headline(&job), bar.per_sec());
            last_line = Instant::now();
        }
        sleep(LOOK_EVERY).await;
    }
}

/// The job outlasts a stall of the storage, so its watcher does too.
async fn fetch_job(session: &Session, id: i64, bar: &ProgressBar) -> Result<JobView> {
    let (started, mut has_warned) = (Instant::now(), false);
    loop {
        let error = match session.client.get(&format!("/v1/jobs/{id}")).await {
            Ok(job) => return Ok(job),
            Err(error) => error,
        };
        let is_stall = error.is::<Unavailable>() || error.is::<Elapsed>();
        if !is_stall || started.elapsed() > LONGEST_STALL {
            return Err(
                error.context(format!("job {id} is stored, but cannot be watched any more"))
            );
        }
        if !std::mem::replace(&mut has_warned, true) {
            bar.suspend(|| eprintln!("Job {id} is waiting: {error}."));
        }
        sleep(LOOK_EVERY * 5).await;
    }
}

/// Prints how a job ended. It is an error if the job needs its operator, or reached nobody.
pub(crate) async fn report(session: &Session, job: &JobView, json: bool) -> Result<()> {
    if json {
        write_json(job)?;
    } else {
        writeln!(io::stdout(), "{}", headline(job))?;
        write_unsent(&session.client, job).await?;
    }
    let (id, why) = (
        job.id,
        job.trouble.as_deref().map(|why| format!(": {}", one_line(why))).unwrap_or_default(),
    );
    ensure!(
        job.state != JobState::Paused,
        "job {id} is paused{why}. See `botpace jobs --help` for `resume`, `correct` and `token`"
    );
    ensure!(job.counts.sent > 0, "job {id} has sent nothing");
    Ok(())
}

pub(super) fn is_going(job: &JobView) -> bool {
    matches!(job.state, JobState::Scheduled | JobState::Running)
}
