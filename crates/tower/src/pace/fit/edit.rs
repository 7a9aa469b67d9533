//! An edit whose text may go on in further messages.
//!
//! The bot's edit waits for its turn as usual, so a newer one can replace it. Only then is it
//! compared with what the chat shows, and the difference is sent.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use botpace_core::{CallId, Superseded};
use botpace_profile::{Post, Target, TextFault};
use tokio::sync::MutexGuard;

use super::sequence::{SPLIT_RETENTION, Sequence, Step, UNSPLIT_RETENTION, message_key};
use super::update::Wanted;
use crate::pace::exchange::{End, Exchange};
use crate::pace::{Transport, responses};
use crate::pacer::{Effect, Shown, SplitMessage};

impl Exchange<'_> {
    pub(super) async fn edit_fitted(
        &mut self,
        client: &mut impl Transport,
        post: Post,
        target: Option<Target>,
    ) -> End {
        let (layer, options) = (self.received.layer, self.received.options);
        let (fitter, pacer) = (layer.fitter(), &layer.pacer);
        // An edit of the buttons alone says nothing of how many messages the text needs.
        if fitter.text_of(&post).is_none() && target.is_some() {
            return self.deliver(client).await;
        }
        let closes_markup = options.stream && (options.fit || layer.profile.resends_plain());
        let closed = closes_markup.then(|| fitter.closed(&post)).flatten();
        let (is_closed, post) = (closed.is_some(), closed.unwrap_or(post));
        let parts = match target.as_ref().map(|_| fitter.parts_of_edit(&post)).transpose() {
            Ok(parts) => parts.flatten(),
            Err(fault) => return self.too_long(&fault),
        };
        // The bot must hear of an edit that is certain to fail, so that one is not acknowledged.
        if target.is_none() && matches!(fitter.check(&post), Err(TextFault::TooLong(_))) {
            self.received.options.stream = false;
            return self.deliver(client).await;
        } else if !options.fit && !is_closed {
            return self.deliver(client).await;
        }
        let own_id = target.as_ref().and_then(|it| it.ids.first().cloned()).unwrap_or_default();
        let key = target.as_ref().map(|target| message_key(&self.received, target, &own_id));
        let mut wanted = Wanted {
            is_caption: fitter.rules().is_caption(&post),
            is_rewritten: is_closed || parts.is_some(),
            parts: parts.unwrap_or_else(|| vec![post]),
            own_id,
            editing: target.and(fitter.rules().editing()),
        };
        let remember = |span| {
            key.map(|key| {
                pacer.remember(&pacer.split_messages().by_message, key, Arc::default, span)
            })
        };
        let message = remember(UNSPLIT_RETENTION).unwrap_or_default();
        let is_single =
            message.shown.try_lock().is_ok_and(|it| it.messages.len() + it.surplus.len() <= 1);
        if !is_single || wanted.parts.len() > 1 {
            remember(SPLIT_RETENTION);
            // The scheduler would take the first call's success for that of the whole edit.
            self.received.edit.iter_mut().for_each(|edit| edit.content = None);
        }

        let mut sequence = Sequence::new(self, client);
        let end = match sequence.edit_parts(&message, &mut wanted).await {
            Ok(end) => counted(end, wanted.parts.len(), &wanted),
            Err(end) => end,
        };
        sequence.release().await;
        if wanted.parts.len() > 1 {
            remember(SPLIT_RETENTION);
        }
        end
    }

    /// An edit of a message's keyboard, which a split message has on its last part.
    pub(super) async fn edit_keyboard(
        &mut self,
        client: &mut impl Transport,
        post: &Post,
        target: &Target,
    ) -> End {
        let layer = self.received.layer;
        let (table, now) = (&layer.pacer.split_messages().by_message, layer.pacer.now());
        let message = target
            .ids
            .first()
            .and_then(|id| table.get(message_key(&self.received, target, id), now));
        let Some((message, editing)) = message.zip(layer.fitter().rules().editing()) else {
            return self.deliver(client).await;
        };
        self.received.edit.iter_mut().for_each(|edit| edit.content = None);
        let mut sequence = Sequence::new(self, client);
        let edited = async {
            sequence.wait_for_turn().await?;
            if message.shown.try_lock().is_err() {
                sequence.release().await;
            }
            let mut shown = message.shown.lock().await;
            let last = shown.messages.iter_mut().rfind(|it| it.id.is_some()).and_then(|last| {
                last.content = None;
                last.id.clone().filter(|id| !target.ids.contains(id))
            });
            let Some(id) = last else { return Ok(sequence.make(Step::Original).await?.into_end()) };
            let reply = sequence.make(Step::Edit(&editing.edit(post, &id))).await?;
            // The bot must get its own message back.
            let own = reply
                .response
                .status()
                .is_success()
                .then(|| sequence.exchange.received.acknowledgement());
            Ok(End::Response(own.flatten().unwrap_or(reply.response), Effect::Final))
        };
        let end = edited.await.unwrap_or_else(|end| end);
        sequence.release().await;
        end
    }
}

