//! Puts the entries of one or more logs into the order in which their requests arrived.
//!
//! A proxy writes a line when its request ends, so a slow request stands after quicker ones that
//! came later. Entries are therefore held back for a while, within a cap on memory.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;
use std::{iter, thread};

use anyhow::Result;
use botpace_core::Time;

use super::log::{Entry, LogReader};

/// The longest request that is put in its right place.
pub(super) const LONGEST_HELD: Duration = Duration::from_secs(120);
const MOST_BYTES: usize = 16 << 20;
/// How many entries go from the reading thread to the judging one at a time.
const BATCH: usize = 256;

pub(super) struct Arrivals {
    /// Each log, with the entry that it has read ahead.
    logs: Vec<(LogReader, Option<Entry>)>,
    /// By their arrival, and then in the order in which they were read.
    held: BTreeMap<(Time, u64), Box<Entry>>,
    held_bytes: usize,
    taken: u64,
    /// When the entry that was taken last ended.
    read_until: Time,
}

impl Arrivals {
    pub(super) fn new(readers: Vec<LogReader>) -> Result<Self> {
        let logs = readers.into_iter().map(|mut log| log.next_entry().map(|first| (log, first)));
        let (held, held_bytes, taken, read_until) = Default::default();
        Ok(Self { logs: logs.collect::<Result<_>>()?, held, held_bytes, taken, read_until })
    }

    pub(super) fn logs(&self) -> impl Iterator<Item = &LogReader> {
        self.logs.iter().map(|(log, _)| log)
    }

    /// Reading takes about as long as judging, so it has a thread of its own.
    pub(super) fn for_each(&mut self, mut judge: impl FnMut(&Entry)) -> Result<()> {
        let (sender, batches) = mpsc::sync_channel(2);
        thread::scope(|scope| {
            scope.spawn(move || {
                loop {
                    let entries = iter::from_fn(|| self.next_entry().transpose());
                    let batch = entries.take(BATCH).collect::<Result<Vec<_>>>();
                    let is_last = !batch.as_ref().is_ok_and(|it| it.len() == BATCH);
                    if sender.send(batch).is_err() || is_last {
                        break;
                    }
                }
            });
            batches
                .into_iter()
                .try_for_each(|batch| batch.map(|it| it.iter().for_each(|it| judge(it))))
        })
    }

    fn next_entry(&mut self) -> Result<Option<Box<Entry>>> {
        while !self.is_first_due() && self.take()? {}
        let first = self.held.pop_first().map(|(_, entry)| entry);
        self.held_bytes -= first.as_deref().map_or(0, size_of_entry);
        Ok(first)
    }

    fn is_first_due(&self) -> bool {
        let first = self.held.keys().next();
        self.held_bytes > MOST_BYTES
            || first.is_some_and(|(at, _)| *at + LONGEST_HELD <= self.read_until)
    }

    /// Holds the entry that ended first in any log, and tells whether there was one.
    fn take(&mut self) -> Result<bool> {
        let unfinished = self.logs.iter_mut().filter(|(_, next)| next.is_some());
        let first = unfinished.min_by_key(|(_, next)| next.as_ref().map(|it| it.ended));
        let Some((log, next)) = first else { return Ok(false) };
        let Some(entry) = std::mem::replace(next, log.next_entry()?) else { return Ok(false) };
        (self.read_until, self.taken) = (entry.ended, self.taken + 1);
        self.held_bytes += size_of_entry(&entry);
        self.held.insert((entry.arrived, self.taken), entry.into());
        Ok(true)
    }
}

/// Roughly.
fn size_of_entry(entry: &Entry) -> usize {
    let headers = entry.headers.iter().map(|(_, it)| 100 + it.as_ref().map_or(0, |it| it.len()));
    let texts = entry.method.len() + entry.uri.len() + entry.user.as_ref().map_or(0, String::len);
    300 + texts + headers.sum::<usize>()
}
