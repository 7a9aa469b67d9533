//! The outbox in SQLite.

use std::path::Path;

use botpace_outbox::JobId;
use botpace_outbox::storage::{
    AudienceRow, AudienceTables, ItemFilter, ItemRow, JobFilter, JobRow, MemberFilter, MemberRow,
    Receipt, Stage, Storage, Stored, Tables,
};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row, params};
use rusqlite_migration::M;

use super::{OpenError, open, unreadable};

const STEPS: &[M<'_>] = &[
    M::up(include_str!("../migrations/outbox-1.sql")),
    M::up(include_str!("../migrations/outbox-2.sql")),
];

/// An outbox's database. It is a file apart from the journal's, so that a large list never keeps a
/// freeze waiting.
#[derive(Debug)]
pub struct SqliteOutbox(Connection);

impl SqliteOutbox {
    /// Opens or creates a database, and brings its format up to date.
    ///
    /// # Errors
    /// If the file cannot be used. It is left as it is.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let (connection, _) = open(path, STEPS)?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self(connection))
    }
}

impl Storage for SqliteOutbox {
    fn transact(&mut self, work: &mut dyn FnMut(&mut dyn Tables) -> Stored<()>) -> Stored<()> {
        let tx = self.0.transaction()?;
        work(&mut Open(&tx))?;
        Ok(tx.commit()?)
    }

    fn compact(&mut self) -> Stored<()> {
        Ok(self.0.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

struct Open<'t>(&'t Connection);

impl Open<'_> {
    fn run(&self, sql: &str, params: impl Params) -> Stored<()> {
        Ok(self.0.prepare_cached(sql)?.execute(params).map(drop).map_err(unreadable)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: fn(&Row<'_>) -> Result<T>,
    ) -> Stored<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, read).optional().map_err(unreadable)?)
    }

    /// The limit is not in the query, because SQLite would plan anew for each value of it.
    fn some<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: fn(&Row<'_>) -> Result<T>,
        limit: usize,
    ) -> Stored<Vec<T>> {
        let query = self.0.prepare_cached(sql);
        let rows = query.and_then(|mut it| it.query_map(params, read)?.take(limit).collect());
        Ok(rows.map_err(unreadable)?)
    }

    fn number(&self, sql: &str) -> Stored<u64> {
        Ok(self.one(sql, [], |row| row.get(0).map(i64::cast_unsigned))?.unwrap_or(0))
    }
}

