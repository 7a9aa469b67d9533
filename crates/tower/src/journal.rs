//! Keeps freezes, penalties and long windows across a restart.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use botpace_core::{Alias, Freeze, Grant, Penalty, Record, Spend, Time};
use tokio::sync::oneshot;

use crate::{BoxError, Clock};

/// A crash loses at most this much of the windows.
const BATCH_EVERY: Duration = Duration::from_millis(500);
/// How many records may wait for a journal that is slow or failing.
const LONGEST_BACKLOG: usize = 100_000;
/// A stuck disk delays a refusal by no more than this.
const LONGEST_FLUSH: Duration = Duration::from_secs(2);

/// Storage for what must outlive the process. It is called on a thread of its own, and may block.
pub trait Journal: Send + 'static {
    /// What is still in force at `now`, or `None` if no process has used this journal before.
    ///
    /// # Errors
    /// If the storage cannot be read.
    fn load(&mut self, now: Time) -> Result<Option<Saved>, BoxError>;

    /// Applies the records in order, all or none, and may forget what has run out by `now`.
    ///
    /// # Errors
    /// If the storage cannot be written. The same records will be offered again.
    fn write(&mut self, records: &[Record], now: Time) -> Result<(), BoxError>;
}

/// What an earlier process left.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Saved {
    /// Charges on long limits.
    pub spends: Vec<Spend>,
    /// Announced pauses.
    pub freezes: Vec<Freeze>,
    /// Chats' other names.
    pub aliases: Vec<Alias>,
    /// Pauses that callers have earned.
    pub penalties: Vec<Penalty>,
    /// A guard's grants.
    pub grants: Vec<Grant>,
}

/// Hands records to a journal's thread.
#[derive(Debug)]
pub(crate) struct JournalWriter {
    inbox: Sender<Message>,
    status: Arc<Status>,
}

#[derive(Debug, Default)]
struct Status {
    /// Bounds the inbox. A bounded channel would take all its memory at the start.
    backlog: AtomicUsize,
    unwritten_pauses: AtomicUsize,
    failing: AtomicBool,
}

#[derive(Debug)]
enum Message {
    Write(Record),
    Flush(oneshot::Sender<()>),
}

impl JournalWriter {
    pub(crate) fn start(journal: impl Journal, clock: Clock) -> std::io::Result<Self> {
        let (inbox, messages) = mpsc::channel();
        let status = Arc::<Status>::default();
        let thread = JournalThread { journal, clock, batch: Vec::new(), status: status.clone() };
        std::thread::Builder::new().name("journal".into()).spawn(move || thread.work(&messages))?;
        Ok(Self { inbox, status })
    }

    pub(crate) fn is_working(&self) -> bool {
        !self.status.failing.load(Ordering::Relaxed)
    }

    /// Queues a record, and tells whether there was room.
    pub(crate) fn write(&self, record: Record) -> bool {
        let pauses = usize::from(is_pause(&record));
        self.status.unwritten_pauses.fetch_add(pauses, Ordering::SeqCst);
        let queued = self.send(Message::Write(record));
        if !queued {
            self.status.unwritten_pauses.fetch_sub(pauses, Ordering::SeqCst);
        }
        queued
    }

    pub(crate) fn has_unwritten_pauses(&self) -> bool {
        self.status.unwritten_pauses.load(Ordering::SeqCst) > 0
    }

    /// Returns once every record so far has been written, and tells whether that took no longer than it may.
    pub(crate) async fn flush(&self) -> bool {
        let (done, written) = oneshot::channel();
        self.send(Message::Flush(done))
            && tokio::time::timeout(LONGEST_FLUSH, written).await.is_ok()
    }

    fn send(&self, message: Message) -> bool {
        let one_more = |waiting| (waiting < LONGEST_BACKLOG).then_some(waiting + 1);
        self.status.backlog.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
            && self.inbox.send(message).is_ok()
    }
}

/// A pause is written at once, because its caller waits for that.
fn is_pause(record: &Record) -> bool {
    matches!(record, Record::Frozen(_) | Record::Penalised(_))
}

struct JournalThread<J> {
    journal: J,
    clock: Clock,
    batch: Vec<Record>,
    status: Arc<Status>,
}

impl<J: Journal> JournalThread<J> {
    fn work(mut self, messages: &Receiver<Message>) {
        let mut open = true;
        while open {
            // With nothing to write it sleeps until there is.
            let mut first = self.batch.is_empty().then(|| messages.recv().map_err(Into::into));
            let mut due = Instant::now() + BATCH_EVERY;
            let (mut flushes, mut pauses) = (Vec::new(), 0);
            while self.batch.len() < LONGEST_BACKLOG {
                let timeout = due.saturating_duration_since(Instant::now());
                match first.take().unwrap_or_else(|| messages.recv_timeout(timeout)) {
                    Ok(Message::Write(record)) => {
                        pauses += usize::from(is_pause(&record));
                        self.batch.push(record);
                    }
                    Ok(Message::Flush(done)) => flushes.push(done),
                    Err(ended) => {
                        open = ended == mpsc::RecvTimeoutError::Timeout;
                        break;
                    }
                }
                if pauses > 0 || !flushes.is_empty() {
                    due = Instant::now();
                }
                self.status.backlog.fetch_sub(1, Ordering::Relaxed);
            }
            self.write_batch();
            self.status.unwritten_pauses.fetch_sub(pauses, Ordering::SeqCst);
            flushes.into_iter().for_each(|done| _ = done.send(()));
        }
    }

    /// Pacing goes on without a journal: a full disk must not stop the bots.
    fn write_batch(&mut self) {
        if self.batch.is_empty() {
            return;
        }
        let result = self.journal.write(&self.batch, self.clock.now());
        let was_failing = self.status.failing.swap(result.is_err(), Ordering::Relaxed);
        match &result {
            Ok(()) if was_failing => tracing::info!("the journal is being written again"),
            Err(error) if !was_failing => {
                tracing::error!(%error, "cannot write the journal, so a restart would forget pauses and grants");
            }
            _ => {}
        }
        // What could not be written is offered again, less the oldest half of a full backlog.
        let kept = if result.is_err() { self.batch.len().min(LONGEST_BACKLOG / 2) } else { 0 };
        self.batch.drain(..self.batch.len() - kept);
    }
}

#[cfg(test)]
mod tests {
    use botpace_core::Key;

    use super::*;

    /// Tells of each write, and stands still until someone listens.
    struct Stuck(mpsc::SyncSender<usize>);

    impl Journal for Stuck {
        fn load(&mut self, _: Time) -> Result<Option<Saved>, BoxError> {
            Ok(None)
        }

        fn write(&mut self, records: &[Record], _: Time) -> Result<(), BoxError> {
            Ok(self.0.send(records.len())?)
        }
    }

    #[test]
    fn a_stuck_journal_has_a_bounded_backlog_and_room_again_once_it_is_written() {
        let (disk, writes) = mpsc::sync_channel(0);
        let writer = JournalWriter::start(Stuck(disk), Clock::start()).unwrap();
        let key = Key::from_bits(1);
        let record = || Record::Aliased(Alias { from: key, into: key, until: Time::EPOCH });

        let taken = (0..3 * LONGEST_BACKLOG).filter(|_| writer.write(record())).count();
        // The batch that is being written has left the backlog.
        assert!((LONGEST_BACKLOG..=2 * LONGEST_BACKLOG).contains(&taken), "{taken}");

        let mut written = 0;
        while written < taken {
            written += writes.recv().unwrap();
        }
        assert!(writer.write(record()));
        assert_eq!((written, writes.recv().unwrap()), (taken, 1));
    }
}
