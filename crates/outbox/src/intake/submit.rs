//! From an order to a stored job.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::Duration;

use botpace_profile::quoted_name;
use botpace_tower::Sender;
use futures_util::stream;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::survey::Plan;
use super::{Survey, rows};
use crate::error::{Error, Result, invalid};
use crate::form::chunks_of;
use crate::records::{Detail, Item, Job, Kind, Phase, Stop};
use crate::senders::{Bot, sender_for};
use crate::storage::{BATCH, ItemRow, Receipt, Stage, Tables};
use crate::{JobView, Order, Outbox};

const LONGEST_NAME: usize = 100;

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

impl Outbox {
    /// Checks a submission, stores it whole and starts it. It goes on if the future is dropped.
    ///
    /// # Errors
    /// If anything is wrong with it, or it cannot be stored. Then nothing of it is sent.
    pub async fn submit(&self, submission: Submission) -> Result<Submitted> {
        let outbox = self.clone();
        tokio::spawn(async move { outbox.take(Arc::new(submission)).await }).await?
    }

    /// Says what a submission would do. It needs no token.
    ///
    /// # Errors
    /// If anything is wrong with it.
    pub async fn survey(&self, submission: Submission) -> Result<Survey> {
        let _turn = self.0.reading_lists.lock().await;
        let (sender, _) = sender_for(&*self.0.senders, &submission.order)?;
        Ok(self.plan(sender, Arc::new(submission)).await?.survey)
    }

    async fn take(&self, submission: Arc<Submission>) -> Result<Submitted> {
        // One at a time bounds the memory, and lets a repeat find the job that it repeats.
        let _turn = self.0.reading_lists.lock().await;
        let order = &submission.order;
        let (sender, bot) = sender_for(&*self.0.senders, order)?;
        let token = order.token.as_deref().map(str::trim);
        let (Some(token), Some(bot)) = (token, bot) else { return invalid("give the bot's token") };
        let shared = submission.clone();
        let digest = spawn_blocking(move || shared.digest()).await??;
        let keys = submission.repeat.keys(&digest, &bot);
        let first = keys.first().cloned();
        let earlier = self.0.storage.run(move |tables| receipt_of(tables, first.as_ref())).await?;
        let original = || self.original(&submission.repeat, &keys, &digest, token, &bot);
        if let Some(job) = original().await? {
            return Ok(Submitted { job, survey: None });
        }

        let mut plan = self.plan(sender, submission.clone()).await?;
        let name = order.name.as_deref().unwrap_or(&order.text).trim().lines().next().unwrap_or("");
        let mut job = Job {
            kind: if plan.timing.recurrence.is_some() { Kind::Schedule } else { Kind::Send },
            name: name.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect(),
            platform: order.platform.clone().unwrap_or_default(),
            bot: bot.label.clone(),
            fingerprint: bot.fingerprint.clone(),
            token: self.0.key.seal(&token)?,
            lane: order.lane,
            options: plan.options,
            has_posts: order.has_posts(),
            created: self.now(),
            start: plan.timing.start,
            start_by: plan.timing.start_by,
            lifetime: plan.timing.lifetime,
            step: plan.timing.step,
            recurrence: plan.timing.recurrence.clone(),
            budget: plan.budget,
            duplicates: plan.survey.duplicates,
            estimated_seconds: plan.survey.estimated_seconds,
            message: std::mem::take(&mut plan.message),
            ..Job::default()
        };
        let (survey, mut files) = (plan.survey.clone(), Vec::new());
        let stored = async {
            for (name, number) in &mut job.message.files {
                let Some(file) = submission.file(name) else { continue };
                *number = self.store_file(chunks_of(file)?).await?;
                files.push(*number);
            }
            let (mut batches, files) = (items(submission.clone(), plan), files.clone());
            let batches = stream::poll_fn(|cx| batches.poll_recv(cx));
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
            Ok(job) => Ok(Submitted { job: JobView::of(&job, self.now()), survey: Some(survey) }),
            Err(error) => {
                self.discard_files(files).await;
                let job =
                    if matches!(error, Error::Conflict(_)) { original().await? } else { None };
                job.map(|job| Submitted { job, survey: None }).ok_or(error)
            }
        }
    }

    /// Checks a submission and plans its job. With `test_chat`, the job sends only the first row's
    /// message, to that chat.
    async fn plan(&self, sender: Sender, submission: Arc<Submission>) -> Result<Plan> {
        let now = self.now();
        let planned = spawn_blocking(move || {
            let size_of = |name: &str| Some(submission.file(name)?.metadata().ok()?.len());
            let Submission { order, list, .. } = &*submission;
            let plan = Plan::make(&sender, order, list.as_ref(), &size_of, now)?;
            match plan.test(order) {
                Some(test) => Plan::make(&sender, &test, None, &size_of, now),
                None => Ok(plan),
            }
        });
        planned.await?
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
            let run = self.unfinished_run(&job).await.unwrap_or_default();
            run.into_iter().chain([job.id]).for_each(|id| self.nudge(id));
            return Ok(Some(JobView::of(&job, self.now())));
        }
        Ok(None)
    }
}

impl Submission {
    fn file(&self, name: &str) -> Option<&File> {
        self.files.get(&quoted_name(name))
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

impl Plan {
    fn test(&self, order: &Order) -> Option<Order> {
        let (chat, (row, _)) = (order.test_chat.as_ref()?, self.sample.first()?);
        let cells = row.cells.iter().map(String::as_str).chain(std::iter::repeat(""));
        let mut row: serde_json::Value = self.tally.columns.iter().zip(cells).collect();
        row["chat_id"] = chat.trim().into();
        let Order { text, parse_mode, fields, media, no_albums, .. } = order.clone();
        let same_message = Order { text, parse_mode, fields, media, no_albums, ..Order::default() };
        Some(Order { recipients: vec![row], id_column: Some("chat_id".to_owned()), ..same_message })
    }
}

fn receipt_of(tables: &mut dyn Tables, key: Option<&String>) -> Result<Option<Receipt>> {
    Ok(key.map(|key| tables.receipt(key)).transpose()?.flatten())
}

/// Reads the list a second time, now that it has been checked, and yields its items in batches.
fn items(submission: Arc<Submission>, plan: Plan) -> mpsc::Receiver<Result<Vec<ItemRow>>> {
    let (sender, batches) = mpsc::channel(1);
    spawn_blocking(move || {
        let (Submission { order, list, .. }, mut batch, mut number) = (&*submission, Vec::new(), 0);
        let mut add = |row: crate::list::Row, place: rows::Place| {
            let (due, expires) = plan.timing.slot(place, &plan.tally.chats);
            let line = (plan.tally.chats.posts_to(place.chat) > 1).then_some(place.chat.into());
            let stage = if place.post == 0 { Stage::Ready } else { Stage::Behind };
            let (chat, detail) = (row.chat, Detail { cells: row.cells, ..Detail::default() });
            number += 1;
            batch.push(Item { number, stage, chat, line, due, expires, detail }.into_row()?);
            if batch.len() == BATCH || number.cast_unsigned() == plan.tally.rows {
                let sent = sender.blocking_send(Ok(std::mem::take(&mut batch)));
                sent.map_err(|_| Error::Storage("the job was given up".to_owned()))?;
            }
            Ok(())
        };
        let read = if order.test_chat.is_some() {
            plan.sample.iter().cloned().try_for_each(|(row, place)| add(row, place))
        } else {
            rows::distinct(order, list.as_ref(), |_, row, place| add(row, place)).map(drop)
        };
        read.err().into_iter().for_each(|error| _ = sender.blocking_send(Err(error)));
    });
    batches
}
