//! Changes an audience's members, and keeps its counts those of its members.

use std::collections::BTreeMap;

use botpace_profile::Contact;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AudienceId, Member, MemberStatus, OWN_COLUMNS, PRIVATE};
use crate::error::{Error, Result};
use crate::moment::Moment;
use crate::storage::{AudienceRow, AudienceTables, MemberFilter, MemberRow, Tables};

/// What a member takes besides its data: its other columns, and its entry in the index.
const MEMBER_BYTES: i64 = 100;

/// An audience's own record. Its JSON is part of the stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Audience {
    pub(crate) platform: String,
    pub(crate) bot: String,
    /// New ones are only added at the end, so that each member's cells keep their places.
    pub(crate) imported_columns: Vec<String>,
    pub(crate) counts: AudienceCounts,
}

/// How many chats of an audience there are of each sort. Each chat is of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct AudienceCounts {
    /// All of them.
    pub chats: u64,
    /// The active private chats, which a job for the audience goes to.
    pub private: u64,
    /// The active groups and channels.
    pub groups: u64,
    /// Those that have blocked or removed the bot.
    pub blocked: u64,
    /// Those that were deleted, or that the bot cannot write to.
    pub gone: u64,
    /// Those that an operator has opted out.
    pub opted_out: u64,
}

/// One audience, open for changes within a transaction.
pub(crate) struct AudienceTransaction<'t> {
    tables: &'t mut dyn AudienceTables,
    key: i64,
    bytes: i64,
    pub(crate) audience: Audience,
    /// Whether it was stored before this transaction.
    pub(crate) exists: bool,
}

/// What came of a change to some members.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Updated {
    pub(crate) added: u64,
    /// The new chats for which there was no room.
    pub(crate) refused: u64,
}

pub(crate) fn tables_of(tables: &mut dyn Tables) -> Result<&mut dyn AudienceTables> {
    tables
        .audience_tables()
        .ok_or_else(|| Error::Conflict("this storage keeps no audiences".into()))
}

impl Audience {
    pub(crate) fn columns(&self) -> Vec<String> {
        OWN_COLUMNS.map(str::to_owned).into_iter().chain(self.imported_columns.clone()).collect()
    }
}

impl From<&AudienceRow> for Audience {
    fn from(row: &AudienceRow) -> Self {
        serde_json::from_str(&row.data).unwrap_or_default()
    }
}

impl AudienceCounts {
    pub(crate) fn add(&mut self, member: &Member) {
        self.chats += 1;
        *self.of(member) += 1;
    }

    fn remove(&mut self, member: &Member) {
        self.chats = self.chats.saturating_sub(1);
        *self.of(member) = self.of(member).saturating_sub(1);
    }

    fn of(&mut self, member: &Member) -> &mut u64 {
        match member.status() {
            MemberStatus::Active if member.kind == PRIVATE => &mut self.private,
            MemberStatus::Active => &mut self.groups,
            MemberStatus::Blocked => &mut self.blocked,
            MemberStatus::Gone => &mut self.gone,
            MemberStatus::OptedOut => &mut self.opted_out,
        }
    }
}

impl<'t> AudienceTransaction<'t> {
    pub(crate) fn open(tables: &'t mut dyn Tables, id: &AudienceId) -> Result<Self> {
        let (tables, key) = (tables_of(tables)?, id.key());
        let row = tables.audience(key)?;
        let (AudienceId { platform, bot }, stored) = (id.clone(), row.as_ref().map(Audience::from));
        let audience = Audience { platform, bot, ..stored.unwrap_or_default() };
        Ok(Self {
            tables,
            key,
            audience,
            exists: row.is_some(),
            bytes: row.map_or(0, |it| it.bytes),
        })
    }

    /// Takes in what responses have shown, in order.
    pub(crate) fn note(&mut self, seen: &[(Contact, Moment)], most: u64) -> Result<Updated> {
        let chats: Vec<_> = seen.iter().map(|(contact, at)| (contact.chat.as_str(), *at)).collect();
        self.update(&chats, most, |index, member| member.note(&seen[index].0, seen[index].1))
    }

    /// Calls `change` with the index of each of these chats and its member. A new chat is added,
    /// as first seen at the time beside it, while there are fewer than `most`.
    pub(crate) fn update(
        &mut self,
        chats: &[(&str, Moment)],
        most: u64,
        mut change: impl FnMut(usize, &mut Member),
    ) -> Result<Updated> {
        let ids: Vec<_> = chats.iter().map(|(chat, _)| *chat).collect();
        let (mut members, mut updated) = (self.take(&ids)?, Updated::default());
        for (index, &(chat, first_seen)) in chats.iter().enumerate() {
            if !members.contains_key(chat) {
                if self.audience.counts.chats + members.len() as u64 >= most {
                    updated.refused += 1;
                    continue;
                }
                let new = Member { chat: chat.to_owned(), first_seen, ..Member::default() };
                members.insert(chat.to_owned(), new);
                updated.added += 1;
            }
            members.get_mut(chat).into_iter().for_each(|member| change(index, member));
        }
        let rows = members.values().map(Member::to_row).collect::<Result<Vec<_>>>()?;
        members.values().for_each(|member| self.audience.counts.add(member));
        self.bytes += rows.iter().map(bytes_of).sum::<i64>();
        self.tables.put_members(self.key, &rows)?;
        self.write().map(|()| updated)
    }

    /// Removes these chats, and tells how many of them there were.
    pub(crate) fn remove(&mut self, chats: &[&str]) -> Result<usize> {
        let found = self.take(chats)?.len();
        self.tables.remove_members(self.key, chats)?;
        self.write().map(|()| found)
    }

    /// Removes up to `limit` members, or the audience itself once it has none. Tells whether
    /// anything is left.
    pub(crate) fn remove_some(&mut self, limit: usize) -> Result<bool> {
        let rows = self.tables.members(self.key, MemberFilter::After(""), limit)?;
        if rows.is_empty() {
            return Ok(self.tables.remove_audience(self.key).map(|()| false)?);
        }
        self.remove(&rows.iter().map(|row| row.chat.as_str()).collect::<Vec<_>>()).map(|_| true)
    }

    /// Reads members, and takes them off the counts.
    fn take(&mut self, chats: &[&str]) -> Result<BTreeMap<String, Member>> {
        let mut members = BTreeMap::new();
        for row in self.tables.members(self.key, MemberFilter::Chats(chats), chats.len())? {
            if !members.contains_key(&row.chat) {
                self.bytes -= bytes_of(&row);
                let member = Member::from(row);
                self.audience.counts.remove(&member);
                members.insert(member.chat.clone(), member);
            }
        }
        Ok(members)
    }

    fn write(&mut self) -> Result<()> {
        let data = serde_json::to_string(&self.audience)?;
        Ok(self.tables.put_audience(&AudienceRow { key: self.key, bytes: self.bytes, data })?)
    }
}

fn bytes_of(row: &MemberRow) -> i64 {
    row.data.len() as i64 + MEMBER_BYTES
}
