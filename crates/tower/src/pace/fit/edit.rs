//! An edit whose text may go on in further messages.
//!
//! The bot's edit waits for its turn as usual, so a newer one can replace it. Only then is it
//! compared with what the chat shows, and the difference is sent.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use botpace_core::{CallId, Key, Superseded};
use botpace_profile::{Editing, Post, Target, TextFault};
use tokio::sync::MutexGuard;

use super::sequence::{Reply, SPLIT_KEPT, Sequence, Step, message_key};
use crate::pace::exchange::{End, Exchange};
use crate::pace::{Transport, responses};
use crate::pacer::{Effect, Shown, ShownPart, SplitMessage};

/// How long the place of a message is remembered that has not needed a second one yet.
const WHOLE_KEPT: Duration = Duration::from_secs(10 * 60);

/// What the bot wants its message to say.
struct Wanted<'e> {
    /// Each is an edit of the bot's own message.
    parts: Vec<Post>,
    /// Whether they differ from the bot's call.
    is_rewritten: bool,
    own_id: String,
    /// `None` if the text cannot go on in another message.
    editing: Option<&'e dyn Editing>,
}

impl Exchange<'_> {
    pub(super) async fn edit_fitted(
        &mut self,
        client: &mut impl Transport,
        post: Post,
        target: Option<Target>,
    ) -> End {
        let (layer, options) = (self.received.layer, self.received.options);
        let (fitter, pacer) = (layer.fitter(), &layer.pacer);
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
        let message = remember(WHOLE_KEPT).unwrap_or_default();
        let is_single =
            message.shown.try_lock().is_ok_and(|it| it.messages.len() + it.surplus.len() <= 1);
        if !is_single || wanted.parts.len() > 1 {
            remember(SPLIT_KEPT);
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
            remember(SPLIT_KEPT);
        }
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
        let (mut index, mut last_reply) = (0, None);
        while index < wanted.parts.len() {
            if message.is_deleted.load(Ordering::Relaxed) {
                return Err(End::Response(
                    self.exchange.superseded(Superseded::Cancelled),
                    Effect::None,
                ));
            }
            let is_last_chance = last_reply.is_none() && index + 1 == wanted.parts.len();
            let reply = self.update(&mut shown, wanted, index, is_last_chance).await;
            last_reply = reply.map_err(|end| counted(end, index, wanted))?.or(last_reply);
            index += 1;
        }
        if let Some((editing, like)) = wanted.editing.zip(wanted.parts.first()) {
            self.delete_surplus(&mut shown, editing, like).await?;
        }
        // The bot must get its own message back, and no "not modified" for a text that it changed.
        let is_own = wanted.parts.len() == 1;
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

    /// Makes the message at `index` show its part. `None` if it does already. With `must_ask`, it
    /// is edited even so, since the bot's call needs some answer from the platform.
    async fn update(
        &mut self,
        shown: &mut Shown,
        wanted: &mut Wanted<'_>,
        index: usize,
        must_ask: bool,
    ) -> Result<Option<Reply>, End> {
        let (layer, content) = (self.exchange.received.layer, hash(&wanted.parts[index]));
        let known = shown.messages.get(index);
        if known.is_some_and(|it| it.content == Some(content) && (!must_ask || it.id.is_none())) {
            return Ok(None);
        }
        let (fitter, count) = (layer.fitter(), wanted.parts.len());
        let mut reply = self.write(shown, wanted, index).await?;
        if self.is_markup_rejected(&reply)
            && let Some(plain) = fitter.rules().without_markup(&wanted.parts[index])
        {
            self.log_plain(&reply);
            let split = wanted.editing.and_then(|_| fitter.parts_of_edit(&plain).ok()?);
            wanted.parts.splice(index..=index, split.unwrap_or_else(|| vec![plain]));
            wanted.is_rewritten = true;
            reply = self.write(shown, wanted, index).await?;
        }
        if !reply.is_success {
            if self.exchange.callers.is_acknowledged {
                self.exchange.log_late_rejection(&self.reason(&reply), false);
            }
            return Err(reply.into_end());
        }
        // A part that went as plain text is not tried again with its markup until it changes.
        if let Some(part) = shown.messages.get_mut(index).filter(|_| wanted.parts.len() == count) {
            part.content = Some(content);
        }
        Ok(Some(reply))
    }

    /// Edits the message at `index`, or sends it if there is none.
    async fn write(
        &mut self,
        shown: &mut Shown,
        wanted: &Wanted<'_>,
        index: usize,
    ) -> Result<Reply, End> {
        let (part, layer) = (&wanted.parts[index], self.exchange.received.layer);
        let id = shown.messages.get_mut(index).and_then(|known| {
            known.content = None;
            known.id.clone()
        });
        let reply =
            match (wanted.editing, id.filter(|id| *id != wanted.own_id), shown.messages.get(index))
            {
                (Some(editing), Some(id), _) => {
                    let reply = self.make(Step::Edit(&editing.edit(part, &id))).await?;
                    if !self.is_message_gone(&reply) {
                        reply
                    } else {
                        // Somebody has deleted that message, so the next takes its part.
                        shown.messages.remove(index);
                        return Box::pin(self.write(shown, wanted, index)).await;
                    }
                }
                (Some(editing), None, None | Some(ShownPart { id: None, .. })) => {
                    // The later messages would come before a new one, so each moves up instead.
                    if index + 1 < shown.messages.len() {
                        shown.messages.remove(index);
                        return Box::pin(self.write(shown, wanted, index)).await;
                    }
                    shown.messages.truncate(index);
                    let sent = self.make(Step::Send(&editing.send(part, &shown.place))).await;
                    match &sent {
                        Ok(reply) if reply.is_success => {
                            let id = layer.profile.posting().message_ids(&reply.json()).pop();
                            shown.messages.push(ShownPart { id, content: None });
                        }
                        Err(End::Response(_, Effect::Unknown)) => {
                            shown.messages.push(ShownPart { id: None, content: Some(hash(part)) });
                        }
                        _ => {}
                    }
                    sent?
                }
                _ if wanted.is_rewritten => self.make(Step::Edit(part)).await?,
                _ => self.make(Step::Original).await?,
            };
        if let Some(editing) = wanted.editing.filter(|_| reply.is_success) {
            shown.place.extend(editing.place(&reply.json()));
        }
        Ok(reply)
    }
}

impl Shown {
    /// Leaves no more messages than there are parts. The bot's own message always stays.
    fn make_room(&mut self, wanted: &Wanted<'_>) {
        if self.messages.is_empty() {
            self.messages.push(ShownPart { id: Some(wanted.own_id.clone()), content: None });
        }
        let is_other = |it: &ShownPart| it.id.as_ref() != Some(&wanted.own_id);
        while self.messages.len() > wanted.parts.len()
            && let Some(last) = self.messages.iter().rposition(is_other)
        {
            self.surplus.extend(self.messages.remove(last).id);
        }
    }
}

fn counted(mut end: End, up_to_date: usize, wanted: &Wanted<'_>) -> End {
    if let End::Response(response, _) = &mut end {
        responses::count_parts(response, up_to_date, wanted.parts.len());
    }
    end
}

fn hash(part: &Post) -> Key {
    Key::of_bot([part.target.as_str(), &part.fields.to_string()])
}
