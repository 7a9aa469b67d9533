//! What comes with an order or a correction, and how a job is planned and loaded from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::future::ready;
use std::pin::pin;
use std::sync::Arc;

use botpace_profile::quoted_name;
use foldhash::HashSet;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::message_check::MOST_FILES;
use super::plan::{Context, Plan, PlanOptions};
use super::rows::{self, Origin, Selection, Source};
use crate::audience::{Member, PRIVATE};
use crate::error::{Error, Result, invalid};
use crate::form::chunks_of;
use crate::list::{ListOptions, Row};
use crate::records::{Item, Job};
use crate::storage::{BATCH, ItemRow};
use crate::template::{Escape, RowRef, Template};
use crate::writer::medium_source;
use crate::{Order, Outbox};

/// The files that come with a correction.
#[derive(Default)]
#[non_exhaustive]
pub struct Attachments {
    /// A schedule's new list.
    pub list: Option<File>,
    /// The files that the media name, by their names as a form writes them.
    pub files: BTreeMap<String, File>,
}

/// A request's list and files.
#[derive(Default)]
pub(super) struct Input {
    pub(super) attachments: Attachments,
    pub(super) recipients: Vec<Value>,
    pub(super) list_options: ListOptions,
}

impl Input {
    pub(super) fn has_list(&self) -> bool {
        self.attachments.list.is_some() || !self.recipients.is_empty()
    }

    fn list(&self) -> Source<'_> {
        Source::List(self.attachments.list.as_ref(), &self.recipients, &self.list_options)
    }

    fn file(&self, name: &str) -> Option<&File> {
        self.attachments.files.get(&quoted_name(name))
    }
}

/// What an order's media name, other than URLs, so that a client knows which files to send along.
/// A row with a mistake is passed over, because the job's own check tells of it.
///
/// # Errors
/// If a medium is a column, and the list cannot be read.
pub fn files_named(order: &Order, list: Option<&File>) -> Result<BTreeSet<String>> {
    let sources = order.media.iter().map(|medium| Template::new(&medium.source, Escape::Nothing));
    let (sources, mut names) = (Vec::from_iter(sources.flatten()), BTreeSet::new());
    let mut add = |row: RowRef<'_>| {
        let named = sources.iter().filter_map(|source| medium_source(source, row).ok()?);
        // One past the limit is enough for the job to be refused.
        let room = (MOST_FILES + 1).saturating_sub(names.len());
        names.extend(named.filter(|name| !name.contains("://")).take(room));
    };
    if sources.iter().all(|source| source.columns().next().is_none()) {
        add(RowRef::default());
    } else {
        let (options, condition) = (order.list_options(), order.condition.as_deref());
        let selection = Selection { has_posts: true, condition, topic_column: None };
        rows::each(Source::List(list, &order.recipients, &options), &selection, |columns, row| {
            add(RowRef::of(&row, columns));
            Ok(())
        })?;
    }
    Ok(names)
}

impl Outbox {
    /// Plans a job. Its rows are `given`, or else its audience's, or else the list's.
    pub(super) async fn plan(
        &self,
        job: Job,
        input: Arc<Input>,
        mut given: Option<Source<'static>>,
        plan_options: PlanOptions,
    ) -> Result<Plan> {
        let (sender, now) = (self.sender_of(&job)?, self.now());
        let mut private_chats = 0;
        if given.is_none() && job.audience.is_some() {
            if job.bot.is_empty() {
                return invalid("an audience is a bot's own, so give the bot's token");
            }
            let audience =
                self.stored_audience(&job.audience_id()).await.map_err(|error| match error {
                    Error::NotFound(why) => Error::Invalid(why),
                    other => other,
                })?;
            let members = blocking(self.member_pages(job.audience_id().key(), false));
            let members = members.map(|row| row.map(Member::from));
            let private =
                members.filter(|it| !it.as_ref().is_ok_and(|member| member.kind != PRIVATE));
            let rows = Box::new(private.map(|member| member.map(Member::into_list_row)));
            given = Some(Source::Rows(Origin::Audience, audience.columns(), rows));
            private_chats = audience.counts.private;
        }
        let left_out = self.chats_to_leave_out(&job).await?;
        let planned = spawn_blocking(move || {
            let size_of = |name: &str| Some(input.file(name)?.metadata().ok()?.len());
            let context =
                Context { sender: &sender, size_of: &size_of, now, left_out, plan_options };
            Plan::make(job, given.unwrap_or_else(|| input.list()), &context)
        });
        let mut plan = planned.await??;
        if let Some(cursor) = plan.job.audience.as_mut().filter(|it| it.began.is_none()) {
            let share = plan.survey.recipients as f64 / private_chats as f64;
            cursor.share = if share.is_normal() { share } else { 1.0 };
        }
        Ok(plan)
    }

