//! From an order to a stored job.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::input::{self, Attachments, Input};
use super::plan::{Context, Plan, PlanOptions};
use super::rows::Source;
use super::survey::Survey;
use crate::error::{Error, Result, invalid};
use crate::records::{Job, Phase, Stop};
use crate::senders::{Bot, sender_for};
use crate::storage::{Receipt, Tables};
use crate::{JobView, Order, Outbox, Senders};

/// An order, with all that comes with it.
#[derive(Default)]
#[non_exhaustive]
pub struct Submission {
    /// What is to be done. Its `platform` and `token` must be filled in.
    pub order: Order,
    /// The recipients, unless the order has them.
    pub list: Option<File>,
    /// The files that its media name, by their names as a form writes them.
    pub files: BTreeMap<String, File>,
    /// What makes it a repeat of an earlier one.
    pub repeat: Repeat,
}

/// How a request is known to be a repeat. A repeat gets the first one's job, and makes none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeat {
    /// It never is.
    #[default]
    Never,
    /// By this key, for as long as the job is kept.
    ByKey(String),
    /// By being just the same, while the job is unfinished and for this long after.
    ByContent(Duration),
}

/// What came of a submission.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Submitted {
    /// The job.
    #[serde(flatten)]
    pub job: JobView,
    /// What it will do. A repeat has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub survey: Option<Survey>,
}

/// Says what a job would do, and stores nothing. `size_of` gives the size of a file that it names.
/// It knows no audience, so it leaves nobody out.
///
/// # Errors
/// The first thing that is wrong with the order or with a row.
pub fn survey(
    senders: &dyn Senders,
    order: &Order,
    list: Option<&File>,
    size_of: &dyn Fn(&str) -> Option<u64>,
) -> Result<Survey> {
    if order.audience {
        return invalid("only an open outbox knows an audience");
    }
    let ((sender, bot), now) = (sender_for(senders, order)?, Timestamp::now().into());
    let (job, options) = (order.to_job(&sender, bot.as_ref(), now)?, order.list_options());
    let context = Context {
        sender: &sender,
        size_of,
        now,
        left_out: Default::default(),
        plan_options: order.plan_options(),
    };
    Ok(Plan::make(job, Source::List(list, &order.recipients, &options), &context)?.survey)
}

impl Outbox {
    /// Checks a submission, stores it whole and starts it. It goes on if the future is dropped.
    ///
    /// # Errors
    /// If anything is wrong with it, or it cannot be stored. Then nothing of it is sent.
    pub async fn submit(&self, submission: Submission) -> Result<Submitted> {
        let outbox = self.clone();
        tokio::spawn(async move { outbox.take(submission).await }).await?
    }

    /// Says what a submission would do. It needs no token.
    ///
    /// # Errors
    /// If anything is wrong with it.
    pub async fn survey(&self, submission: Submission) -> Result<Survey> {
        let _turn = self.0.reading_lists.lock().await;
        let (order, input, _) = submission.split();
        Ok(self.plan_order(&order, input).await?.survey)
    }

    async fn take(&self, submission: Submission) -> Result<Submitted> {
        // One at a time bounds the memory, and lets a repeat find the job that it repeats.
        let _turn = self.0.reading_lists.lock().await;
        let (_, bot) = sender_for(&*self.0.senders, &submission.order)?;
        let token = submission.order.token.as_deref().map(|token| token.trim().to_owned());
        let (Some(token), Some(bot)) = (token.as_deref(), bot) else {
            return invalid("give the bot's token");
        };
        let (digest, submission) =
            spawn_blocking(move || (submission.digest(), submission)).await?;
        let (digest, (order, input, repeat)) = (digest?, submission.split());
        let keys = repeat.keys(&digest, &bot);
        let first = keys.first().cloned();
        let earlier = self.0.storage.run(move |tables| receipt_of(tables, first.as_ref())).await?;
        let original = || self.original(&repeat, &keys, &digest, token, &bot);
        if let Some(job) = original().await? {
            return Ok(Submitted { job, survey: None });
        }

        let mut plan = self.plan_order(&order, input.clone()).await?;
        (plan.job.token, plan.job.duplicates) = (self.0.key.seal(&token)?, plan.survey.duplicates);
        plan.job.bot_name =
            self.0.senders.bot_name(&plan.job.platform, &[&bot.fingerprint, &bot.label]);
        let (survey, mut files) = (plan.survey.clone(), Vec::new());
        let stored = async {
            self.store_files(&mut plan, &input, &mut files).await?;
            let (job, files) = (Job { created: self.now(), ..plan.job.clone() }, files.clone());
            let batches = input::items(input, plan);
            let (keys, digest) = (keys.clone(), digest.clone());
            let loaded = self.load(job, batches, move |tables, job| {
                if receipt_of(tables, keys.first())?.is_some_and(|it| Some(it) != earlier) {
                    return Err(Error::Conflict("another node has just taken it".to_owned()));
                }
                files.into_iter().try_for_each(|file| tables.adopt_file(file, job))?;
                let receipt = Receipt { job, number: 0, digest };
                Ok(keys.iter().try_for_each(|key| tables.put_receipt(key, &receipt))?)
            });
            loaded.await
        };
        match stored.await {
            Ok(job) => Ok(Submitted { job: self.view(&job), survey: Some(survey) }),
            Err(error) => {
                self.discard_files(files).await;
                let job =
                    if matches!(error, Error::Conflict(_)) { original().await? } else { None };
                job.map(|job| Submitted { job, survey: None }).ok_or(error)
            }
        }
    }

