//! Adds a list to an audience.

use std::fs::File;
use std::sync::Arc;

use botpace_profile::AudienceRules;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::AudienceView;
use crate::Outbox;
use crate::audience::{
    AudienceId, AudienceTransaction, Member, MemberStatus, OWN_COLUMNS, PRIVATE,
};
use crate::error::{Error, Result, invalid};
use crate::intake::unescape_formulas;
use crate::list::{self, ListOptions, Row, cell_fault};
use crate::moment::Moment;
use crate::senders::audience_rules;
use crate::storage::{BATCH, Tables};

const MOST_IMPORTED_COLUMNS: usize = 100;

/// What came of an import.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Imported {
    /// The column that the ids were taken from.
    pub id_column: String,
    /// How many chats are new.
    pub added: u64,
    /// How many rows were for a chat that was there already.
    pub updated: u64,
    /// The audience as it now stands.
    pub audience: AudienceView,
}

/// A row, with the cells that botpace itself reads.
struct Entry {
    row: Row,
    kind: &'static str,
    status: Option<MemberStatus>,
    first_seen: Option<Moment>,
    last_seen: Option<Moment>,
}

impl Outbox {
    /// Adds a list's chats to an audience, and its columns to those chats. It never undoes a block
    /// or an opt-out. It goes on if the future is dropped.
    ///
    /// # Errors
    /// If anything is wrong with the list, nothing is imported. If a cap is reached or the storage
    /// fails, some of it is, and it can be imported again.
    pub async fn import_audience(
        &self,
        id: &AudienceId,
        list: File,
        options: ListOptions,
    ) -> Result<Imported> {
        let (outbox, id) = (self.clone(), id.clone());
        tokio::spawn(async move { outbox.import(id, list, options).await }).await?
    }

    async fn import(&self, id: AudienceId, list: File, options: ListOptions) -> Result<Imported> {
        let rules = audience_rules(&*self.0.senders, &id.platform)?;
        let _turn = self.0.reading_lists.lock().await;
        let read = move |each: &mut dyn FnMut(Entry) -> Result<()>| {
            list::read(&list, &options, |columns, row| {
                let number = row.number;
                let entry = Entry::of(row, columns, rules);
                each(entry.map_err(|why| Error::Invalid(format!("row {number}: {why}")))?)
            })
        };
        let checked = spawn_blocking(move || {
            let mut id_place = 0;
            let columns = read(&mut |entry| {
                id_place = entry.row.id_place;
                Ok(())
            });
            columns.map(|columns| (columns, id_place, read))
        });
        let (columns, id_place, read) = checked.await??;
        self.flush_audiences().await?;

        let (sender, mut batches) = mpsc::channel(1);
        let reading = spawn_blocking(move || {
            let mut batch = Vec::new();
            let send = |batch| sender.blocking_send(batch).or(invalid("the import was given up"));
            read(&mut |entry| {
                batch.push(entry);
                if batch.len() == BATCH { send(std::mem::take(&mut batch)) } else { Ok(()) }
            })?;
            send(batch)
        });
        let (columns, mut added, mut rows) = (Arc::<[String]>::from(columns), 0, 0);
        while let Some(batch) = batches.recv().await {
            rows += batch.len() as u64;
            let (outbox, id, columns) = (self.clone(), id.clone(), columns.clone());
            added += self
                .0
                .storage
                .run(move |it| outbox.import_batch(it, &id, &columns, id_place, &batch))
                .await?;
        }
        reading.await??;
        self.0.tracker.forget_recent();
        let id_column = columns.get(id_place).cloned().unwrap_or_default();
        Ok(Imported {
            id_column,
            added,
            updated: rows - added,
            audience: self.audience(&id, None).await?,
        })
    }

