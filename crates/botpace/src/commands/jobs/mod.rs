mod correcting;
mod showing;
mod watching;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use botpace_outbox::{JobState, JobView, Recipient, State};
use http::Method;
use serde::Serialize;

pub(super) use self::showing::{write_list, write_losses};
use self::watching::is_going;
pub(super) use self::watching::{report, watch};
use super::order::{correction, token};
use super::survey::write_slots;
use crate::admin::jobs::{Jobs, NewToken, Retry, Slots};
use crate::cli::{JobsCommand, JobsFlags, Which, WhichPost};
use crate::session::{Need, Session};
use crate::terminal::{in_zone, write_json};

pub(crate) async fn run(JobsFlags { command, json, gateway }: JobsFlags) -> Result<()> {
    let session = Session::open(&gateway, Need::Looking).await?;
    let command = command.unwrap_or(JobsCommand::List { unfinished: false, limit: 50 });
    let done = JobsClient { session: &session, json }.work(command).await;
    session.close().await;
    done
}

struct JobsClient<'s> {
    session: &'s Session,
    json: bool,
}

impl JobsClient<'_> {
    async fn work(&self, command: JobsCommand) -> Result<()> {
        let (client, json) = (&self.session.client, self.json);
        match command {
            JobsCommand::List { unfinished, limit } => {
                let jobs: Jobs =
                    client.get(&format!("/v1/jobs?unfinished={unfinished}&limit={limit}")).await?;
                if json { write_json(&jobs) } else { Ok(showing::write_list(&jobs.jobs)?) }
            }
            JobsCommand::Show(Which { id }) => {
                let job = client.get(&format!("/v1/jobs/{id}")).await?;
                if json { write_json(&job) } else { showing::write_job(client, &job).await }
            }
            JobsCommand::Watch(Which { id }) => {
                let job: JobView = client.get(&format!("/v1/jobs/{id}")).await?;
                let can_end = !self.session.is_temporary() || !is_going(&job);
                ensure!(
                    can_end,
                    "no gateway is running, so job {id} is not being sent: start `botpace serve`"
                );
                report(self.session, &watch(self.session, id).await?, json).await
            }
            JobsCommand::Pause(job) => self.change(Method::POST, &job, "/pause", &()).await,
            JobsCommand::Resume { id: Some(id), .. } => self.resume(id).await,
            JobsCommand::Resume { id: None, .. } => self.resume_restored().await,
            JobsCommand::Cancel(job) => self.change(Method::POST, &job, "/cancel", &()).await,
            JobsCommand::DeleteSent(job) => {
                self.change(Method::POST, &job, "/delete-sent", &()).await
            }
            JobsCommand::Correct(flags) => {
                self.write_changed(&correcting::correct(client, &flags).await?)
            }
            JobsCommand::Posts { job, limit } => self.posts(job.id, limit).await,
            JobsCommand::Move(flags) => {
                let (post, zone) = correcting::move_post(client, &flags).await?;
                let at = in_zone(&post.at, post.zone.as_deref().or(zone.as_deref()));
                self.write_post(&post, &format!("goes at {at}"))
            }
            JobsCommand::Drop(WhichPost { job, number }) => {
                let path = format!("/v1/jobs/{}/recipients/{}", job.id, number.0);
                self.write_post(&client.tell(Method::DELETE, &path, &()).await?, "is dropped")
            }
            JobsCommand::EditSent { job, message } => {
                self.change(Method::POST, &job, "/edit-sent", &correction(&message)?).await
            }
            JobsCommand::Token { job, bot } => {
                let token = token().filter(|_| bot.is_none());
                ensure!(
                    token.is_some() || bot.is_some(),
                    "set BOTPACE_TOKEN to the new token, or pass --bot"
                );
                self.change(Method::POST, &job, "/token", &NewToken { token, bot }).await
            }
            JobsCommand::Retry { job, failed, unknown, expired } => {
                let picked =
                    [(failed, State::Failed), (unknown, State::Unknown), (expired, State::Expired)];
                let states = picked
                    .into_iter()
                    .filter_map(|(is_picked, it)| is_picked.then_some(it))
                    .collect();
                self.change(Method::POST, &job, "/retry", &Retry { states }).await
            }
            JobsCommand::Export { job: Which { id }, state, text } => {
                let (format, state) = (if json { "json" } else { "csv" }, state.join(","));
                let path =
                    format!("/v1/jobs/{id}/export?format={format}&state={state}&text={text}");
                client.download(&path, &mut io::stdout()).await
            }
        }
    }

    async fn posts(&self, id: i64, limit: usize) -> Result<()> {
        let (client, out) = (&self.session.client, &mut io::stdout());
        let job: JobView = client.get(&format!("/v1/jobs/{id}")).await?;
        let slots: Slots = client.get(&format!("/v1/jobs/{id}/slots?limit={limit}")).await?;
        match &slots.slots[..] {
            _ if self.json => write_json(&slots),
            [] => Ok(writeln!(out, "Job {id} has no posts waiting.")?),
            slots => Ok(write_slots(out, slots, job.zone.as_deref())?),
        }
    }

    fn write_post(&self, post: &Recipient, fate: &str) -> Result<()> {
        if self.json {
            return write_json(post);
        }
        Ok(writeln!(io::stdout(), "Post {} to {} {fate}.", post.number, post.chat_id)?)
    }

    async fn resume(&self, id: i64) -> Result<()> {
        self.change(Method::POST, &Which { id }, "/resume", &()).await
    }

    async fn resume_restored(&self) -> Result<()> {
        let (mut before, mut restored) = (i64::MAX, Vec::new());
        loop {
            let path = format!("/v1/jobs?unfinished=true&limit=1000&before={before}");
            let Jobs { jobs } = self.session.client.get(&path).await?;
            let Some(oldest) = jobs.last() else { break };
            before = oldest.id;
            let were_running = jobs.iter().filter(|job| job.restored && !job.paused_before_backup);
            restored.extend(were_running.map(|job| job.id));
        }
        ensure!(!restored.is_empty(), "no job is paused only because it came from a backup");
        for id in restored.into_iter().rev() {
            self.resume(id).await?;
        }
        Ok(())
    }

    async fn change(
        &self,
        method: Method,
        job: &Which,
        route: &str,
        body: &impl Serialize,
    ) -> Result<()> {
        let path = format!("/v1/jobs/{}{route}", job.id);
        self.write_changed(&self.session.client.tell(method, &path, body).await?)
    }

    fn write_changed(&self, job: &JobView) -> Result<()> {
        if self.session.is_temporary() && is_going(job) {
            eprintln!("No gateway is running, so nothing is sent until `botpace serve` starts.");
        }
        if self.json {
            return write_json(job);
        }
        writeln!(io::stdout(), "{}", showing::headline(job))?;
        if job.state == JobState::Scheduled {
            eprintln!("It starts at {}.", showing::start(job));
        }
        Ok(())
    }
}
