//! The `fit` option: one live call becomes as many calls as its text needs.
//!
//! Each of those takes the same steps as any other call. `sequence` keeps them together in their
//! chat's queue, `send` splits a new message, and `edit` and `delete` keep a split one up to date.

mod delete;
mod edit;
mod send;
mod sequence;
mod update;

use botpace_profile::{Change, TextFault};
use http::StatusCode;

use super::exchange::{End, Exchange};
use super::{Transport, responses};
use crate::pacer::Effect;

impl Exchange<'_> {
    /// As [`Exchange::deliver`], for a call that has the `fit` or the `stream` option.
    pub(super) async fn deliver_fitted(&mut self, client: &mut impl Transport) -> End {
        let (received, fitter) = (&self.received, self.received.layer.fitter());
        let (fits, is_edit) =
            (received.options.fit, received.edit.is_some() || received.call.edits_in_part());
        let may_have_text = is_edit || fits && !received.call.streams();
        let Some(post) = (if may_have_text { received.post().await } else { None }) else {
            return self.deliver(client).await;
        };
        let target = fitter.rules().editing().filter(|_| fits).and_then(|it| it.target(&post));
        match target {
            Some(target) if target.change == Change::Delete => {
                self.delete_fitted(client, &post, target).await
            }
            Some(target) if target.change == Change::Keyboard => {
                self.edit_keyboard(client, &post, &target).await
            }
            _ if is_edit || target.is_some() => {
                self.received.make_replaceable(&post);
                self.edit_fitted(client, post, target).await
            }
            _ if received.call.is_idempotent() || received.call.chat().is_none() => {
                self.deliver(client).await
            }
            _ => self.send_fitted(client, post).await,
        }
    }

    /// The refusal of a text that is too long even to be split.
    fn too_long(&self, fault: &TextFault) -> End {
        self.received.note_oversized_text();
        let response =
            self.received.layer.profile.error(StatusCode::PAYLOAD_TOO_LARGE, &fault.to_string());
        End::Response(responses::refused(response), Effect::None)
    }
}