    /// Checks an order and plans its job. With `test_chat`, the job sends only the first row's
    /// message, to that chat.
    async fn plan_order(&self, order: &Order, input: Arc<Input>) -> Result<Plan> {
        let ((sender, bot), now) = (sender_for(&*self.0.senders, order)?, self.now());
        if order.audience && input.has_list() {
            return invalid("give a list or the audience, not both");
        }
        let plan = self
            .plan(
                order.to_job(&sender, bot.as_ref(), now)?,
                input.clone(),
                None,
                order.plan_options(),
            )
            .await?;
        let Some(chat) = order.test_chat.as_deref().map(str::trim) else { return Ok(plan) };
        let nobody =
            || Error::Invalid("it has no recipient whose message could be the test".to_owned());
        let mut row = plan.sample.first().ok_or_else(nobody)?.row.clone();
        (row.number, row.chat) = (1, chat.to_owned());
        let mut test = order.same_message().to_job(&sender, bot.as_ref(), now)?;
        (test.is_test, test.message.topic_column) = (true, None);
        self.plan(
            test,
            input,
            Some(Source::test(plan.job.message.columns, row)),
            PlanOptions::default(),
        )
        .await
    }

    async fn original(
        &self,
        repeat: &Repeat,
        keys: &[String],
        digest: &str,
        token: &str,
        bot: &Bot,
    ) -> Result<Option<JobView>> {
        for (place, key) in keys.iter().cloned().enumerate() {
            let found = self.0.storage.run(move |tables| Ok(tables.receipt(&key)?)).await?;
            let Some(receipt) = found else { continue };
            if receipt.digest != digest {
                return Err(Error::KeyReused);
            }
            let job = self.job(receipt.job).await?;
            let sent_nothing =
                job.phase != Phase::Active && job.counts.sent + job.counts.unknown == 0;
            let is_over =
                |within| job.finished.is_some_and(|at| sent_nothing || at + within <= self.now());
            let is_revoked = job.phase == Phase::Paused(Stop::Token);
            match repeat {
                Repeat::ByContent(within) if is_over(*within) => continue,
                _ if job.bot == bot.label || is_revoked => {}
                Repeat::ByContent(_) if place > 0 => continue,
                Repeat::ByContent(_) => {}
                _ => return Err(Error::KeyReused),
            }
            // The same submission with a new token continues the job, and does not send it all
            // again.
            let is_rotated = job.bot == bot.label && job.fingerprint != bot.fingerprint;
            if job.finished.is_none() && (is_revoked || is_rotated) {
                return self.replace_token(job.id, token).await.map(Some);
            }
            // The job is stored, so this is no reason to fail. A runner looks again by itself.
            let runs = self.unfinished_runs(&job).await.unwrap_or_default();
            runs.into_iter().chain([job.id]).for_each(|id| self.nudge(id));
            return Ok(Some(self.view(&job)));
        }
        Ok(None)
    }
}

impl Submission {
    fn split(self) -> (Order, Arc<Input>, Repeat) {
        let Self { mut order, list, files, repeat } = self;
        let (recipients, list_options) =
            (std::mem::take(&mut order.recipients), order.list_options());
        (
            order,
            Input { attachments: Attachments { list, files }, recipients, list_options }.into(),
            repeat,
        )
    }

    /// A hash of all of it but the token.
    fn digest(&self) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        serde_json::to_writer(&mut hasher, &Order { token: None, ..self.order.clone() })?;
        for mut file in self.list.iter().chain(self.files.values()) {
            file.rewind()?;
            hasher.update(blake3::Hasher::new().update_reader(file)?.finalize().as_bytes());
        }
        Ok(hasher.finalize().to_string())
    }
}

impl Repeat {
    /// The keys of a job's receipts. The first finds a repeat, and any second finds the same job
    /// under another token.
    fn keys(&self, digest: &str, bot: &Bot) -> Vec<String> {
        match self {
            Self::Never => Vec::new(),
            Self::ByKey(key) => vec![format!("job {}", blake3::hash(key.as_bytes()))],
            Self::ByContent(_) => {
                vec![format!("same {digest} {}", bot.label), format!("same {digest}")]
            }
        }
    }
}

fn receipt_of(tables: &mut dyn Tables, key: Option<&String>) -> Result<Option<Receipt>> {
    Ok(key.map(|key| tables.receipt(key)).transpose()?.flatten())
}
