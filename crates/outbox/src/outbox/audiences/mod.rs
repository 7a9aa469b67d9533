//! What an operator can do with a bot's audience.

mod import;
mod recording;

use std::future::ready;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::import::Imported;
use super::export::{Format, Table};
use crate::Outbox;
use crate::audience::{
    Audience, AudienceCounts, AudienceId, AudienceTransaction, Member, MemberStatus, tables_of,
};
use crate::error::{Error, Result};
use crate::senders::audience_rules;
use crate::storage::{BATCH, MemberFilter, MemberRow};
use crate::template::{Condition, RowRef};

/// A bot's audience.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct AudienceView {
    /// Its platform.
    pub platform: String,
    /// Its bot's public id.
    pub bot: String,
    /// What the config calls that bot.
    pub bot_name: Option<String>,
    /// The columns that a message or a condition can use.
    pub columns: Vec<String>,
    /// How its chats stand.
    #[serde(flatten)]
    pub counts: AudienceCounts,
}

/// One chat of an audience.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct MemberView {
    /// Its id.
    pub chat_id: String,
    /// Whether jobs send to it.
    pub status: MemberStatus,
    /// All that is kept of it, by column.
    #[schema(value_type = Object)]
    pub row: serde_json::Map<String, serde_json::Value>,
}

