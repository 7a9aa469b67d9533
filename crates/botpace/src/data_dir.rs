//! The data directory: three databases, a key, and a lock that says who is using it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{Read, Seek, Write};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use botpace_outbox::{SecretKey, Senders, Setup};
use botpace_store::{Sqlite, SqliteOutbox};
use botpace_tower::{BoxError, GuardState, Pacer};
use serde::{Deserialize, Serialize};

use crate::config::SettingsFiles;

const LOCK: &str = "lock";
pub(crate) const DATABASE: &str = "botpace.db";
pub(crate) const OUTBOX: &str = "outbox.db";
pub(crate) const SECRET: &str = "secret.key";
const HISTORY: &str = "history.db";
const LIFTED: &str = "lifted";

/// A data directory that this process has to itself. The system unlocks it however the process
/// ends.
pub(crate) struct DataDir {
    path: PathBuf,
    lock: File,
}

/// What the lock file says of the process that holds it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Holder {
    format: u32,
    pub(crate) pid: u32,
    pub(crate) admin: SocketAddr,
    /// A command finds it by these if they have become unreadable.
    #[serde(default)]
    pub(crate) files: SettingsFiles,
}

/// An empty file which says that a freeze was lifted while no gateway ran. The next gateway then
/// looks again at the stored calls that were put off until that freeze's end.
pub(crate) struct LiftMarker(PathBuf);

impl LiftMarker {
    pub(crate) fn set(&self) -> Result<()> {
        File::create(&self.0)
            .map(drop)
            .with_context(|| format!("cannot write {}", self.0.display()))
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.exists()
    }

    pub(crate) fn clear(&self) -> Result<()> {
        std::fs::remove_file(&self.0).with_context(|| format!("cannot remove {}", self.0.display()))
    }
}

pub(crate) enum DirLock {
    Ours(DataDir),
    /// Its holder is unknown while that one is starting.
    Taken(Option<Holder>),
}

pub(crate) fn has_database(path: &Path) -> bool {
    path.join(DATABASE).exists()
}

impl DataDir {
    pub(crate) fn claim(path: &Path) -> Result<DirLock> {
        Self::try_claim(path)
            .with_context(|| format!("cannot use the data directory {}", path.display()))
    }

    /// Tells other commands where to find this process.
    pub(crate) fn announce(&mut self, admin: SocketAddr, files: &SettingsFiles) -> Result<()> {
        let holder = Holder { format: 1, pid: std::process::id(), admin, files: files.clone() };
        self.lock.rewind()?;
        let written = self.lock.write_all(&serde_json::to_vec(&holder)?);
        written.with_context(|| format!("cannot write {}", self.path.join(LOCK).display()))
    }

    /// A pacer that carries on from what the directory holds.
    pub(crate) fn pacer(&self) -> Result<Pacer> {
        self.open(Pacer::with_journal)
    }

    /// A guard's counters, which carry on from what the directory holds.
    pub(crate) fn guard_state(&self) -> Result<GuardState> {
        self.open(GuardState::with_journal)
    }

    /// The outbox that the directory holds. With no secret given, the directory has its own.
    pub(crate) fn outbox(&self, secret: Option<&str>, senders: impl Senders) -> Result<Setup> {
        let key =
            SecretKey::new(&secret.map_or_else(|| self.own_secret(), |it| Ok(it.to_owned()))?);
        Ok(Setup::new(SqliteOutbox::open(&self.outbox_path())?, key, senders))
    }

    pub(crate) fn outbox_path(&self) -> PathBuf {
        self.path.join(OUTBOX)
    }

    pub(crate) fn history_path(&self) -> PathBuf {
        self.path.join(HISTORY)
    }

    pub(crate) fn lift_marker(&self) -> LiftMarker {
        LiftMarker(self.path.join(LIFTED))
    }

    fn own_secret(&self) -> Result<String> {
        let path = self.path.join(SECRET);
        if !path.exists() {
            ensure!(
                !self.path.join(OUTBOX).exists(),
                "its secret key is missing: set BOTPACE_SECRET_KEY, or put {SECRET} back beside it"
            );
            // It gets its name, and is 0600, only once it is whole and on disk.
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            writeln!(file, "{}", SecretKey::generate_secret())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(&self.path)?.sync_all()?;
        }
        crate::config::read_text(&path)
    }

    fn open<T>(&self, take_over: fn(Sqlite) -> Result<T, BoxError>) -> Result<T> {
        let path = self.path.join(DATABASE);
        let opened = Sqlite::open(&path).map_err(Into::into).and_then(take_over);
        opened
            .map_err(anyhow::Error::from_boxed)
            .with_context(|| format!("cannot open {}", path.display()))
    }

    fn try_claim(path: &Path) -> Result<DirLock> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let mut options = File::options();
        let mut lock = options.read(true).write(true).create(true).open(path.join(LOCK))?;
        match lock.try_lock() {
            Ok(()) => {
                lock.set_len(0)?;
                Ok(DirLock::Ours(Self { path: path.to_owned(), lock }))
            }
            Err(TryLockError::WouldBlock) => {
                let mut text = String::new();
                lock.read_to_string(&mut text)?;
                Ok(DirLock::Taken(serde_json::from_str(&text).ok()))
            }
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}
