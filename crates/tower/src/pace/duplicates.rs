//! A call that gets the response of another: a second try gets that of the first, and an edit that
//! of the newer edit that replaced it.

use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Cause, Key, Refusal};
use http::{Response, StatusCode};
use tokio::time::{Instant, sleep_until};

use super::callers::Callers;
use super::exchange::Exchange;
use super::received::ReceivedCall;
use super::{Undelivered, responses};
use crate::pacer::{
    DedupKind, Effect, Follower, KeptResponse, Original, ResponseState, SharedResponse,
};
use crate::{Fate, Relay};

/// How long a replaced edit waits past its hold, in case the newer edit is already in flight.
const LAST_ROUND_TRIP: Duration = Duration::from_millis(500);

impl Exchange<'_> {
    /// The earlier call of which this one is a duplicate. If there is none, this call's idempotency
    /// key is recorded.
    pub(super) fn original(&self) -> Option<Original> {
        let ReceivedCall { layer, signature, options, .. } = &self.received;
        let key = self.received.idempotency_key();
        let name = key.or(self.received.is_known_by_signature().then_some(*signature))?;
        layer.pacer.with_dedup_cache(name, |dedup, now| {
            let original = dedup.claim(name, options.at_least_once.then_some(*signature), now);
            if original.is_none() && key.is_some() {
                dedup.add(
                    name,
                    self.callers.shared_response().clone(),
                    DedupKind::Keyed(*signature),
                );
            }
            original
        })
    }

    /// Waits for the original's response, and passes it on. Returns false if the original ended
    /// without one, so that this call must be sent after all.
    pub(super) async fn join(
        &mut self,
        Original { mut follower, shared_response, kind }: Original,
    ) -> bool {
        let ReceivedCall { layer, signature, .. } = self.received;
        if matches!(kind, DedupKind::Keyed(original) if original != signature) {
            let cause = "this Idempotency-Key was used for another call";
            let response = layer.profile.error(StatusCode::UNPROCESSABLE_ENTITY, cause);
            self.callers.answer(responses::refused(response));
            return true;
        }
        if matches!(shared_response.state(), ResponseState::Pending) && self.acknowledge() {
            return true;
        }
        let answer = tokio::select! {
            answer = follower.answer() => match answer {
                None => return false,
                answer => answer,
            },
            () = self.callers.hang_up() => None,
        };
        self.received.notify_end(if answer.is_some() { Fate::Merged } else { Fate::Abandoned });
        let is_heard =
            answer.as_ref().is_some_and(|it| self.callers.answer(self.merged_response(it)));
        if kind == DedupKind::Orphan && !is_heard {
            self.received.keep(shared_response, DedupKind::Orphan);
        } else if kind == DedupKind::Orphan && answer.is_some_and(|it| it.effect == Effect::Unknown)
        {
            self.received.keep(shared_response, DedupKind::Doubt(layer.pacer.now()));
        }
        true
    }

    /// Passes on the response to the edit that replaced this one. Returns false if that edit ended
    /// without one.
    pub(super) async fn follow(&mut self, mut newer: Follower, deadline: Instant) -> bool {
        loop {
            let has_caller = self.callers.has_caller();
            tokio::select! {
                biased;
                answer = newer.answer() => {
                    let Some(answer) = answer else { return false };
                    self.callers.answer(self.merged_response(&answer));
                    self.callers.shared_response().end(ResponseState::Answered(answer));
                    return true;
                }
                () = self.callers.gone() => return true,
                () = sleep_until(deadline + LAST_ROUND_TRIP), if has_caller => {
                    let refusal = Refusal { wait: Duration::ZERO, cause: Cause::Order };
                    let response = self.refuse(refusal).await;
                    self.callers.answer(response);
                }
            }
        }
    }

    /// Answers the caller, and keeps a copy of the response if another may need it.
    pub(super) async fn conclude(&mut self, mut response: Response<Relay>, effect: Effect) {
        let ReceivedCall { layer, options, .. } = self.received;
        if effect != Effect::None && !self.callers.has_caller() {
            self.callers.keep_for_second_try(&self.received);
        }
        let is_doubt = effect == Effect::Unknown
            && !options.at_least_once
            && self.received.is_known_by_signature();
        let is_wanted = self.callers.is_orphan || self.received.idempotency_key().is_some();
        if is_wanted || is_doubt || self.callers.has_followers() {
            let (head, mut body) = response.into_parts();
            let copy = match body.whole().await {
                Some(bytes) => Response::from_parts(head.clone(), bytes),
                None => responses::failure(
                    &layer.profile,
                    &Undelivered::Unknown("its answer was lost".into()),
                ),
            };
            let answer = KeptResponse::new(copy, effect, layer.pacer.now());
            self.callers.shared_response().end(ResponseState::Answered(Arc::new(answer)));
            response = Response::from_parts(head, body);
        }
        if is_doubt {
            self.received
                .keep(self.callers.shared_response().clone(), DedupKind::Doubt(layer.pacer.now()));
        }
        self.callers.answer(response);
    }

    fn merged_response(&self, answer: &KeptResponse) -> Response<Relay> {
        let response = responses::merged(answer.response.clone());
        responses::stamped(self.received.layer, response, self.received.accepted.elapsed(), None)
    }
}

impl Callers {
    /// The caller has hung up after its call went out, and may well try again.
    pub(super) fn keep_for_second_try(&mut self, received: &ReceivedCall<'_>) {
        if received.is_known_by_signature() && !std::mem::replace(&mut self.is_orphan, true) {
            received.keep(self.shared_response().clone(), DedupKind::Orphan);
        }
    }
}

impl ReceivedCall<'_> {
    fn keep(&self, shared_response: SharedResponse, kind: DedupKind) {
        let Self { layer, signature, .. } = *self;
        layer
            .pacer
            .with_dedup_cache(signature, |dedup, _| dedup.add(signature, shared_response, kind));
    }

    /// A read, an edit or a ban does no harm twice, and an old answer to it would be wrong. The
    /// same goes for a call whose repeat the platform itself recognises.
    fn is_known_by_signature(&self) -> bool {
        let Self { call, edit, .. } = self;
        !call.is_idempotent()
            && call.deduplicated_for().is_none()
            && !call.streams()
            && edit.is_none()
            && self.idempotency_key().is_none()
    }

    fn idempotency_key(&self) -> Option<Key> {
        let Self { call, head, .. } = self;
        let key =
            head.headers.get("idempotency-key").filter(|it| !it.is_empty() && !call.streams())?;
        Some(call.bot().child([b"idempotency-key", key.as_bytes()]))
    }
}
