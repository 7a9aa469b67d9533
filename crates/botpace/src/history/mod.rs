//! Slow, refused and failed calls, and traffic by the minute, in a SQLite file of their own.
//!
//! A call only adds to [`Stats`], in memory. A task takes what has gathered there to the disk, so
//! no call waits for a write.

mod database;
mod reading;
#[cfg(test)]
mod tests;
mod trimming;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use botpace_core::Time;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use self::database::Database;
pub(crate) use self::reading::{CallRow, Calls, Filter, Reader, Traffic};
use crate::stats::{Batch, Stats};

/// A logged call is written within this time.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// Counts alone are written less often, because each write has a row for every bot that has called.
const CHECKS_PER_QUIET_WRITE: u32 = 10;
/// An idle process still removes what has grown too old, this often.
const IDLE_CHECK: Duration = Duration::from_secs(10 * 60);
/// Past this the disk is taken to hang.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// How long the history is kept, and how large it may grow.
#[derive(Clone, Copy)]
pub(crate) struct Retention {
    pub(crate) time: Duration,
    pub(crate) bytes: u64,
}

/// Clones are the same history.
#[derive(Clone)]
pub(crate) struct History(Arc<Shared>);

struct Shared {
    path: PathBuf,
    stats: Arc<Stats>,
    clock: Box<dyn Fn() -> Time + Send + Sync>,
    retention: Mutex<Retention>,
    is_working: AtomicBool,
    /// Held from one task's turn to the end of its blocking work, so a disk that hangs takes one
    /// thread and no more.
    writer: Arc<tokio::sync::Mutex<Writer>>,
}

#[derive(Default)]
struct Writer {
    /// It is opened when it is first needed, and again if that fails.
    database: Option<Database>,
    /// What a failed write has left. Meanwhile newer calls stay in `Stats`, within its caps.
    unwritten: Batch,
}

impl Default for Retention {
    fn default() -> Self {
        Self { time: Duration::from_secs(7 * 24 * 60 * 60), bytes: 64 << 20 }
    }
}

impl History {
    pub(crate) fn new(
        path: PathBuf,
        stats: Arc<Stats>,
        retention: Retention,
        clock: impl Fn() -> Time + Send + Sync + 'static,
    ) -> Self {
        let (retention, is_working) = (retention.into(), true.into());
        Self(Arc::new(Shared {
            path,
            stats,
            clock: Box::new(clock),
            retention,
            is_working,
            writer: Arc::default(),
        }))
    }

    /// Reads a file that no process is writing, and leaves it as it is.
    pub(crate) fn read_file<T>(
        path: &Path,
        now: Time,
        read: impl FnOnce(&Reader<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        // The process that wrote it has removed what was too old by its own config.
        let found = Database::open_to_read(path)
            .and_then(|it| Ok(read(&it.reader(now, now.since(Time::EPOCH))?)?));
        found.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Writes in the background from here on.
    pub(crate) fn start(&self) {
        let history = self.clone();
        tokio::spawn(async move {
            loop {
                if history.is_working() {
                    _ = timeout(IDLE_CHECK, history.0.stats.has_unsaved.notified()).await;
                }
                for _ in 0..CHECKS_PER_QUIET_WRITE {
                    sleep(CHECK_EVERY).await;
                    if history.0.stats.has_unsaved_calls() || !history.is_working() {
                        break;
                    }
                }
                history.flush().await;
            }
        });
    }

    pub(crate) fn set_retention(&self, retention: Retention) {
        *self.0.retention.lock() = retention;
        self.0.stats.has_unsaved.notify_one();
    }

    /// Whether its last write worked.
    pub(crate) fn is_working(&self) -> bool {
        self.0.is_working.load(Ordering::Relaxed)
    }

    /// Writes what has gathered. A failure is logged, and the next write tries again.
    pub(crate) async fn flush(&self) {
        let written = self.with_writer(Shared::write).await;
        self.0.note(written);
    }

    /// Reads the history with all that has happened up to now or, if that cannot be written, as far
    /// as it goes.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Reader<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let result = self.with_writer(|shared, writer| {
            // A write that fails can take seconds, so only the background task tries again.
            if shared.is_working.load(Ordering::Relaxed) {
                shared.note(shared.write(writer));
            }
            let (now, kept) = ((shared.clock)(), shared.retention.lock().time);
            writer.using(shared, |database| read(&database.reader(now, kept)?))
        });
        result.await.with_context(|| format!("cannot read {}", self.0.path.display()))
    }

    async fn with_writer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared, &mut Writer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let done = timeout(LONGEST_WAIT, async {
            let mut writer = shared.writer.clone().lock_owned().await;
            spawn_blocking(move || work(&shared, &mut writer)).await?
        });
        done.await.map_err(|_| anyhow!("the disk does not answer"))?
    }
}

impl Shared {
    fn write(&self, writer: &mut Writer) -> Result<()> {
        let (now, retention) = ((self.clock)(), *self.retention.lock());
        let earlier = std::mem::take(&mut writer.unwritten);
        let added =
            self.add(writer, earlier).and_then(|()| self.add(writer, self.stats.take_unsaved()));
        // On a full disk, this may make the room that the next write needs.
        added.and(writer.using(self, |database| database.trim(now, retention)))
    }

    fn add(&self, writer: &mut Writer, batch: Batch) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        writer
            .using(self, |database| database.add(&batch))
            .inspect_err(|_| writer.unwritten = batch)
    }

    /// Logs only the first of a run of failures, and its end.
    fn note(&self, written: Result<()>) {
        match (self.is_working.swap(written.is_ok(), Ordering::Relaxed), written) {
            (true, Err(error)) => {
                tracing::error!("cannot write {}: {error:#}", self.path.display());
            }
            (false, Ok(())) => tracing::info!("the history is being written again"),
            _ => {}
        }
    }
}

impl Writer {
    /// A damaged file is moved aside, because a new history is worth more than none.
    fn using<T>(
        &mut self,
        shared: &Shared,
        work: impl FnOnce(&mut Database) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let opened = self.database.take().map_or_else(|| Database::open(&shared.path), Ok);
        let result = opened.and_then(|database| Ok(work(self.database.insert(database))?));
        if result.as_ref().is_err_and(database::is_damage) {
            self.database = None;
            let moved = database::move_aside(&shared.path)?;
            tracing::error!(
                "the history was damaged, and begins anew. The old one is {}",
                moved.display()
            );
        }
        result
    }
}
