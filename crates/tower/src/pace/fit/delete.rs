//! A delete, which also removes the other parts of a split message.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use botpace_profile::{Editing, Post, Target};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::sequence::{Sequence, Step, message_key};
use crate::pace::Transport;
use crate::pace::callers::Callers;
use crate::pace::exchange::{End, Exchange};
use crate::pacer::{Effect, Shown};

/// How long the deletes of the other parts keep trying.
const CLEAN_UP_HOLD: Duration = Duration::from_secs(60 * 60);
/// The bot gets its answer once the other parts are gone too, or after this long.
const LONGEST_DELAY: Duration = Duration::from_secs(1);

impl Exchange<'_> {
    pub(super) async fn delete_fitted(
        &mut self,
        client: &mut impl Transport,
        post: &Post,
        target: Target,
    ) -> End {
        let layer = self.received.layer;
        let (response, editing) =
            match (self.deliver(client).await, layer.fitter().rules().editing()) {
                (End::Response(response, Effect::Final), Some(editing)) => (response, editing),
                (end, _) => return end,
            };
        let (table, now) = (&layer.pacer.split_messages().by_message, layer.pacer.now());
        let messages = target
            .ids
            .iter()
            .filter_map(|id| table.take(message_key(&self.received, &target, id), now));
        let messages: Vec<_> = messages.collect();
        if messages.is_empty() {
            return End::Response(response, Effect::Final);
        }
        messages.iter().for_each(|message| message.is_deleted.store(true, Ordering::Relaxed));

        // The bot is answered from here, while the clean-up has the exchange to itself.
        let mut callers =
            std::mem::replace(&mut self.callers, Callers::new(oneshot::channel().0, &layer.pacer));
        let mut clean_up = pin!(async {
            let mut sequence = Sequence::new(self, client);
            sequence.persist(CLEAN_UP_HOLD);
            for message in messages {
                let shown = &mut *message.shown.lock().await;
                let medium = shown.medium.take();
                let texts = shown.messages.drain(..).filter_map(|part| part.id);
                let texts = texts.filter(|id| Some(id) != medium.as_ref());
                let ids = texts.chain(shown.after_album.drain(..)).chain(medium.clone());
                shown.surplus.extend(ids.filter(|id| !target.ids.contains(id)));
                _ = sequence.delete_surplus(shown, editing, post).await;
                sequence.release().await;
            }
        });
        let is_done = timeout(LONGEST_DELAY, &mut clean_up).await.is_ok();
        callers.answer(response);
        if !is_done {
            clean_up.await;
        }
        End::Over
    }
}

impl<C: Transport> Sequence<'_, '_, C> {
    /// Deletes the messages that no part needs. `like` is a call of the bot's to the same chat.
    pub(super) async fn delete_surplus(
        &mut self,
        shown: &mut Shown,
        editing: &dyn Editing,
        like: &Post,
    ) -> Result<(), End> {
        while let Some(id) = shown.surplus.last() {
            let reply = self.make(Step::Delete(&editing.delete(like, &shown.place, id))).await?;
            if !reply.is_success {
                let (bot, reason) = (self.exchange.received.call.bot_label(), self.reason(&reply));
                tracing::warn!(bot, reason, "a part of a split message could not be deleted");
            }
            shown.surplus.pop();
        }
        Ok(())
    }
}
