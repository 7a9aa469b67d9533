//! Reloads of the config: how the admin API asks for one, and what came of the last.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use botpace_core::Time;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::stats::timestamp;

/// Requests beyond this many wait with their connections, which have a cap of their own.
const MOST_WAITING: usize = 8;

/// What a reload that worked has done.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reloaded {
    /// The config file, if the process has one.
    pub(crate) config: Option<PathBuf>,
    /// The keys that have changed, and keep their old values until a restart.
    pub(crate) needs_restart: Vec<String>,
}

/// A config that a reload could not use.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rejection {
    pub(crate) at: String,
    pub(crate) error: String,
}

pub(crate) type Outcome = Result<Reloaded, Rejection>;

/// The admin API's side. Clones share it.
#[derive(Clone)]
pub(crate) struct Reloads {
    requests: mpsc::Sender<oneshot::Sender<Outcome>>,
    last: Arc<Mutex<Last>>,
}

/// The daemon's side: each request says where its outcome goes.
pub(crate) type Requests = mpsc::Receiver<oneshot::Sender<Outcome>>;

struct Last {
    loaded_at: Time,
    needs_restart: Vec<String>,
    rejection: Option<Rejection>,
}

impl Reloads {
    pub(crate) fn new(started: Time) -> (Self, Requests) {
        let (requests, received) = mpsc::channel(MOST_WAITING);
        let last = Arc::new(Mutex::new(Last {
            loaded_at: started,
            needs_restart: Vec::new(),
            rejection: None,
        }));
        (Self { requests, last }, received)
    }

    /// Has the daemon reload. It is `None` if the process takes no such requests, or is stopping.
    pub(crate) async fn request(&self) -> Option<Outcome> {
        let (answer, answered) = oneshot::channel();
        self.requests.send(answer).await.ok()?;
        answered.await.ok()
    }

    /// Logs and remembers how a reload ended.
    pub(crate) fn record(&self, ended: Result<Reloaded>, now: Time) -> Outcome {
        let outcome =
            ended.map_err(|error| Rejection { at: timestamp(now), error: format!("{error:#}") });
        let mut last = self.last.lock();
        last.rejection = outcome.as_ref().err().cloned();
        match &outcome {
            Ok(Reloaded { needs_restart, .. }) => {
                (last.loaded_at, last.needs_restart) = (now, needs_restart.clone());
                if !needs_restart.is_empty() {
                    tracing::warn!("a change of {} takes a restart", needs_restart.join(", "));
                }
                tracing::info!("reloaded the config");
            }
            Err(Rejection { error, .. }) => {
                tracing::error!("the old config stays in force: {error}");
            }
        }
        outcome
    }

    /// When the config that is in force was read.
    pub(crate) fn loaded_at(&self) -> Time {
        self.last.lock().loaded_at
    }

    /// The keys that the config in force has changed, and that keep their old values until a restart.
    pub(crate) fn needs_restart(&self) -> Vec<String> {
        self.last.lock().needs_restart.clone()
    }

    /// Why the last reload failed, if it did.
    pub(crate) fn rejection(&self) -> Option<Rejection> {
        self.last.lock().rejection.clone()
    }
}
