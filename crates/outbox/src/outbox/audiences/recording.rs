//! Stores what the [tracker](crate::AudienceTracker) has seen.

use std::time::Duration;

use botpace_profile::Contact;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use crate::Outbox;
use crate::audience::{AudienceId, AudienceTransaction, Observations};
use crate::error::{Error, Result};
use crate::moment::Moment;

/// At most this many chats are stored in this time, so that a flood of new chats takes little from
/// live calls. That is four times as fast as a bot can write to them.
const MOST_AT_ONCE: usize = 2_000;
const EVERY: Duration = Duration::from_millis(500);
/// This many bots' chats are stored side by side, so that they can share a commit.
const TOGETHER: usize = 128;

impl Outbox {
    /// Stores all that its tracker has seen so far. It does that by itself within a second, and
    /// before it reads an audience or closes.
    ///
    /// # Errors
    /// If the storage fails. What was seen is then stored later.
    pub async fn flush_audiences(&self) -> Result<()> {
        for _ in 0..self.0.tracker.seal().div_ceil(MOST_AT_ONCE) {
            self.record_batch().await?;
        }
        Ok(())
    }

    pub(crate) async fn keep_recording(self) {
        loop {
            self.0.tracker.filled().await;
            sleep(EVERY).await;
            // The worker has logged a failure, and the next turn tries again.
            _ = self.record_batch().await;
        }
    }

    /// Noting a chat twice does no harm, so the batch leaves the backlog only once it is stored.
    async fn record_batch(&self) -> Result<()> {
        let _turn = self.0.recording.lock().await;
        let (batch, now) = (self.0.tracker.next_batch(MOST_AT_ONCE), self.now());
        let count = batch.iter().map(|it| it.seen.len()).sum();
        let dated = |Observations { audience, seen }| {
            let seen = seen.into_iter().map(|(contact, at)| (contact, now - at.elapsed()));
            (audience, seen.collect())
        };
        let each = stream::iter(Vec::from_iter(batch.into_iter().map(dated))).map(Ok);
        each.try_for_each_concurrent(TOGETHER, |(id, seen)| self.record(id, seen)).await?;
        self.0.tracker.remove(count);
        Ok(())
    }

    async fn record(&self, id: AudienceId, seen: Vec<(Contact, Moment)>) -> Result<()> {
        let (caps, bot) = (self.caps(), id.bot.clone());
        let noted = self.0.storage.run(move |tables| {
            // With no room for new chats, those that are there still get their new status.
            let has_room = tables.size()? < caps.size;
            let (cap, most) = if has_room { ("audience", caps.audience) } else { ("outbox", 0) };
            Ok((cap, AudienceTransaction::open(tables, &id)?.note(&seen, most)?.refused))
        });
        match noted.await {
            Ok((cap, 1..)) => {
                let why = self.reached(cap);
                tracing::warn!(bot, "new chats are not kept: {why}");
            }
            Err(error @ Error::Storage(_)) => return Err(error),
            _ => {}
        }
        Ok(())
    }
}
