//! A new message, in as many parts as it needs.

use std::sync::Arc;
use std::time::Duration;

use botpace_profile::Post;
use http::Response;
use http::header::RETRY_AFTER;
use serde_json::Map;

use super::sequence::{Reply, SPLIT_RETENTION, Sequence, Step, UNSPLIT_RETENTION, message_key};
use crate::Relay;
use crate::pace::exchange::{End, Exchange};
use crate::pace::{Transport, responses};
use crate::pacer::{Effect, KeptResponse, Progress, Shown, ShownPart, SplitMessage};

/// How long a second try goes on where the first stopped, beyond any wait that the bot was told.
/// After that, the same text is taken for a new message.
const RESUMED_WITHIN: Duration = Duration::from_secs(10 * 60);

impl Exchange<'_> {
    pub(super) async fn send_fitted(&mut self, client: &mut impl Transport, post: Post) -> End {
        let (layer, signature) = (self.received.layer, self.received.signature);
        let (fitter, pacer) = (layer.fitter(), &layer.pacer);
        let (mut parts, is_split) = match fitter.parts_of_send(&post) {
            Ok(Some(parts)) => (parts, true),
            Ok(None) => (vec![post], false),
            Err(fault) => return self.too_long(&fault),
        };
        let mut progress =
            pacer.split_messages().unfinished.take(signature, pacer.now()).unwrap_or_default();
        fitter.make_plain(&mut parts, &progress.plain);

        let mut sequence = Sequence::new(self, client);
        let mut end = sequence
            .send_parts(&mut parts, is_split, &mut progress)
            .await
            .unwrap_or_else(|end| end);
        sequence.release().await;
        let mut wait = Duration::ZERO;
        if let End::Response(response, _) = &mut end {
            responses::count_parts(response, progress.sent, parts.len());
            let seconds =
                response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            wait = Duration::from_secs(seconds.unwrap_or(0)).min(SPLIT_RETENTION);
        }
        if (1..parts.len()).contains(&progress.sent) {
            let (bot, route, sent) =
                (self.received.call.bot_label(), self.received.call.route(), progress.sent);
            tracing::warn!(
                bot,
                route,
                sent,
                parts = parts.len(),
                "a split message stopped between two parts"
            );
            pacer.remember(
                &pacer.split_messages().unfinished,
                signature,
                || progress,
                wait + RESUMED_WITHIN,
            );
        }
        end
    }
}

impl<C: Transport> Sequence<'_, '_, C> {
    /// Sends the parts that have not gone yet. Either way the result is how the bot's call ends.
    async fn send_parts(
        &mut self,
        parts: &mut Vec<Post>,
        is_split: bool,
        progress: &mut Progress,
    ) -> Result<End, End> {
        let layer = self.exchange.received.layer;
        while let Some(part) = parts.get(progress.sent) {
            let is_original = !is_split && progress.plain.is_empty();
            let mut reply =
                self.make(if is_original { Step::Original } else { Step::Send(part) }).await?;
            if !reply.is_success {
                let plain =
                    self.is_markup_rejected(&reply).then(|| layer.fitter().plain_parts(part));
                let Some(plain) = plain.flatten() else { return Err(reply.into_end()) };
                self.log_plain(&reply);
                parts.splice(progress.sent..=progress.sent, plain);
                progress.plain.push(progress.sent);
                continue;
            }
            progress.sent += 1;
            let ids = layer.profile.posting().message_ids(&reply.json());
            progress.message_ids.extend(ids.first().cloned());
            if ids.len() > 1 && progress.sent < parts.len() {
                let body = reply.response.body_mut().peek().await;
                let album = Response::from_parts(reply.response.into_parts().0, body);
                progress.album =
                    Some(KeptResponse::new(album, Effect::Final, layer.pacer.now()).response);
                continue;
            }
            if progress.sent == parts.len() {
                self.remember_parts(parts, &reply, progress);
                let response =
                    progress.album.take().map_or(reply.response, |it| it.map(Relay::from));
                return Ok(End::Response(response, Effect::Final));
            }
        }
        // The profile has changed since the first try, and the text now takes no more than went.
        *progress = Progress::default();
        Box::pin(self.send_parts(parts, is_split, progress)).await
    }

    /// The bot learns only the id of the last message, or those of its album. Its edits and its
    /// delete are to reach all the parts.
    fn remember_parts(
        &self,
        parts: &[Post],
        last_reply: &Reply,
        progress: &Progress,
    ) -> Option<()> {
        let (received, ids) = (&self.exchange.received, &progress.message_ids);
        let (fitter, pacer) = (received.layer.fitter(), &received.layer.pacer);
        let (editing, mut shown) = (fitter.rules().editing()?, Shown::default());
        shown.place = editing.place(&last_reply.json());
        let (first_id, later_ids) = ids.split_first()?;
        let own_id = if progress.album.is_some() { first_id } else { ids.last()? };
        if progress.album.is_some() {
            shown.after_album = later_ids.to_vec();
        } else {
            shown.medium = (ids.len() > 1 && fitter.rules().is_caption(parts.first()?))
                .then(|| first_id.clone());
            shown.messages =
                ids.iter().map(|id| ShownPart { id: Some(id.clone()), content: None }).collect();
        }
        // The bot may name the chat as it did in its send, or as the response does.
        let deletes = [&Map::new(), &shown.place]
            .map(|place| Some(editing.delete(parts.last()?, place, own_id)));
        let message = Arc::new(SplitMessage { shown: shown.into(), ..SplitMessage::default() });
        let retention = if ids.len() > 1 { SPLIT_RETENTION } else { UNSPLIT_RETENTION };
        for target in deletes.iter().flatten().filter_map(|delete| editing.target(delete)) {
            let key = message_key(received, &target, own_id);
            pacer.remember(&pacer.split_messages().by_message, key, || message.clone(), retention);
        }
        Some(())
    }
}
