//! A new message, in as many parts as it needs.

use std::sync::Arc;
use std::time::Duration;

use botpace_profile::Post;
use http::Response;
use http::header::RETRY_AFTER;

use super::sequence::{Reply, SPLIT_KEPT, Sequence, Step, message_key};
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
            wait = Duration::from_secs(seconds.unwrap_or(0)).min(SPLIT_KEPT);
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
            let is_album = ids.len() > 1;
            progress.message_ids.extend(ids.into_iter().filter(|_| !is_album));
            if progress.sent == parts.len() {
                if let Some(album) = progress.album.take() {
                    return Ok(End::Response(album.map(Relay::from), Effect::Final));
                }
                self.remember_parts(part, &reply, &progress.message_ids);
                return Ok(reply.into_end());
            } else if is_album {
                let body = reply.response.body_mut().peek().await;
                let album = Response::from_parts(reply.response.into_parts().0, body);
                progress.album =
                    Some(KeptResponse::new(album, Effect::Final, layer.pacer.now()).response);
            }
        }
        // The profile has changed since the first try, and the text now takes no more than went.
        *progress = Progress::default();
        Box::pin(self.send_parts(parts, is_split, progress)).await
    }

    /// The bot learns only the last message's id. Its edits and its delete are to reach them all.
    fn remember_parts(&self, last: &Post, reply: &Reply, ids: &[String]) -> Option<()> {
        let ([_, .., last_id], received) = (ids, &self.exchange.received) else { return None };
        let (editing, pacer) = (received.layer.fitter().rules().editing()?, &received.layer.pacer);
        let place = editing.place(&reply.json());
        let key = message_key(
            received,
            &editing.target(&editing.delete(last, &place, last_id))?,
            last_id,
        );
        let messages =
            ids.iter().map(|id| ShownPart { id: Some(id.clone()), content: None }).collect();
        let shown = Shown { messages, place, ..Shown::default() }.into();
        let make = || Arc::new(SplitMessage { shown, ..SplitMessage::default() });
        pacer.remember(&pacer.split_messages().by_message, key, make, SPLIT_KEPT);
        Some(())
    }
}
