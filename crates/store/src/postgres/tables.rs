//! The rows of the outbox. A job's row is the lock on all that belongs to it.

use std::time::{Duration, Instant};

use botpace_outbox::JobId;
use botpace_outbox::storage::{
    AudienceTables, ItemFilter, ItemRow, JobFilter, JobRow, Receipt, Stage, Stored, Tables,
};
use tokio_postgres::Row;

use super::link::{Lock, Param, Session};

/// Adding up the size reads every job's row, so a sum is used for a while, unless much is written.
const SIZE_CACHED_FOR: Duration = Duration::from_secs(1);
const SIZE_SLACK: usize = 256 << 10;
/// What an item takes besides its data: its other columns, and its entries in the indexes.
const ITEM_BYTES: usize = 160;

pub(super) struct Open<'s> {
    pub(super) session: &'s mut Session,
    pub(super) node: i64,
    pub(super) size: &'s mut SizeCache,
    /// The job that this node holds in this transaction. Changing it does not set `stirred`, since
    /// its holder knows of its own changes.
    pub(super) held: Option<JobId>,
}

#[derive(Default)]
pub(super) struct SizeCache {
    sum: Option<(u64, Instant)>,
    written_since: usize,
}

macro_rules! jobs_where {
    ($rest:literal) => {
        concat!("SELECT id, queue, finished, data FROM jobs WHERE ", $rest)
    };
}

macro_rules! items_where {
    ($rest:literal) => {
        concat!(
            "SELECT number, stage, chat, line, due, expires, data FROM items WHERE job = $1 AND ",
            $rest,
            " LIMIT $2"
        )
    };
}

const SIZE: &str = "
    SELECT ((SELECT coalesce(sum(bytes + octet_length(data)), 0) FROM jobs)
          + (SELECT coalesce(sum(bytes), 0) FROM audiences)
          + (SELECT coalesce(sum(octet_length(bytes)), 0) FROM chunks))::bigint";
/// The lock keeps the node from being removed before this job can be freed with it.
const TAKE: &str = "
    UPDATE jobs SET owner = $2, term = term + 1, stirred = false
    WHERE id = $1 AND finished IS NULL AND EXISTS (SELECT FROM nodes WHERE id = $2 FOR KEY SHARE)
    RETURNING term";
/// A finished job is nobody's, so the node that revives it takes it at once.
const PUT_JOB: &str = "
    UPDATE jobs SET queue = $2, finished = $3, data = $4, stirred = $5,
                    owner = CASE WHEN $3::bigint IS NULL THEN owner END
    WHERE id = $1";
const PUT_ITEMS: &str = "
    WITH put AS (
        INSERT INTO items SELECT $1, * FROM unnest(
            $2::bigint[], $3::smallint[], $4::bytea[], $5::bigint[], $6::bigint[], $7::bigint[], $8::text[])
        ON CONFLICT (job, number) DO UPDATE SET
            stage = excluded.stage, chat = excluded.chat, line = excluded.line,
            due = excluded.due, expires = excluded.expires, data = excluded.data
    )
    UPDATE jobs SET bytes = bytes + $9 - (
        SELECT coalesce(sum(octet_length(data) + $10::bigint), 0)::bigint FROM items
        WHERE job = $1 AND number = ANY ($2)
    ) WHERE id = $1";
const REMOVE_ITEMS: &str = "
    WITH gone AS (DELETE FROM items WHERE job = $1 AND number = ANY ($2) RETURNING data),
         theirs AS (DELETE FROM receipts WHERE job = $1 AND number = ANY ($2))
    UPDATE jobs SET bytes = bytes - (SELECT coalesce(sum(octet_length(data) + $3::bigint), 0) FROM gone)
    WHERE id = $1";
const PUT_RECEIPT: &str = "
    INSERT INTO receipts VALUES ($1, $2, $3, $4)
    ON CONFLICT (key) DO UPDATE SET job = $2, number = $3, digest = $4";

