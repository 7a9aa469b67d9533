//! What a round does with its bot's audience: it reads recipients from it, leaves out those that
//! cannot or must not be written to, and marks those that turn out to be so.

use std::collections::HashMap;

use super::event::Report;
use crate::audience::{Audience, AudienceId, AudienceTransaction, Member, PRIVATE, tables_of};
use crate::error::{Error, Result};
use crate::moment::Moment;
use crate::records::{AudienceCursor, Item, Job, JobTransaction, Kind};
use crate::storage::{MemberFilter, Stage};
use crate::template::{Condition, RowRef};

/// A round that adds this many items is still short enough not to slow the job's sending.
const PAGE: usize = 2_000;
const FORGOTTEN: &str = "left out, because it is no longer in the audience";

impl Job {
    pub(crate) fn audience_id(&self) -> AudienceId {
        AudienceId::new(&self.platform, &self.bot)
    }
}

impl AudienceCursor {
    /// About how many chats of an audience its job would go to.
    pub(crate) fn recipients_among(&self, audience: &Audience) -> u64 {
        (audience.counts.private as f64 * self.share).round() as u64
    }
}

impl JobTransaction<'_> {
    /// Adds the next page of the audience to the job's items. Tells when it has more to add.
    pub(super) fn read_audience(&mut self) -> Result<Moment> {
        let Some(mut cursor) = self.job.audience.clone().filter(|it| !it.is_complete) else {
            return Ok(Moment::NEVER);
        };
        if cursor.began.is_none() && self.job.start > self.now.max(self.job.created) {
            return Ok(self.job.start);
        }
        let tables = tables_of(self.tables)?;
        if cursor.began.is_none() {
            let audience =
                tables.audience(cursor.key)?.as_ref().map(Audience::from).unwrap_or_default();
            cursor.expected = cursor.recipients_among(&audience);
            self.job.message.columns = audience.columns();
        }
        let began = *cursor.began.get_or_insert(self.now);
        let page = tables.members(cursor.key, MemberFilter::After(&cursor.after), PAGE)?;
        cursor.is_complete = page.len() < PAGE;
        cursor.after = page.last().map(|row| row.chat.clone()).unwrap_or_default();
        let members = page.into_iter().map(Member::from);
        let members = members.filter(|it| it.kind == PRIVATE && it.first_seen <= began);
        self.add_members(members, cursor.expected)?;
        let next = if cursor.is_complete { Moment::NEVER } else { self.now };
        self.job.audience = Some(cursor);
        Ok(next)
    }

    /// `expected` is about how many recipients the job will have, over which a spread is laid.
    fn add_members(&mut self, members: impl Iterator<Item = Member>, expected: u64) -> Result<()> {
        let condition = self.job.condition.as_deref().map(Condition::new).transpose();
        let (condition, times) = (condition, self.job.timetable.row_times());
        let damaged = |_| Error::Storage(format!("the record of job {} is damaged", self.job.id));
        let (condition, times) = (condition.map_err(damaged)?, times.map_err(damaged)?);
        let (columns, spread) = (self.job.message.columns.clone(), self.job.timetable.spread);
        for member in members {
            let (status, row) = (member.status(), member.into_list_row());
            let cells = RowRef::of(&row, &columns);
            let is_picked = condition.as_ref().map_or(Ok(true), |it| it.holds(cells));
            if is_picked == Ok(false) {
                continue;
            }
            let time = is_picked.and_then(|_| times.of(cells));
            let turn =
                (self.job.counts.recipients - self.job.left_out) as f64 / expected.max(1) as f64;
            let mut item = Item { chat: row.chat, ..Item::default() };
            item.set_time(time.clone().unwrap_or_default());
            if self.job.is_too_new_for(&item) {
                continue;
            }
            item.number = self.count_new_item();
            if let Some(reason) = status.reason_to_leave_out() {
                self.leave_out(item, reason)?;
                continue;
            }
            item.detail.cells = row.cells;
            item.detail.offset = Some(spread.mul_f64(turn.min(1.0))).filter(|it| !it.is_zero());
            self.job.set_due(&mut item);
            match time {
                Ok(_) => self.put(item, Stage::Ready)?,
                Err(why) => self.end(item, Stage::Failed, Some(why))?,
            }
        }
        Ok(())
    }

    /// Why the job must leave out each of these items that it must, by number.
    pub(super) fn reasons_to_leave_out(
        &mut self,
        items: &[Item],
    ) -> Result<HashMap<i64, &'static str>> {
        let is_checked = self.job.kind == Kind::Send && !self.job.is_test && !items.is_empty();
        let Some(tables) = self.tables.audience_tables().filter(|_| is_checked) else {
            return Ok(HashMap::new());
        };
        let (key, chats) =
            (self.job.audience_id().key(), Vec::from_iter(items.iter().map(|it| &*it.chat)));
        let rows = tables.members(key, MemberFilter::Chats(&chats), chats.len())?;
        let reasons = rows.into_iter().map(|row| {
            let chat = row.chat.clone();
            (
                chat,
                row.is_left_out.then(|| Member::from(row).status().reason_to_leave_out()).flatten(),
            )
        });
        let reasons: HashMap<_, _> = reasons.collect();
        let is_from_it = self.job.audience.as_ref().is_some_and(|cursor| cursor.key == key);
        let reason = |item: &Item| {
            reasons.get(&item.chat).copied().unwrap_or(is_from_it.then_some(FORGOTTEN))
        };
        Ok(items.iter().filter_map(|item| Some((item.number, reason(item)?))).collect())
    }

    pub(super) fn leave_out(&mut self, mut item: Item, reason: &str) -> Result<()> {
        item.detail.is_left_out = true;
        // One that may have got the message ends as unknown instead.
        self.job.left_out += u64::from(!item.detail.in_doubt);
        self.end(item, Stage::Cancelled, Some(reason.to_owned()))
    }

    /// Marks the chats that the platform has refused, if the bot has an audience. The tracker would
    /// too, but it may not watch this process, and a crash loses its backlog.
    pub(super) fn mark_unreachable(&mut self, reports: &[Report], most: u64) -> Result<()> {
        let contacts = reports.iter().flat_map(|report| &report.unreachable);
        let seen: Vec<_> = contacts.map(|contact| (contact.clone(), self.now)).collect();
        if !seen.is_empty() && self.tables.audience_tables().is_some() {
            let mut tx = AudienceTransaction::open(self.tables, &self.job.audience_id())?;
            if tx.exists {
                tx.note(&seen, most)?;
            }
        }
        Ok(())
    }
}
