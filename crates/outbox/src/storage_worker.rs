//! Runs every transaction of an open outbox. Work that arrives together is committed together,
//! unless other nodes use the storage: transactions that lock many jobs each would deadlock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::error::{Error, Result};
use crate::storage::{Storage, Stored, Tables};

const MOST_TOGETHER: usize = 256;
const SILENCE: Duration = Duration::from_secs(3);
/// A transaction that takes longer counts as hanging. While every connection hangs, new work is
/// refused at once.
const HANG: Duration = Duration::from_secs(5);

type Work = Box<dyn FnOnce(&mut dyn Tables) -> Stored<()> + Send>;
type Task = (Work, oneshot::Sender<Result<()>>);

#[derive(Clone, Debug)]
pub(crate) struct StorageWorker {
    inbox: mpsc::Sender<Task>,
    health: Arc<Health>,
}

#[derive(Debug, Default)]
struct Health {
    has_failed: AtomicBool,
    /// How many connections are not hanging.
    responsive: AtomicUsize,
}

/// Runs one transaction on a storage that has no worker yet. It blocks.
pub(crate) fn transact<T>(
    storage: &mut dyn Storage,
    mut work: impl FnMut(&mut dyn Tables) -> Result<T>,
) -> Result<T> {
    let mut result = Err(Error::Storage("it ran no transaction".to_owned()));
    storage.transact(&mut |tables| {
        result = work(tables);
        match &result {
            Err(Error::Storage(cause)) => Err(cause.as_str().into()),
            _ => Ok(()),
        }
    })?;
    result
}

impl StorageWorker {
    pub(crate) fn start(storage: Box<dyn Storage>, more: Option<Vec<Box<dyn Storage>>>) -> Self {
        let (inbox, tasks) = mpsc::channel(MOST_TOGETHER);
        let health = Arc::<Health>::default();
        let together = if more.is_some() { 1 } else { MOST_TOGETHER };
        let tasks = Arc::new(Mutex::new(tasks));
        for storage in more.into_iter().flatten().chain([storage]) {
            health.responsive.fetch_add(1, Ordering::Relaxed);
            tokio::spawn(serve(storage, tasks.clone(), together, health.clone()));
        }
        Self { inbox, health }
    }

    /// Returns once the work is on disk. Only a storage error rolls the transaction back, so `work`
    /// must return any other error before it writes.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Tables) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let ((keep, kept), (commit, committed)) = (oneshot::channel(), oneshot::channel());
        let work = Box::new(|tables: &mut dyn Tables| match work(tables) {
            Err(Error::Storage(cause)) => Err(cause.into()),
            result => {
                _ = keep.send(result);
                Ok(())
            }
        });
        let closed = || Error::Storage("it is closed".to_owned());
        let room = self.inbox.reserve().await.map_err(|_| closed())?;
        if self.health.hangs() {
            return Err(hanging());
        }
        room.send((work, commit));
        committed.await.map_err(|_| closed())??;
        kept.await.map_err(|_| closed())?
    }

    /// Runs a transaction if the last one failed, so that an idle node learns of a recovery.
    pub(crate) fn probe(&self) {
        if self.is_failing() {
            _ = self.inbox.try_send((Box::new(|_| Ok(())), oneshot::channel().0));
        }
    }

    /// Whether the last transaction failed, or the storage hangs.
    pub(crate) fn is_failing(&self) -> bool {
        self.health.has_failed.load(Ordering::Relaxed) || self.health.hangs()
    }
}

impl Health {
    fn hangs(&self) -> bool {
        self.responsive.load(Ordering::Relaxed) == 0
    }
}

async fn serve(
    mut storage: Box<dyn Storage>,
    inbox: Arc<Mutex<mpsc::Receiver<Task>>>,
    together: usize,
    health: Arc<Health>,
) {
    let mut tasks = Vec::new();
    while inbox.lock().await.recv_many(&mut tasks, together).await > 0 {
        let (mut works, waiters): (Vec<_>, Vec<_>) = tasks.drain(..).unzip();
        let started = Instant::now();
        let mut transaction = spawn_blocking(move || {
            let result =
                storage.transact(&mut |tables| works.drain(..).try_for_each(|it| it(tables)));
            (storage, result.map_err(Error::from))
        });
        let ended = match timeout(HANG, &mut transaction).await {
            Ok(ended) => ended,
            Err(_) => {
                if health.responsive.fetch_sub(1, Ordering::Relaxed) == 1 {
                    tracing::error!("{}", hanging());
                    refuse_waiting(&inbox, &hanging());
                }
                let ended = transaction.await;
                health.responsive.fetch_add(1, Ordering::Relaxed);
                ended
            }
        };
        let Ok((back, result)) = ended else { return };
        storage = back;
        if !health.has_failed.swap(result.is_err(), Ordering::Relaxed)
            && let Err(error) = &result
        {
            tracing::error!("{error}");
        }
        waiters.into_iter().for_each(|waiter| _ = waiter.send(result.clone()));
        // A storage that has gone silent would keep each of the others waiting as long, in turn.
        if let Err(error) = &result
            && started.elapsed() >= SILENCE
        {
            refuse_waiting(&inbox, error);
        }
    }
}

fn refuse_waiting(inbox: &Mutex<mpsc::Receiver<Task>>, error: &Error) {
    if let Ok(mut inbox) = inbox.try_lock() {
        while let Ok((_, waiter)) = inbox.try_recv() {
            _ = waiter.send(Err(error.clone()));
        }
    }
}

fn hanging() -> Error {
    Error::Storage(format!("it has not answered for {} s", HANG.as_secs()))
}
