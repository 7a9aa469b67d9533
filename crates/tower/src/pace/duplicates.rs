//! A call that gets the response of another: a second try gets that of the first, and an edit that of
//! the newer edit that replaced it.

use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Cause, Key, Refusal};
use http::{Response, StatusCode};
use tokio::time::{Instant, sleep_until};

use super::audience::Audience;
use super::exchange::Exchange;
use super::intake::Intake;
use super::{Undelivered, own};
use crate::pacer::{Answer, Effect, Follower, Kind, News, Original, Share};
use crate::{Fate, Relay};

/// A newer edit that leaves just as an older one's hold ends is worth this much more waiting.
const LAST_ROUND_TRIP: Duration = Duration::from_millis(500);

impl Exchange<'_> {
    /// The earlier call that this one is. If there is none, it claims its idempotency key.
    pub(super) fn original(&self) -> Option<Original> {
        let Intake { setup, signature, options, .. } = &self.intake;
        let key = self.intake.idempotency_key();
        let name = key.or(self.intake.is_known_by_signature().then_some(*signature))?;
        setup.pacer.with_echoes(name, |echoes, now| {
            let original = echoes.claim(name, options.at_least_once.then_some(*signature), now);
            if original.is_none() && key.is_some() {
                echoes.add(name, self.audience.share().clone(), Kind::Keyed(*signature));
            }
            original
        })
    }

    /// Tells whether the caller needs nothing more.
    pub(super) async fn join(&mut self, Original { mut follower, share, kind }: Original) -> bool {
        let Intake { setup, signature, .. } = self.intake;
        if matches!(kind, Kind::Keyed(original) if original != signature) {
            let cause = "this Idempotency-Key was used for another call";
            let response = setup.profile.error(StatusCode::UNPROCESSABLE_ENTITY, cause);
            self.audience.answer(own::refused(response));
            return true;
        }
        if matches!(share.news(), News::Pending) && self.acknowledge() {
            return true;
        }
        let answer = tokio::select! {
            answer = follower.answer() => match answer {
                None => return false,
                answer => answer,
            },
            () = self.audience.hang_up() => None,
        };
        self.intake.notify_end(if answer.is_some() { Fate::Merged } else { Fate::Abandoned });
        let is_heard = answer.as_ref().is_some_and(|it| self.audience.answer(self.echo(it)));
        if kind == Kind::Orphan && !is_heard {
            self.intake.keep(share, Kind::Orphan);
        } else if kind == Kind::Orphan && answer.is_some_and(|it| it.effect == Effect::Unknown) {
            self.intake.keep(share, Kind::Doubt(setup.pacer.now()));
        }
        true
    }

    /// Passes on the response to the edit that replaced this one. Tells whether it came to that.
    pub(super) async fn follow(&mut self, mut newer: Follower, deadline: Instant) -> bool {
        loop {
            let has_caller = self.audience.has_caller();
            tokio::select! {
                biased;
                answer = newer.answer() => {
                    let Some(answer) = answer else { return false };
                    self.audience.answer(self.echo(&answer));
                    self.audience.share().end(News::Answered(answer));
                    return true;
                }
                () = self.audience.gone() => return true,
                () = sleep_until(deadline + LAST_ROUND_TRIP), if has_caller => {
                    let refusal = Refusal { wait: Duration::ZERO, cause: Cause::Order };
                    let response = self.refuse(refusal).await;
                    self.audience.answer(response);
                }
            }
        }
    }

    /// Answers the caller, and keeps a copy of the response if another may need it.
    pub(super) async fn conclude(&mut self, mut response: Response<Relay>, effect: Effect) {
        let Intake { setup, options, .. } = self.intake;
        if effect != Effect::None && !self.audience.has_caller() {
            self.audience.keep_for_second_try(&self.intake);
        }
        let is_doubt = effect == Effect::Unknown
            && !options.at_least_once
            && self.intake.is_known_by_signature();
        let is_wanted = self.audience.is_orphan || self.intake.idempotency_key().is_some();
        if is_wanted || is_doubt || self.audience.has_followers() {
            let (head, mut body) = response.into_parts();
            let copy = match body.whole().await {
                Some(bytes) => Response::from_parts(head.clone(), bytes),
                None => own::failure(
                    &setup.profile,
                    &Undelivered::Unknown("its answer was lost".into()),
                ),
            };
            let answer = Answer::new(copy, effect, setup.pacer.now());
            self.audience.share().end(News::Answered(Arc::new(answer)));
            response = Response::from_parts(head, body);
        }
        if is_doubt {
            self.intake.keep(self.audience.share().clone(), Kind::Doubt(setup.pacer.now()));
        }
        self.audience.answer(response);
    }

    fn echo(&self, answer: &Answer) -> Response<Relay> {
        let response = own::merged(answer.response.clone());
        own::stamped(self.intake.setup, response, self.intake.accepted.elapsed(), None)
    }
}

impl Audience {
    /// The caller has hung up after its call went out, and may well try again.
    pub(super) fn keep_for_second_try(&mut self, intake: &Intake<'_>) {
        if intake.is_known_by_signature() && !std::mem::replace(&mut self.is_orphan, true) {
            intake.keep(self.share().clone(), Kind::Orphan);
        }
    }
}

impl Intake<'_> {
    fn keep(&self, share: Share, kind: Kind) {
        let Self { setup, signature, .. } = *self;
        setup.pacer.with_echoes(signature, |echoes, _| echoes.add(signature, share, kind));
    }

    /// A read, an edit or a ban does no harm twice, and an old answer to it would be wrong. The same
    /// goes for a call whose repeat the platform itself recognises.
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
