//! Makes one of a split message's messages show its part of the text.

use botpace_core::Key;
use botpace_profile::{Editing, Post};

use super::sequence::{Reply, Sequence, Step};
use crate::pace::Transport;
use crate::pace::exchange::End;
use crate::pacer::{Effect, Shown, ShownPart};

/// What the bot wants its message to say.
pub(super) struct Wanted<'e> {
    /// Each is an edit of the bot's own message.
    pub(super) parts: Vec<Post>,
    /// Whether they differ from the bot's call.
    pub(super) is_rewritten: bool,
    /// Whether the first part is a medium's caption.
    pub(super) is_caption: bool,
    pub(super) own_id: String,
    /// `None` if the text cannot go on in another message.
    pub(super) editing: Option<&'e dyn Editing>,
}

impl<C: Transport> Sequence<'_, '_, C> {
    /// Makes the message at `index` show its part. `None` if there is no reply to that: it shows the
    /// part already, or nobody knows. With `needs_reply` it is edited even if it does.
    pub(super) async fn update(
        &mut self,
        shown: &mut Shown,
        wanted: &mut Wanted<'_>,
        index: usize,
        needs_reply: bool,
    ) -> Result<Option<Reply>, End> {
        let (layer, content) = (self.exchange.received.layer, hash(&wanted.parts[index]));
        let known = shown.messages.get(index);
        if known.is_some_and(|it| it.content == Some(content) && (!needs_reply || it.id.is_none()))
        {
            return Ok(None);
        }
        let (fitter, count) = (layer.fitter(), wanted.parts.len());
        let mut reply = self.write(shown, wanted, index).await?;
        if let Some(rejection) = reply.as_ref().filter(|reply| self.is_markup_rejected(reply))
            && let Some(plain) = fitter.rules().without_markup(&wanted.parts[index])
        {
            self.log_plain(rejection);
            let split = wanted.editing.and_then(|_| fitter.parts_of_edit(&plain).ok()?);
            wanted.parts.splice(index..=index, split.unwrap_or_else(|| vec![plain]));
            wanted.is_rewritten = true;
            reply = self.write(shown, wanted, index).await?;
        }
        if let Some(rejection) = reply.take_if(|reply| !reply.is_success) {
            if self.exchange.callers.is_acknowledged {
                self.exchange.log_late_rejection(&self.reason(&rejection), false);
            }
            return Err(rejection.into_end());
        }
        // The bot's part is remembered, so that one which went as plain text is not tried again.
        if let Some(part) = shown.messages.get_mut(index).filter(|_| wanted.parts.len() == count) {
            part.content = Some(content);
        }
        Ok(reply)
    }

    /// Edits the message at `index`, or sends it if there is none. `None` if that send is in doubt.
    async fn write(
        &mut self,
        shown: &mut Shown,
        wanted: &Wanted<'_>,
        index: usize,
    ) -> Result<Option<Reply>, End> {
        let part = &wanted.parts[index];
        let reply = loop {
            let id = shown.messages.get_mut(index).map(|known| {
                known.content = None;
                known.id.clone()
            });
            match (wanted.editing, id) {
                (Some(editing), None) => return self.send_further(shown, editing, part).await,
                (Some(editing), Some(Some(id))) if id != wanted.own_id => {
                    let reply = self.make(Step::Edit(&editing.edit(part, &id))).await?;
                    if index == 0 || !self.is_message_gone(&reply) {
                        break reply;
                    }
                }
                (_, Some(None)) => {}
                _ if wanted.is_rewritten => break self.make(Step::Edit(part)).await?,
                _ => break self.make(Step::Original).await?,
            }
            // That message has been deleted, or its id is not known. A new one would come after the
            // later ones, so each of those moves up instead.
            shown.messages.remove(index);
        };
        if let Some(editing) = wanted.editing.filter(|_| reply.is_success) {
            shown.place.extend(editing.place(&reply.json()));
        }
        Ok(Some(reply))
    }

    async fn send_further(
        &mut self,
        shown: &mut Shown,
        editing: &dyn Editing,
        part: &Post,
    ) -> Result<Option<Reply>, End> {
        let posting = self.exchange.received.layer.profile.posting();
        match self.make(Step::Send(&editing.send(part, &shown.place))).await {
            Ok(reply) if reply.is_success => {
                let id = posting.message_ids(&reply.json()).pop();
                shown.messages.push(ShownPart { id, content: None });
                Ok(Some(reply))
            }
            // A bot that hears of the doubt decides whether to try again. For one that cannot,
            // the part counts as shown, or each later edit might repeat it.
            Err(End::Response(_, Effect::Unknown)) if self.exchange.callers.is_acknowledged => {
                shown.messages.push(ShownPart { id: None, content: None });
                let (bot, part) = (self.exchange.received.call.bot_label(), shown.messages.len());
                let what = "a part of a streamed message may be missing: its send got no answer, and \
                            is repeated only with `at-least-once`";
                tracing::warn!(bot, part, "{what}");
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

impl Shown {
    /// Leaves no more messages than there are parts. The bot's own message stays, unless the text
    /// is the caption of a medium before it.
    pub(super) fn make_room(&mut self, wanted: &Wanted<'_>) {
        if self.messages.is_empty() {
            self.messages.push(ShownPart { id: Some(wanted.own_id.clone()), content: None });
        }
        let kept = self.medium.as_ref().filter(|_| wanted.is_caption).unwrap_or(&wanted.own_id);
        if let Some(medium) = &self.medium {
            // The medium is one of the text's messages only while that text is its caption.
            self.messages.retain(|it| it.id.as_ref() != Some(medium));
            if wanted.is_caption || self.messages.is_empty() {
                self.messages.insert(0, ShownPart { id: Some(medium.clone()), content: None });
            }
        }
        while self.messages.len() > wanted.parts.len()
            && let Some(last) = self.messages.iter().rposition(|it| it.id.as_ref() != Some(kept))
        {
            self.surplus.extend(self.messages.remove(last).id);
        }
    }
}

fn hash(part: &Post) -> Key {
    Key::of_bot([part.target.as_str(), &part.fields.to_string()])
}