impl Tables for Open<'_> {
    fn setting(&mut self, name: &str, default: &str) -> Stored<String> {
        let add = "INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.session.run(add, &[&name, &default])?;
        self.session.value("SELECT value FROM settings WHERE name = $1", &[&name])
    }

    fn size(&mut self) -> Stored<u64> {
        if let SizeCache { sum: Some((sum, at)), written_since: ..SIZE_SLACK } = *self.size
            && at.elapsed() < SIZE_CACHED_FOR
        {
            return Ok(sum);
        }
        let sum = self.session.value::<i64>(SIZE, &[])?.try_into().unwrap_or(0);
        *self.size = SizeCache { sum: Some((sum, Instant::now())), written_since: 0 };
        Ok(sum)
    }

    fn add_job(&mut self, job: &JobRow) -> Stored<JobId> {
        let sql = "INSERT INTO jobs (queue, finished, data) VALUES ($1, $2, $3) RETURNING id";
        self.session.value(sql, &[&job.queue, &job.finished, &job.data])
    }

    fn job(&mut self, id: JobId) -> Stored<Option<JobRow>> {
        let rows = self.session.rows(jobs_where!("id = $1 FOR NO KEY UPDATE"), &[&id])?;
        rows.first().map(read_job).transpose()
    }

    fn hold(&mut self, id: JobId) -> Stored<Option<i64>> {
        let sql = "SELECT owner, term, stirred FROM jobs WHERE id = $1 FOR NO KEY UPDATE";
        let Some(row) = self.session.rows(sql, &[&id])?.pop() else { return Ok(None) };
        let term = match row.try_get::<_, Option<i64>>(0)? {
            None => self.session.values(TAKE, &[&id, &self.node])?.pop(),
            Some(owner) => {
                let is_another = owner != self.node;
                if row.try_get::<_, bool>(2)? != is_another {
                    let sql = "UPDATE jobs SET stirred = $2 WHERE id = $1";
                    self.session.run(sql, &[&id, &is_another])?;
                }
                Some(row.try_get(1)?).filter(|_| !is_another)
            }
        };
        self.held = term.map(|_| id);
        Ok(term)
    }

    fn jobs(&mut self, filter: JobFilter, limit: usize) -> Stored<Vec<JobRow>> {
        let (sql, value) = match filter {
            JobFilter::Before(id) => (jobs_where!("id < $1 ORDER BY id DESC LIMIT $2"), id),
            JobFilter::Unfinished(id) => {
                (jobs_where!("finished IS NULL AND id < $1 ORDER BY id DESC LIMIT $2"), id)
            }
            JobFilter::FinishedBefore(time) => {
                (jobs_where!("finished < $1 ORDER BY id DESC LIMIT $2"), time)
            }
            JobFilter::Queue(queue) => {
                // A queue that has no job yet has no row to lock.
                self.session.lock(Lock::Queue, &queue.to_string())?;
                (jobs_where!("queue = $1 ORDER BY id DESC LIMIT $2 FOR NO KEY UPDATE"), queue)
            }
        };
        self.session.rows(sql, &[&value, &bigint(limit)])?.iter().map(read_job).collect()
    }

    fn count_unfinished(&mut self, queues: bool) -> Stored<u64> {
        let sql = "SELECT count(*) FROM jobs WHERE finished IS NULL AND (queue IS NOT NULL) = $1";
        self.session.value(sql, &[&queues]).map(i64::cast_unsigned)
    }

    fn put_job(&mut self, JobRow { id, queue, finished, data }: &JobRow) -> Stored<()> {
        self.session.run(PUT_JOB, &[id, queue, finished, data, &(self.held != Some(*id))])
    }

    fn remove_job(&mut self, id: JobId) -> Stored<()> {
        self.session.run("DELETE FROM jobs WHERE id = $1", &[&id])
    }

    fn items(&mut self, job: JobId, filter: ItemFilter<'_>, limit: usize) -> Stored<Vec<ItemRow>> {
        let limit = bigint(limit);
        let mut read = |sql, more: &[&dyn Param]| -> Stored<Vec<ItemRow>> {
            let params = [&[&job as &dyn Param, &limit], more].concat();
            self.session.rows(sql, &params)?.iter().map(read_item).collect()
        };
        match filter {
            ItemFilter::Numbers(numbers) => {
                read(items_where!("number = ANY ($3) ORDER BY number"), &[&numbers])
            }
            ItemFilter::After(number, stages) => {
                let stages: Vec<_> = stages.iter().map(|stage| *stage as i16).collect();
                let sql = items_where!("number > $3 AND stage = ANY ($4) ORDER BY number");
                read(sql, &[&number, &stages])
            }
            ItemFilter::Due(by) => {
                read(items_where!("stage = 1 AND due <= $3 ORDER BY due, number"), &[&by])
            }
            ItemFilter::Expiring(by) => {
                read(items_where!("stage <= 1 AND expires <= $3 ORDER BY expires, number"), &[&by])
            }
            ItemFilter::Held => {
                // Ordered by number alone, the query could scan the whole job.
                let all = "
                    WITH held AS MATERIALIZED (
                        SELECT number, stage, chat, line, due, expires, data FROM items
                        WHERE job = $1 AND stage IN (2, 3) ORDER BY stage, number
                    ) SELECT * FROM held ORDER BY number LIMIT $2";
                read(all, &[])
            }
            ItemFilter::Behind(line) => {
                read(items_where!("line = $3 AND stage = 0 ORDER BY number"), &[&line])
            }
            ItemFilter::Head(line) => read(
                items_where!("line = $3 AND stage BETWEEN 1 AND 3 ORDER BY stage, number"),
                &[&line],
            ),
            ItemFilter::Chat(chat) => {
                read(items_where!("chat = $3 ORDER BY number"), &[&chat.as_bytes()])
            }
        }
    }

    fn put_items(&mut self, job: JobId, items: &[ItemRow]) -> Stored<()> {
        fn column<'i, T>(items: &'i [ItemRow], of: fn(&'i ItemRow) -> T) -> Vec<T> {
            items.iter().map(of).collect()
        }
        let bytes = items.iter().map(|item| item.data.len() + ITEM_BYTES).sum();
        self.size.written_since = self.size.written_since.saturating_add(bytes);
        self.session.run(
            PUT_ITEMS,
            &[
                &job,
                &column(items, |it| it.number),
                &column(items, |it| it.stage as i16),
                &column(items, |it| it.chat.as_bytes()),
                &column(items, |it| it.line),
                &column(items, |it| it.due),
                &column(items, |it| it.expires),
                &column(items, |it| it.data.as_str()),
                &bigint(bytes),
                &bigint(ITEM_BYTES),
            ],
        )
    }

    fn remove_items(&mut self, job: JobId, numbers: &[i64]) -> Stored<()> {
        self.size.sum = None;
        self.session.run(REMOVE_ITEMS, &[&job, &numbers, &bigint(ITEM_BYTES)])
    }

    fn receipt(&mut self, key: &str) -> Stored<Option<Receipt>> {
        self.session.lock(Lock::Receipt, key)?;
        let sql = "SELECT job, number, digest FROM receipts WHERE key = $1";
        let Some(row) = self.session.rows(sql, &[&key])?.pop() else { return Ok(None) };
        Ok(Some(Receipt { job: row.try_get(0)?, number: row.try_get(1)?, digest: row.try_get(2)? }))
    }

    fn put_receipt(&mut self, key: &str, Receipt { job, number, digest }: &Receipt) -> Stored<()> {
        self.session.run(PUT_RECEIPT, &[&key, job, number, digest])
    }

    fn put_chunk(&mut self, file: i64, place: i64, bytes: &[u8], now: i64) -> Stored<()> {
        self.size.written_since = self.size.written_since.saturating_add(bytes.len());
        let begin = "INSERT INTO files VALUES ($1, NULL, $2) ON CONFLICT DO NOTHING";
        self.session.run(begin, &[&file, &now])?;
        self.session.run("INSERT INTO chunks VALUES ($1, $2, $3)", &[&file, &place, &bytes])
    }

    fn chunk(&mut self, file: i64, place: i64) -> Stored<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM chunks WHERE file = $1 AND place = $2";
        Ok(self.session.values(sql, &[&file, &place])?.pop())
    }

    fn adopt_file(&mut self, file: i64, job: JobId) -> Stored<()> {
        self.session.run("UPDATE files SET job = $2 WHERE id = $1", &[&file, &job])
    }

    fn remove_file(&mut self, file: i64) -> Stored<()> {
        self.session.run("DELETE FROM files WHERE id = $1", &[&file])
    }

    fn discard_file(&mut self, file: i64) -> Stored<()> {
        self.session.run("DELETE FROM files WHERE id = $1 AND job IS NULL", &[&file])
    }

    fn remove_stray_files(&mut self, before: i64) -> Stored<()> {
        self.session.run("DELETE FROM files WHERE job IS NULL AND begun < $1", &[&before])
    }

    fn audience_tables(&mut self) -> Option<&mut dyn AudienceTables> {
        Some(self)
    }
}

pub(super) fn bigint(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn read_job(row: &Row) -> Stored<JobRow> {
    let (id, queue, finished) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    Ok(JobRow { id, queue, finished, data: row.try_get(3)? })
}

fn read_item(row: &Row) -> Stored<ItemRow> {
    let stage = usize::try_from(row.try_get::<_, i16>(1)?)?;
    Ok(ItemRow {
        number: row.try_get(0)?,
        stage: *Stage::ALL.get(stage).ok_or("an item has an unknown stage")?,
        chat: String::from_utf8_lossy(row.try_get(2)?).into_owned(),
        line: row.try_get(3)?,
        due: row.try_get(4)?,
        expires: row.try_get(5)?,
        data: row.try_get(6)?,
    })
}
