use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::SpoolError;
use crate::Caps;

/// The bytes that all spooled bodies take together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Disk(Arc<AtomicU64>);

/// A body in a file that has no name, so that not even a crash leaves it behind.
#[derive(Debug)]
pub(crate) struct Stored {
    file: Mutex<File>,
    len: AtomicU64,
    disk: Disk,
}

pub(super) struct Writer {
    stored: Arc<Stored>,
    cap: u64,
}

/// Reads a stored body from its start, whoever else is reading it.
pub(super) struct Reader {
    stored: Arc<Stored>,
    offset: u64,
}

impl Disk {
    pub(super) async fn create(&self, caps: &Caps) -> io::Result<Writer> {
        let dir = caps.spool_dir.clone();
        let file = Mutex::new(spawn_blocking(|| tempfile::tempfile_in(dir)).await??);
        let stored = Stored { file, len: AtomicU64::new(0), disk: self.clone() };
        Ok(Writer { stored: Arc::new(stored), cap: caps.spool })
    }
}

impl Stored {
    pub(super) fn len(&self) -> u64 {
        self.len.load(Ordering::Relaxed)
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        self.disk.0.fetch_sub(self.len(), Ordering::Relaxed);
    }
}

impl Writer {
    pub(super) async fn write(&mut self, bytes: Vec<u8>) -> Result<(), SpoolError> {
        let more = bytes.len() as u64;
        let fits = |used: u64| Some(used + more).filter(|used| *used <= self.cap);
        let used = &self.stored.disk.0;
        used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits)
            .map_err(|_| SpoolError::Full)?;
        self.stored.len.fetch_add(more, Ordering::Relaxed);

        let stored = self.stored.clone();
        let written = spawn_blocking(move || stored.file.lock().write_all(&bytes));
        Ok(written.await.map_err(io::Error::from)??)
    }

    pub(super) fn finish(self) -> Arc<Stored> {
        self.stored
    }
}

impl Reader {
    pub(super) fn new(stored: Arc<Stored>) -> Self {
        Self::at(stored, 0)
    }

    pub(super) fn at(stored: Arc<Stored>, offset: u64) -> Self {
        Self { stored, offset }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.stored.file.lock();
        file.seek(SeekFrom::Start(self.offset))?;
        let read = file.read(buffer)?;
        self.offset += read as u64;
        Ok(read)
    }
}
