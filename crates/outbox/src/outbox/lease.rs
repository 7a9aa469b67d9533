//! The task that renews a node's lease, takes over free jobs and wakes changed ones.

use std::sync::atomic::Ordering;

use tokio::time::sleep;

use crate::Outbox;
use crate::error::{Error, Result};
use crate::lease_holder::BEAT;
use crate::storage::LeaseStatus;

impl Outbox {
    /// Whether it shares a storage with other nodes, and cannot reach it.
    pub fn is_cut_off(&self) -> bool {
        self.0.lease.is_failing()
    }

    /// Returns if it has lost its lease to a node that it cannot run beside. It then sends no more.
    pub async fn superseded(&self) {
        self.0.lease.superseded.cancelled().await;
    }

    pub(crate) fn keep_lease(&self) {
        if self.0.lease.shared.is_some() {
            let ended = self.0.lease.ended.clone();
            tokio::spawn(ended.run_until_cancelled_owned(self.clone().keep_beating()));
        }
    }

    async fn keep_beating(self) {
        let holder = &self.0.lease;
        while !holder.superseded.is_cancelled() {
            let beat = self.beat().await;
            match (holder.has_missed_beat.swap(beat.is_err(), Ordering::Relaxed), beat) {
                (false, Err(error)) => tracing::error!(
                    "cannot renew this node's lease, so other nodes may take over its jobs: {error}"
                ),
                (true, Ok(())) => tracing::info!("the outbox's storage is back"),
                _ => {}
            }
            sleep(BEAT).await;
        }
    }

    async fn beat(&self) -> Result<()> {
        let holder = &self.0.lease;
        if let Some(LeaseStatus::Barred(_)) = holder.renew().await? {
            holder.superseded.cancel();
            return Err(Error::NotAlone);
        }
        self.0.storage.probe();
        if self.0.closing.is_cancelled() {
            return Ok(());
        }
        if holder.takes_over.load(Ordering::Relaxed) {
            holder.ask(|lease| lease.take_over()).await?;
        }
        let changed_jobs = holder.ask(|lease| lease.stirred()).await?;
        changed_jobs.into_iter().flatten().for_each(|job| self.nudge(job));
        Ok(())
    }
}