impl<C: Transport> Sequence<'_, '_, C> {
    /// The result is how the bot's call ends. It is an error unless the chat shows the whole text.
    async fn edit_parts(
        &mut self,
        message: &SplitMessage,
        wanted: &mut Wanted<'_>,
    ) -> Result<End, End> {
        let edit = self.wait_for_turn().await?;
        let Some(mut shown) = self.lock(message, edit).await else {
            return Ok(End::Response(self.exchange.superseded(Superseded::Undone), Effect::None));
        };
        shown.make_room(wanted);
        let own = shown.messages.iter().position(|it| it.id.as_ref() == Some(&wanted.own_id));
        if let Some(own) = own.filter(|_| self.exchange.received.call.edits_in_part()) {
            self.exchange.received.layer.fitter().move_other_fields(&mut wanted.parts, own);
        }
        let (mut index, mut last_reply) = (0, None);
        while index < wanted.parts.len() {
            if message.is_deleted.load(Ordering::Relaxed) {
                return Err(End::Response(
                    self.exchange.superseded(Superseded::Cancelled),
                    Effect::None,
                ));
            }
            let needs_reply = last_reply.is_none() && index + 1 == wanted.parts.len();
            let reply = self.update(&mut shown, wanted, index, needs_reply).await;
            last_reply = reply.map_err(|end| counted(end, index, wanted))?.or(last_reply);
            index += 1;
        }
        if let Some((editing, like)) = wanted.editing.zip(wanted.parts.first()) {
            self.delete_surplus(&mut shown, editing, like).await?;
        }
        // The bot must get its own message back, and no "not modified" for a text that it changed.
        let is_own = wanted.parts.len() == 1 && own.is_some();
        Ok(match last_reply {
            Some(reply)
                if is_own && (reply.response.status().is_success() || !wanted.is_rewritten) =>
            {
                reply.into_end()
            }
            reply => match (self.exchange.received.acknowledgement(), reply) {
                (None, Some(reply)) => reply.into_end(),
                (Some(success), _) => End::Response(success, Effect::Final),
                (None, None) => {
                    End::Response(self.exchange.superseded(Superseded::Unchanged), Effect::None)
                }
            },
        })
    }

    /// Waits until no other call is changing the messages. `None` if a newer edit makes this one
    /// pointless.
    async fn lock<'m>(
        &mut self,
        message: &'m SplitMessage,
        edit: CallId,
    ) -> Option<MutexGuard<'m, Shown>> {
        message.newest_edit.send_modify(|newest| *newest = Some(edit).max(*newest));
        let mut shown = match message.shown.try_lock() {
            Ok(shown) => shown,
            Err(_) => {
                // The other call may need this turn.
                self.release().await;
                let (is_acknowledged, mut newest) =
                    (self.exchange.acknowledge(), message.newest_edit.subscribe());
                tokio::select! {
                    shown = message.shown.lock() => shown,
                    _ = newest.wait_for(|it| *it > Some(edit)), if is_acknowledged => return None,
                }
            }
        };
        (shown.applied_edit < Some(edit)).then(|| {
            shown.applied_edit = Some(edit);
            shown
        })
    }
}

fn counted(mut end: End, up_to_date: usize, wanted: &Wanted<'_>) -> End {
    if let End::Response(response, _) = &mut end {
        responses::count_parts(response, up_to_date, wanted.parts.len());
    }
    end
}