    /// Tells how many chats are new.
    fn import_batch(
        &self,
        tables: &mut dyn Tables,
        id: &AudienceId,
        columns: &[String],
        id_place: usize,
        batch: &[Entry],
    ) -> Result<u64> {
        self.check_room(tables)?;
        let (mut tx, now) = (AudienceTransaction::open(tables, id)?, self.now());
        // For each imported column, its place in the list and its place in the audience.
        let (known, mut places) = (&mut tx.audience.imported_columns, Vec::new());
        for (place, column) in columns.iter().enumerate() {
            if place != id_place && !OWN_COLUMNS.contains(&column.as_str()) {
                let index = known.iter().position(|it| it == column).unwrap_or(known.len());
                known.extend((index == known.len()).then(|| column.clone()));
                places.push((place, index));
            }
        }
        if known.len() > MOST_IMPORTED_COLUMNS {
            return invalid(format!(
                "an audience takes at most {MOST_IMPORTED_COLUMNS} columns of your own"
            ));
        }
        let chats: Vec<_> = batch.iter().map(|it| (it.row.chat.as_str(), now)).collect();
        let updated = tx.update(&chats, self.caps().audience, |index, member| {
            batch[index].apply_to(member, columns, &places, now);
        })?;
        if updated.refused > 0 { Err(self.reached("audience")) } else { Ok(updated.added) }
    }
}

impl Entry {
    fn of(mut row: Row, columns: &[String], rules: &dyn AudienceRules) -> Result<Self, String> {
        unescape_formulas(&mut row);
        let fault =
            columns.iter().zip(&row.cells).find_map(|(it, cell)| Some((it, cell_fault(cell)?)));
        if let Some((column, fault)) = fault {
            return Err(format!("the cell under `{column}` {fault}"));
        }
        let wrong = |column: &str, expected: &str| {
            format!(
                "`{column}` is one of botpace's own columns, and takes {expected}. Rename yours"
            )
        };
        let filled = |column| Some(cell(&row, columns, column)).filter(|it| !it.is_empty());
        let time = |column| {
            let parsed = filled(column).map(|it| it.parse::<Timestamp>().map(Moment::from));
            parsed.transpose().map_err(|_| wrong(column, "a time such as 2027-01-15T09:00:00Z"))
        };
        let status = filled("status").map(|written| {
            let name = list::column_name(written);
            let status = MemberStatus::ALL.into_iter().find(|it| it.name() == name);
            status.ok_or_else(|| wrong("status", "active, blocked, gone or opted_out"))
        });
        let (status, kind) = (status.transpose()?, rules.kind_of(&row.chat)?.unwrap_or_default());
        let (first_seen, last_seen) = (time("first_seen")?, time("last_seen")?);
        Ok(Self { row, kind, status, first_seen, last_seen })
    }

    fn apply_to(
        &self,
        member: &mut Member,
        columns: &[String],
        places: &[(usize, usize)],
        now: Moment,
    ) {
        let fields = [
            (&mut member.name, "name"),
            (&mut member.first_name, "first_name"),
            (&mut member.username, "username"),
            (&mut member.language, "language"),
        ];
        for (field, column) in fields {
            match cell(&self.row, columns, column) {
                "" => {}
                cell => cell.clone_into(field),
            }
        }
        // The id decides whether a chat is private, so that no list can make a group pass for one.
        if member.kind.is_empty() {
            let listed = Some(cell(&self.row, columns, "kind")).filter(|it| *it != PRIVATE);
            member.kind = listed.filter(|_| self.kind.is_empty()).unwrap_or(self.kind).to_owned();
        }
        member.first_seen = self.first_seen.unwrap_or(now).min(member.first_seen);
        match self.status {
            Some(MemberStatus::OptedOut) => member.is_opted_out = true,
            // A chat that has been seen since the list was made is back.
            Some(status @ (MemberStatus::Blocked | MemberStatus::Gone))
                if self.last_seen.is_none()
                    || member.last_seen <= self.last_seen.map(Moment::end_of_second) =>
            {
                member.unreachable.get_or_insert((status, now));
            }
            _ => {}
        }
        member.last_seen = member.last_seen.max(self.last_seen.map(|it| it.min(now)));
        for &(place, index) in places {
            member.cells.resize(member.cells.len().max(index + 1), String::new());
            member.cells[index] = self.row.cells.get(place).cloned().unwrap_or_default();
        }
    }
}

fn cell<'r>(row: &'r Row, columns: &[String], column: &str) -> &'r str {
    let place = columns.iter().position(|it| it == column).filter(|it| *it != row.id_place);
    place.and_then(|place| row.cells.get(place)).map_or("", String::as_str)
}