    /// The chats that the bot's jobs leave out as things stand. An audience has only numeric ids.
    async fn chats_to_leave_out(&self, job: &Job) -> Result<HashSet<i64>> {
        if job.is_test || job.bot.is_empty() {
            return Ok(HashSet::default());
        }
        self.flush_audiences().await?;
        let pages = self.member_pages(job.audience_id().key(), true);
        let chats = pages.try_fold(HashSet::default(), |mut chats, page| {
            chats.extend(page.iter().filter_map(|row| row.chat.parse::<i64>().ok()));
            ready(Ok(chats))
        });
        chats.await
    }

    /// Stores the new files of a plan, and adds their numbers to its message and to `stored`.
    pub(super) async fn store_files(
        &self,
        plan: &mut Plan,
        input: &Input,
        stored: &mut Vec<i64>,
    ) -> Result<()> {
        for name in &plan.survey.files {
            let Some(file) = input.file(name) else { continue };
            let number = self.store_file(chunks_of(file)?).await?;
            plan.job.message.files.insert(name.clone(), number);
            stored.push(number);
        }
        Ok(())
    }
}

/// Reads the list a second time, now that it has been checked, and yields its items in batches.
pub(super) fn items(input: Arc<Input>, plan: Plan) -> impl Stream<Item = Result<Vec<ItemRow>>> {
    let (sender, mut batches) = mpsc::channel(1);
    spawn_blocking(move || {
        let given_up = |_| Error::Storage("the job was given up".to_owned());
        let send = |batch| sender.blocking_send(Ok(batch)).map_err(given_up);
        let read = || {
            let (job, mut batch, mut index) = (&plan.job, Vec::new(), 0);
            let times = job.timetable.row_times().map_err(Error::Invalid)?;
            let source = match plan.sample.first() {
                _ if job.audience.is_some() => return Ok(()),
                Some(only) if job.is_test => {
                    Source::test(job.message.columns.clone(), only.row.clone())
                }
                _ => input.list(),
            };
            rows::distinct(source, &Selection::of(job), |columns, row, place| {
                let time = times.of(RowRef::of(&row, columns)).unwrap_or_default();
                batch.push(plan.item(row, index, place, time).into_row()?);
                index += 1;
                if batch.len() == BATCH { send(std::mem::take(&mut batch)) } else { Ok(()) }
            })?;
            if batch.is_empty() { Ok(()) } else { send(batch) }
        };
        read().err().into_iter().for_each(|error| _ = sender.blocking_send(Err(error)));
    });
    stream::poll_fn(move |context| batches.poll_recv(context))
}

/// A job's stored items as the rows of a list.
pub(super) fn stored_rows(
    columns: Vec<String>,
    pages: impl Stream<Item = Result<Vec<Item>>> + Send + 'static,
) -> Source<'static> {
    let as_row = |Item { number, chat, detail, .. }| Row {
        number: number.cast_unsigned(),
        chat,
        cells: detail.cells,
        values: detail.values,
        id_place: 0,
    };
    Source::Rows(Origin::Job, columns, Box::new(blocking(pages).map(move |item| item.map(as_row))))
}

/// The contents of pages, for a thread that may block. The next page is read meanwhile.
fn blocking<T: Send + 'static>(
    pages: impl Stream<Item = Result<Vec<T>>> + Send + 'static,
) -> impl Iterator<Item = Result<T>> + Send {
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        let mut pages = pin!(pages);
        while let Some(page) = pages.next().await
            && sender.send(page).await.is_ok()
        {}
    });
    std::iter::from_fn(move || receiver.blocking_recv()).flat_map(|page| {
        let (page, error) =
            page.map_or_else(|error| (Vec::new(), Some(error)), |page| (page, None));
        page.into_iter().map(Ok).chain(error.map(Err))
    })
}