impl Tables for Open<'_> {
    fn setting(&mut self, name: &str, default: &str) -> Stored<String> {
        let sql = "SELECT value FROM settings WHERE name = ?";
        if let Some(value) = self.one(sql, [name], |row| row.get(0))? {
            return Ok(value);
        }
        self.run("INSERT INTO settings VALUES (?, ?)", [name, default])?;
        Ok(default.into())
    }

    fn size(&mut self) -> Stored<u64> {
        let pages = self.number("PRAGMA page_count")? - self.number("PRAGMA freelist_count")?;
        Ok(pages * self.number("PRAGMA page_size")?)
    }

    fn add_job(&mut self, job: &JobRow) -> Stored<JobId> {
        let sql = "INSERT INTO jobs VALUES (NULL, ?, ?, ?)";
        self.run(sql, params![job.queue, job.finished, job.data])?;
        Ok(self.0.last_insert_rowid())
    }

    fn job(&mut self, id: JobId) -> Stored<Option<JobRow>> {
        self.one("SELECT * FROM jobs WHERE id = ?", [id], read_job)
    }

    fn hold(&mut self, _: JobId) -> Stored<Option<i64>> {
        // One process has the file, and so every job.
        Ok(Some(0))
    }

    fn jobs(&mut self, filter: JobFilter, limit: usize) -> Stored<Vec<JobRow>> {
        let (condition, value) = match filter {
            JobFilter::Before(id) => ("id < ?", id),
            JobFilter::Unfinished(id) => ("finished IS NULL AND id < ?", id),
            JobFilter::FinishedBefore(time) => ("finished < ?", time),
            JobFilter::Queue(queue) => ("queue = ?", queue),
        };
        let sql = format!("SELECT * FROM jobs WHERE {condition} ORDER BY id DESC");
        self.some(&sql, [value], read_job, limit)
    }

    fn count_unfinished(&mut self, queues: bool) -> Stored<u64> {
        let not = if queues { "NOT" } else { "" };
        self.number(&format!(
            "SELECT count(*) FROM jobs WHERE finished IS NULL AND queue IS {not} NULL"
        ))
    }

    fn put_job(&mut self, job: &JobRow) -> Stored<()> {
        let sql = "UPDATE jobs SET queue = ?, finished = ?, data = ? WHERE id = ?";
        self.run(sql, params![job.queue, job.finished, job.data, job.id])
    }

    fn remove_job(&mut self, id: JobId) -> Stored<()> {
        self.run("DELETE FROM jobs WHERE id = ?", [id])
    }

    fn items(&mut self, job: JobId, filter: ItemFilter<'_>, limit: usize) -> Stored<Vec<ItemRow>> {
        // With no statistics the planner would take the primary key, and walk the whole job.
        let by = |index: &str, rest: &str, value: &dyn rusqlite::ToSql| {
            let sql = format!("SELECT * FROM items {index} WHERE job = ? AND {rest}");
            self.some(&sql, params![job, value], read_item, limit)
        };
        let in_line = |stages: &str, line: i64| {
            let rest = format!("line = ? AND stage <= 3 AND {stages} ORDER BY stage, number");
            by("INDEXED BY items_in_line", &rest, &line)
        };
        match filter {
            ItemFilter::Numbers(numbers) => {
                let sql = "SELECT * FROM items WHERE job = ? AND number = ?";
                let rows =
                    numbers.iter().take(limit).map(|it| self.one(sql, [job, *it], read_item));
                rows.filter_map(Stored::transpose).collect()
            }
            ItemFilter::After(number, stages) => {
                let mask: i64 = stages.iter().map(|stage| 1 << *stage as u8).sum();
                by("", &format!("number > ? AND (1 << stage) & {mask} ORDER BY number"), &number)
            }
            ItemFilter::Due(by_then) => {
                by("INDEXED BY items_due", "stage = 1 AND due <= ? ORDER BY due, number", &by_then)
            }
            ItemFilter::Expiring(by_then) => {
                let rest = "stage <= 1 AND expires <= ? ORDER BY expires, number";
                by("INDEXED BY items_expiring", rest, &by_then)
            }
            ItemFilter::Held => {
                by("INDEXED BY items_held", "stage IN (2, 3) AND number > ? ORDER BY number", &0)
            }
            ItemFilter::Behind(line) => in_line("stage = 0", line),
            ItemFilter::Head(line) => in_line("stage > 0", line),
            ItemFilter::Chat(chat) => by("", "chat = ? ORDER BY number", &chat),
        }
    }

    fn put_items(&mut self, job: JobId, items: &[ItemRow]) -> Stored<()> {
        let mut put =
            self.0.prepare_cached("REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
        for ItemRow { number, stage, chat, line, due, expires, data } in items {
            put.execute(params![job, number, *stage as u8, chat, line, due, expires, data])
                .map_err(unreadable)?;
        }
        Ok(())
    }

    fn remove_items(&mut self, job: JobId, numbers: &[i64]) -> Stored<()> {
        numbers.iter().try_for_each(|number| {
            self.run("DELETE FROM receipts WHERE job = ? AND number = ?", [job, *number])?;
            self.run("DELETE FROM items WHERE job = ? AND number = ?", [job, *number])
        })
    }

    fn receipt(&mut self, key: &str) -> Stored<Option<Receipt>> {
        self.one("SELECT job, number, digest FROM receipts WHERE key = ?", [key], |row| {
            Ok(Receipt { job: row.get(0)?, number: row.get(1)?, digest: row.get(2)? })
        })
    }

    fn put_receipt(&mut self, key: &str, Receipt { job, number, digest }: &Receipt) -> Stored<()> {
        self.run("REPLACE INTO receipts VALUES (?, ?, ?, ?)", params![key, job, number, digest])
    }

    fn put_chunk(&mut self, file: i64, place: i64, bytes: &[u8], now: i64) -> Stored<()> {
        self.run("INSERT OR IGNORE INTO files VALUES (?, NULL, ?)", [file, now])?;
        self.run("INSERT INTO chunks VALUES (?, ?, ?)", params![file, place, bytes])
    }

    fn chunk(&mut self, file: i64, place: i64) -> Stored<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM chunks WHERE file = ? AND place = ?";
        self.one(sql, [file, place], |row| row.get(0))
    }

    fn adopt_file(&mut self, file: i64, job: JobId) -> Stored<()> {
        self.run("UPDATE files SET job = ? WHERE id = ?", [job, file])
    }

    fn remove_file(&mut self, file: i64) -> Stored<()> {
        self.run("DELETE FROM files WHERE id = ?", [file])
    }

    fn discard_file(&mut self, file: i64) -> Stored<()> {
        self.run("DELETE FROM files WHERE id = ? AND job IS NULL", [file])
    }

    fn remove_stray_files(&mut self, before: i64) -> Stored<()> {
        self.run("DELETE FROM files WHERE job IS NULL AND begun < ?", [before])
    }

    fn audience_tables(&mut self) -> Option<&mut dyn AudienceTables> {
        Some(self)
    }
}

