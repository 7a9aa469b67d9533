//! One call, from its first byte to its response: it is sent, or gets the response of another.

use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Cause, Key, Refusal};
use http::{Request, Response, StatusCode};
use http_body::Body;
use tokio::time::{Instant, sleep_until};

use super::audience::Audience;
use super::client::Client;
use super::delivery::End;
use super::intake::{Intake, Waited};
use super::{PaceLayer, Undelivered, own};
use crate::pacer::{Answer, Effect, Follower, Kind, News, Original, Share};
use crate::{BoxError, Fate, Relay};

/// A newer edit that leaves just as an older one's hold ends is worth this much more waiting.
const LAST_ROUND_TRIP: Duration = Duration::from_millis(500);

pub(super) async fn run(
    setup: &PaceLayer,
    mut client: impl Client,
    request: Request<impl Body<Error: Into<BoxError>>>,
    mut audience: Audience,
) {
    let received = tokio::select! {
        received = Intake::receive(setup, request) => received,
        () = setup.pacer.closing() => Err(own::closing(setup)),
    };
    let intake = match received {
        Ok(intake) => intake,
        Err(response) => {
            audience.answer(response);
            return;
        }
    };
    let mut exchange = Exchange { intake, audience, accepted: Instant::now(), is_orphan: false };
    // A call that it was waiting for may end with nothing to share. Then it is on its own again.
    loop {
        let is_over = match exchange.original() {
            Some(original) => exchange.join(original).await,
            None => match exchange.deliver(&mut client).await {
                End::Response(response, effect) => {
                    return exchange.conclude(response, effect).await;
                }
                End::Replaced(newer, deadline) => exchange.follow(newer, deadline).await,
                End::Abandoned => true,
            },
        };
        if is_over {
            return;
        }
    }
}

pub(super) struct Exchange<'a> {
    pub(super) intake: Intake<'a>,
    pub(super) audience: Audience,
    pub(super) accepted: Instant,
    is_orphan: bool,
}

impl Exchange<'_> {
    /// Its caller has hung up after it went out, and may well try again.
    pub(super) fn orphan(&mut self) {
        if self.is_known_by_signature() && !std::mem::replace(&mut self.is_orphan, true) {
            self.keep(self.audience.share.clone(), Kind::Orphan);
        }
    }

    pub(super) fn sight(&self, fate: Fate<'_>, held_by: Option<Cause>) {
        self.intake
            .sight(fate, Waited { time: self.accepted.elapsed(), held_by, ..Waited::default() });
    }

    /// The earlier call that this one is. If there is none, it claims its idempotency key.
    fn original(&self) -> Option<Original> {
        let Intake { setup, signature, options, .. } = &self.intake;
        let key = self.idempotency_key();
        let name = key.or(self.is_known_by_signature().then_some(*signature))?;
        setup.pacer.with_echoes(name, |echoes, now| {
            let original = echoes.claim(name, options.at_least_once.then_some(*signature), now);
            if original.is_none() && key.is_some() {
                echoes.add(name, self.audience.share.clone(), Kind::Keyed(*signature));
            }
            original
        })
    }

    /// Tells whether the caller needs nothing more.
    async fn join(&mut self, Original { mut follower, share, kind }: Original) -> bool {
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
        self.sight(if answer.is_some() { Fate::Merged } else { Fate::Abandoned }, None);
        let is_heard = answer.as_ref().is_some_and(|it| self.audience.answer(self.echo(it)));
        if kind == Kind::Orphan && !is_heard {
            self.keep(share, Kind::Orphan);
        } else if kind == Kind::Orphan && answer.is_some_and(|it| it.effect == Effect::Unknown) {
            self.keep(share, Kind::Doubt(setup.pacer.now()));
        }
        true
    }

    /// Passes on the response to the edit that replaced this one. Tells whether it came to that.
    async fn follow(&mut self, mut newer: Follower, deadline: Instant) -> bool {
        loop {
            let has_caller = self.audience.has_caller();
            tokio::select! {
                biased;
                answer = newer.answer() => {
                    let Some(answer) = answer else { return false };
                    self.audience.answer(self.echo(&answer));
                    self.audience.share.end(News::Answered(answer));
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

    async fn conclude(&mut self, mut response: Response<Relay>, effect: Effect) {
        let Intake { setup, options, .. } = self.intake;
        if effect != Effect::None && !self.audience.has_caller() {
            self.orphan();
        }
        let is_doubt =
            effect == Effect::Unknown && !options.at_least_once && self.is_known_by_signature();
        let is_wanted = self.is_orphan || self.idempotency_key().is_some();
        if is_wanted || is_doubt || self.audience.share.is_followed() {
            let (head, mut body) = response.into_parts();
            let copy = match body.whole().await {
                Some(bytes) => Response::from_parts(head.clone(), bytes),
                None => own::failure(
                    &setup.profile,
                    &Undelivered::Unknown("its answer was lost".into()),
                ),
            };
            let answer = Answer::new(copy, effect, setup.pacer.now());
            self.audience.share.end(News::Answered(Arc::new(answer)));
            response = Response::from_parts(head, body);
        }
        if is_doubt {
            self.keep(self.audience.share.clone(), Kind::Doubt(setup.pacer.now()));
        }
        self.audience.answer(response);
    }

    fn echo(&self, answer: &Answer) -> Response<Relay> {
        let response = own::merged(answer.response.clone());
        own::stamped(self.intake.setup, response, self.accepted.elapsed(), None)
    }

    fn keep(&self, share: Share, kind: Kind) {
        let Intake { setup, signature, .. } = self.intake;
        setup.pacer.with_echoes(signature, |echoes, _| echoes.add(signature, share, kind));
    }

    /// A read, an edit or a ban does no harm twice, and an old answer to it would be wrong. The same
    /// goes for a call whose repeat the platform itself recognises.
    fn is_known_by_signature(&self) -> bool {
        let Intake { call, edit, .. } = &self.intake;
        !call.is_idempotent()
            && call.deduplicated_for().is_none()
            && !call.streams()
            && edit.is_none()
            && self.idempotency_key().is_none()
    }

    fn idempotency_key(&self) -> Option<Key> {
        let Intake { call, head, .. } = &self.intake;
        let key =
            head.headers.get("idempotency-key").filter(|it| !it.is_empty() && !call.streams())?;
        Some(call.bot().child([b"idempotency-key", key.as_bytes()]))
    }
}
