mod showing;
mod watching;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use axum::body::Body;
use botpace_outbox::{JobView, State};
use http::Method;
use http_body_util::BodyExt;
use serde::Serialize;

pub(super) use self::showing::{write_list, write_losses};
use self::watching::is_going;
pub(super) use self::watching::{report, watch};
use super::order::{correction, token};
use crate::admin::jobs::{Jobs, NewToken, Retry};
use crate::cli::{JobsCommand, JobsFlags, Which};
use crate::session::{Need, Session};
use crate::terminal::write_json;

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
                    "no gateway is running, so job {id} stands still: start `botpace serve`"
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
            JobsCommand::Correct { job, message } => {
                self.change(Method::PATCH, &job, "", &correction(&message)?).await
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
                let mut rows =
                    client.stream(client.request(Method::GET, &path), Body::empty()).await?;
                while let Some(frame) = rows.frame().await {
                    io::stdout().write_all(&frame?.into_data().unwrap_or_default())?;
                }
                Ok(())
            }
        }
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
        let job: JobView = self.session.client.tell(method, &path, body).await?;
        if self.session.is_temporary() && is_going(&job) {
            eprintln!("No gateway is running, so nothing is sent until `botpace serve` starts.");
        }
        if self.json {
            write_json(&job)
        } else {
            Ok(writeln!(io::stdout(), "{}", showing::headline(&job))?)
        }
    }
}