impl Outbox {
    /// Every audience.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn audiences(&self) -> Result<Vec<AudienceView>> {
        self.flush_audiences().await?;
        let rows = self.0.storage.run(|tables| Ok(tables_of(tables)?.audiences()?)).await?;
        let mut all: Vec<_> = rows.iter().map(|row| self.audience_view(&row.into())).collect();
        all.sort_by(|a, b| (&a.platform, &a.bot).cmp(&(&b.platform, &b.bot)));
        Ok(all)
    }

    /// Counts an audience, or those of its chats for which a condition holds.
    ///
    /// # Errors
    /// If there is no such audience, or the condition is wrong.
    pub async fn audience(&self, id: &AudienceId, condition: Option<&str>) -> Result<AudienceView> {
        let mut audience = self.stored_audience(id).await?;
        if condition.is_some() {
            let pages = self.picked_members(id, &audience, condition)?;
            let counted = pages.try_fold(AudienceCounts::default(), |mut counts, page| {
                page.iter().for_each(|member| counts.add(member));
                ready(Ok(counts))
            });
            audience.counts = counted.await?;
        }
        Ok(self.audience_view(&audience))
    }

    /// An audience's chats, or those for which a condition holds, streamed. Either format can be
    /// imported again, or be a job's list.
    ///
    /// # Errors
    /// If there is no such audience, or the condition is wrong.
    pub async fn export_audience(
        &self,
        id: &AudienceId,
        condition: Option<&str>,
        format: Format,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        // A chat that the condition cannot be tried on must not break the file off halfway.
        self.audience(id, condition).await?;
        let audience = self.stored_audience(id).await?;
        let (pages, columns) = (self.picked_members(id, &audience, condition)?, audience.columns());
        let header = columns.clone();
        let cells = move |member: Member| {
            let mut cells = member.into_list_row().cells;
            cells.resize(columns.len(), String::new());
            cells
        };
        let names = header.clone();
        let table = Table { format, header, has_bom: true };
        table.stream(
            pages.map_ok(move |page| page.into_iter().map(&cells).collect()),
            |cells| cells,
            move |cells| names.iter().zip(cells).collect::<serde_json::Value>(),
        )
    }

    /// What is kept of one chat.
    ///
    /// # Errors
    /// If it is not in the audience.
    pub async fn member(&self, id: &AudienceId, chat: &str) -> Result<MemberView> {
        let (columns, key, own) =
            (self.stored_audience(id).await?.columns(), id.key(), chat.to_owned());
        let found = self.0.storage.run(move |tables| {
            Ok(tables_of(tables)?.members(key, MemberFilter::Chats(&[&own]), 1)?.pop())
        });
        let member = Member::from(found.await?.ok_or_else(|| no_such_member(id, chat))?);
        let (status, row) = (member.status(), member.into_list_row());
        let cells = row.cells.into_iter().chain(std::iter::repeat(String::new())).map(Into::into);
        Ok(MemberView { chat_id: row.chat, status, row: columns.into_iter().zip(cells).collect() })
    }

    /// Has every job of the bot leave a chat out, whatever that chat does, or makes it active again
    /// whatever its status was. A chat that is not in the audience yet can be opted out too.
    ///
    /// # Errors
    /// If there is no such audience, the chat is none, or it is to be opted in and is not there.
    pub async fn set_opted_out(
        &self,
        id: &AudienceId,
        chat: &str,
        is_out: bool,
    ) -> Result<MemberView> {
        let kind = audience_rules(&*self.0.senders, &id.platform)?
            .kind_of(chat)
            .map_err(Error::Invalid)?;
        // An opt-out under a mistyped bot must not seem to have worked.
        self.stored_audience(id).await?;
        if !is_out {
            self.member(id, chat).await?;
        }
        let (own_id, own_chat, now) = (id.clone(), chat.to_owned(), self.now());
        let changed = self.0.storage.run(move |tables| {
            // An opt-out is kept even when the audience is full.
            AudienceTransaction::open(tables, &own_id)?.update(
                &[(&own_chat, now)],
                u64::MAX,
                |_, it| {
                    it.is_opted_out = is_out;
                    it.unreachable.take_if(|_| !is_out);
                    if it.kind.is_empty() {
                        it.kind = kind.unwrap_or_default().to_owned();
                    }
                },
            )
        });
        changed.await?;
        self.member(id, chat).await
    }

    /// Removes all that an audience has of a chat, an opt-out included. The chat joins anew when
    /// it is next seen.
    ///
    /// # Errors
    /// If it is not in the audience.
    pub async fn forget_member(&self, id: &AudienceId, chat: &str) -> Result<AudienceView> {
        self.member(id, chat).await?;
        let (own_id, chat) = (id.clone(), chat.to_owned());
        self.0
            .storage
            .run(move |it| AudienceTransaction::open(it, &own_id)?.remove(&[&chat]))
            .await?;
        self.0.tracker.forget_recent();
        self.audience(id, None).await
    }

    /// Removes a whole audience, and tells what it was.
    ///
    /// # Errors
    /// If there is no such audience.
    pub async fn forget_audience(&self, id: &AudienceId) -> Result<AudienceView> {
        let (view, mut is_left) = (self.audience(id, None).await?, true);
        while is_left {
            let id = id.clone();
            let batch = self
                .0
                .storage
                .run(move |it| AudienceTransaction::open(it, &id)?.remove_some(BATCH));
            is_left = batch.await?;
        }
        self.0.tracker.forget_recent();
        Ok(view)
    }

    /// An audience's record, with all that has been seen so far.
    pub(crate) async fn stored_audience(&self, id: &AudienceId) -> Result<Audience> {
        audience_rules(&*self.0.senders, &id.platform)?;
        self.flush_audiences().await?;
        let id = id.clone();
        let found = self.0.storage.run(move |tables| {
            let tx = AudienceTransaction::open(tables, &id)?;
            tx.exists.then_some(tx.audience).ok_or_else(|| {
                Error::NotFound(format!(
                    "the bot {} has no audience yet. Import a list, or have the gateway collect \
                     one with `audience = true` in its config",
                    id.bot
                ))
            })
        });
        found.await
    }

    /// An audience's members, or only those that jobs leave out, a batch at a time.
    pub(crate) fn member_pages(
        &self,
        key: i64,
        only_left_out: bool,
    ) -> impl Stream<Item = Result<Vec<MemberRow>>> + use<> {
        stream::try_unfold((self.clone(), String::new()), move |(outbox, after)| async move {
            let page = outbox.0.storage.run(move |tables| {
                let filter = match only_left_out {
                    true => MemberFilter::LeftOutAfter(&after),
                    false => MemberFilter::After(&after),
                };
                let page = tables.audience_tables().map(|it| it.members(key, filter, BATCH));
                Ok(page.transpose()?.unwrap_or_default())
            });
            let page = page.await?;
            let last = page.last().map(|row| row.chat.clone());
            Ok(last.map(|last| (page, (outbox, last))))
        })
    }

    fn picked_members(
        &self,
        id: &AudienceId,
        audience: &Audience,
        condition: Option<&str>,
    ) -> Result<BoxStream<'static, Result<Vec<Member>>>> {
        let (columns, condition) = (audience.columns(), condition.map(Condition::new).transpose());
        let condition = condition.map_err(Error::Invalid)?;
        condition.iter().try_for_each(|it| it.check_columns(&columns)).map_err(Error::Invalid)?;
        let pick = move |member: Member| {
            let Some(condition) = &condition else { return Some(Ok(member)) };
            let row = member.clone().into_list_row();
            let holds = condition.holds(RowRef::of(&row, &columns));
            let holds = holds.map_err(|why| Error::Invalid(format!("chat {}: {why}", row.chat)));
            holds.map(|holds| holds.then_some(member)).transpose()
        };
        let pages = self.member_pages(id.key(), false);
        Ok(pages
            .and_then(move |page| {
                ready(page.into_iter().map(Member::from).filter_map(&pick).collect())
            })
            .boxed())
    }

    fn audience_view(&self, audience: &Audience) -> AudienceView {
        let Audience { platform, bot, counts, .. } = audience.clone();
        let bot_name = self.0.senders.bot_name(&platform, &[&bot]);
        AudienceView { platform, bot, bot_name, columns: audience.columns(), counts }
    }
}

fn no_such_member(id: &AudienceId, chat: &str) -> Error {
    let chat: String = chat.chars().take(40).flat_map(char::escape_debug).collect();
    Error::NotFound(format!("the chat {chat} is not in the audience of the bot {}", id.bot))
}
