//! The one way to the storage. Work that arrives together is committed together, unless other
//! nodes use the storage: transactions that lock many jobs each would deadlock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::spawn_blocking;

use crate::error::{Error, Result};
use crate::storage::{Storage, Stored, Tables};

const MOST_TOGETHER: usize = 256;
const SILENCE: Duration = Duration::from_secs(3);

type Work = Box<dyn FnOnce(&mut dyn Tables) -> Stored<()> + Send>;
type Task = (Work, oneshot::Sender<Result<()>>);

#[derive(Clone, Debug)]
pub(crate) struct Desk {
    inbox: mpsc::Sender<Task>,
    is_failing: Arc<AtomicBool>,
}

impl Desk {
    pub(crate) fn start(storage: Box<dyn Storage>, more: Option<Vec<Box<dyn Storage>>>) -> Self {
        let (inbox, tasks) = mpsc::channel(MOST_TOGETHER);
        let is_failing = Arc::<AtomicBool>::default();
        let together = if more.is_some() { 1 } else { MOST_TOGETHER };
        let tasks = Arc::new(Mutex::new(tasks));
        for storage in more.into_iter().flatten().chain([storage]) {
            tokio::spawn(serve(storage, tasks.clone(), together, is_failing.clone()));
        }
        Self { inbox, is_failing }
    }

    /// Returns once the work is on disk. Only a storage error undoes it, so it must raise any other
    /// before it writes.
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
        self.inbox.send((work, commit)).await.map_err(|_| closed())?;
        committed.await.map_err(|_| closed())??;
        kept.await.map_err(|_| closed())?
    }

    /// Runs a transaction if the last one failed, so that an idle node learns of a recovery.
    pub(crate) fn probe(&self) {
        if self.is_failing() {
            _ = self.inbox.try_send((Box::new(|_| Ok(())), oneshot::channel().0));
        }
    }

    /// Whether the last transaction failed.
    pub(crate) fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }
}

async fn serve(
    mut storage: Box<dyn Storage>,
    inbox: Arc<Mutex<mpsc::Receiver<Task>>>,
    together: usize,
    is_failing: Arc<AtomicBool>,
) {
    let mut tasks = Vec::new();
    while inbox.lock().await.recv_many(&mut tasks, together).await > 0 {
        let (mut works, waiters): (Vec<_>, Vec<_>) = tasks.drain(..).unzip();
        let started = Instant::now();
        let transaction = spawn_blocking(move || {
            let result =
                storage.transact(&mut |tables| works.drain(..).try_for_each(|it| it(tables)));
            (storage, result.map_err(Error::from))
        });
        let Ok((back, result)) = transaction.await else { return };
        storage = back;
        if !is_failing.swap(result.is_err(), Ordering::Relaxed)
            && let Err(error) = &result
        {
            tracing::error!("{error}");
        }
        waiters.into_iter().for_each(|waiter| _ = waiter.send(result.clone()));
        // A storage that has gone silent would keep each of the others waiting as long, in turn.
        if result.is_err()
            && started.elapsed() >= SILENCE
            && let Ok(mut inbox) = inbox.try_lock()
        {
            while let Ok((_, waiter)) = inbox.try_recv() {
                _ = waiter.send(result.clone());
            }
        }
    }
}
