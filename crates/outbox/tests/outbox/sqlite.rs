use botpace_store::SqliteOutbox;
use tempfile::TempDir;

/// Where a rig keeps its outbox.
pub(crate) struct Database(TempDir);

impl Database {
    pub(crate) fn new() -> Self {
        // Thousands of commits would wait for a real disk.
        Self(TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap())
    }

    pub(crate) fn open(&self) -> SqliteOutbox {
        SqliteOutbox::open(&self.0.path().join("outbox.db")).unwrap()
    }

    pub(crate) fn contents(&self) -> String {
        let files = std::fs::read_dir(self.0.path()).unwrap();
        let bytes: Vec<_> =
            files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