impl AudienceTables for Open<'_> {
    fn audiences(&mut self) -> Stored<Vec<AudienceRow>> {
        self.some("SELECT * FROM audiences", [], read_audience, usize::MAX)
    }

    fn audience(&mut self, key: i64) -> Stored<Option<AudienceRow>> {
        self.one("SELECT * FROM audiences WHERE key = ?", [key], read_audience)
    }

    fn put_audience(&mut self, AudienceRow { key, bytes, data }: &AudienceRow) -> Stored<()> {
        self.run("REPLACE INTO audiences VALUES (?, ?, ?)", params![key, bytes, data])
    }

    fn remove_audience(&mut self, key: i64) -> Stored<()> {
        self.run("DELETE FROM audiences WHERE key = ?", [key])
    }

    fn members(
        &mut self,
        key: i64,
        filter: MemberFilter<'_>,
        limit: usize,
    ) -> Stored<Vec<MemberRow>> {
        let (sql, after) = match filter {
            MemberFilter::Chats(chats) => {
                let mut find = self
                    .0
                    .prepare_cached("SELECT * FROM members WHERE audience = ? AND chat = ?")?;
                let rows = chats.iter().take(limit).filter_map(|chat| {
                    find.query_row(params![key, chat], read_member).optional().transpose()
                });
                return Ok(rows.collect::<Result<_>>().map_err(unreadable)?);
            }
            MemberFilter::After(chat) => {
                ("SELECT * FROM members WHERE audience = ? AND chat > ? ORDER BY chat", chat)
            }
            MemberFilter::LeftOutAfter(chat) => (
                "SELECT * FROM members INDEXED BY members_left_out
                 WHERE audience = ? AND left_out AND chat > ? ORDER BY chat",
                chat,
            ),
        };
        self.some(sql, params![key, after], read_member, limit)
    }

    fn put_members(&mut self, key: i64, members: &[MemberRow]) -> Stored<()> {
        let mut put = self.0.prepare_cached("REPLACE INTO members VALUES (?, ?, ?, ?)")?;
        for MemberRow { chat, is_left_out, data } in members {
            put.execute(params![key, chat, is_left_out, data]).map_err(unreadable)?;
        }
        Ok(())
    }

    fn remove_members(&mut self, key: i64, chats: &[&str]) -> Stored<()> {
        let sql = "DELETE FROM members WHERE audience = ? AND chat = ?";
        chats.iter().try_for_each(|chat| self.run(sql, params![key, chat]))
    }
}

fn read_audience(row: &Row<'_>) -> Result<AudienceRow> {
    Ok(AudienceRow { key: row.get(0)?, bytes: row.get(1)?, data: text(row, 2)? })
}

fn read_member(row: &Row<'_>) -> Result<MemberRow> {
    Ok(MemberRow { chat: text(row, 1)?, is_left_out: row.get(2)?, data: text(row, 3)? })
}

fn read_job(row: &Row<'_>) -> Result<JobRow> {
    Ok(JobRow { id: row.get(0)?, queue: row.get(1)?, finished: row.get(2)?, data: text(row, 3)? })
}

/// A damaged text is passed on, so that the outbox can set aside its one record and go on.
fn text(row: &Row<'_>, column: usize) -> Result<String> {
    let bytes = row.get_ref(column)?.as_bytes().unwrap_or_default();
    Ok(str::from_utf8(bytes).unwrap_or_default().to_owned())
}

fn read_item(row: &Row<'_>) -> Result<ItemRow> {
    let stage: u8 = row.get(2)?;
    let unknown = rusqlite::Error::IntegralValueOutOfRange(2, stage.into());
    Ok(ItemRow {
        number: row.get(1)?,
        stage: *Stage::ALL.get(usize::from(stage)).ok_or(unknown)?,
        chat: text(row, 3)?,
        line: row.get(4)?,
        due: row.get(5)?,
        expires: row.get(6)?,
        data: text(row, 7)?,
    })
}
