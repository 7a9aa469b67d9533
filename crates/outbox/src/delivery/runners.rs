//! The runners that this node has started.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::JobId;

/// A way to reach each job's runner.
#[derive(Debug, Default)]
pub(crate) struct Runners(pub(super) Mutex<HashMap<JobId, Handle>>);

#[derive(Debug)]
pub(super) struct Handle {
    pub(super) nudge: watch::Sender<()>,
    /// How often an operator has changed the job.
    pub(super) edits: Arc<AtomicU64>,
}

impl Runners {
    /// Stops the job's calls that were cleared to leave and have not been written yet.
    pub(crate) fn revoke_clearances(&self, id: JobId) {
        if let Some(runner) = self.0.lock().get(&id) {
            runner.edits.fetch_add(1, Ordering::SeqCst);
        }
    }
}
