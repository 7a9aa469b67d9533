//! One live call, in its five steps: read the body, classify, admit, send, and settle.

use std::pin::pin;
use std::sync::Arc;

use botpace_core::{Cause, Next, Outcome, Refusal, Superseded};
use http::{Request, Response};
use http_body::Body;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::attempt::Attempt;
use super::callers::Callers;
use super::received::ReceivedCall;
use super::write_check::Check;
use super::{Options, PaceLayer, Transport, Undelivered, WriteCheck, responses};
use crate::pacer::{Effect, Follower, Reservation, Turn};
use crate::{BoxError, CallEvent, Fate, Relay};

pub(super) struct Exchange<'a> {
    pub(super) received: ReceivedCall<'a>,
    pub(super) callers: Callers,
}

/// How a call leaves the scheduler.
enum End {
    Response(Response<Relay>, Effect),
    /// A newer edit goes instead. This one's hold ends at that moment.
    Replaced(Follower, Instant),
    Abandoned,
}

pub(super) async fn run(
    layer: Arc<PaceLayer>,
    mut client: impl Transport,
    request: Request<impl Body<Error: Into<BoxError>>>,
    options: Options,
    caller: oneshot::Sender<Response<Relay>>,
) {
    let mut callers = Callers::new(caller, &layer.pacer);
    let received = tokio::select! {
        biased;
        received = ReceivedCall::receive(&layer, request, options) => received,
        () = layer.pacer.closing() => Err(responses::closing(&layer)),
    };
    let mut exchange = match received {
        Ok(received) => Exchange { received, callers },
        Err(response) => {
            callers.answer(response);
            return;
        }
    };
    // The original of a duplicate, or a newer edit, may end with no response. Then this call starts
    // over.
    loop {
        let is_over = match exchange.original() {
            Some(original) => Box::pin(exchange.join(original)).await,
            None => match exchange.deliver(&mut client).await {
                End::Response(response, effect) => {
                    return exchange.conclude(response, effect).await;
                }
                End::Replaced(newer, deadline) => Box::pin(exchange.follow(newer, deadline)).await,
                End::Abandoned => true,
            },
        };
        if is_over {
            return;
        }
    }
}

impl Exchange<'_> {
    /// Waits for the call's turn and sends it, as often as the scheduler says.
    async fn deliver(&mut self, client: &mut impl Transport) -> End {
        let PaceLayer { pacer, hints, profile, .. } = self.received.layer;
        let call = self.received.to_call();
        let deadline = self.received.accepted + call.hold;
        let shared_response = call.edit.map(|_| self.callers.shared_response().clone());
        let mut reservation = match pacer.admit(call, shared_response) {
            Ok(reservation) => reservation,
            Err(refusal) => return End::Response(self.refuse(refusal).await, Effect::None),
        };
        // Once an attempt may have worked, no later failure may tell the caller that nothing went.
        let mut in_doubt = false;
        loop {
            match self.turn(&mut reservation).await {
                Some(Turn::Go(..)) => {}
                Some(Turn::Refused(_)) if in_doubt => return self.doubt(),
                Some(Turn::Refused(it)) => {
                    return End::Response(self.refuse(it).await, Effect::None);
                }
                Some(Turn::Replaced(newer)) => {
                    self.acknowledge();
                    self.received.notify_end(Fate::Merged);
                    return End::Replaced(newer, deadline);
                }
                Some(Turn::Superseded(why)) => {
                    return End::Response(self.superseded(why), Effect::None);
                }
                None => {
                    hints.hung_up(&self.received.call, self.received.accepted.elapsed());
                    self.received.notify_end(Fate::Abandoned);
                    return End::Abandoned;
                }
            }
            let started = Instant::now();
            let Some(Attempt { mut report, seen, result }) =
                self.attempt(client, &mut reservation, started).await
            else {
                return End::Response(responses::closing(self.received.layer), Effect::None);
            };
            if self.callers.is_acknowledged && report.outcome == Outcome::Rejected {
                let headers = result.as_ref().map(Response::headers).ok();
                let rejection = headers.map(|it| botpace_profile::text_of(it, &seen));
                report.outcome = self.rejected_late(&rejection.unwrap_or_default());
            }
            let effect = match &report.outcome {
                Outcome::NotSent => Effect::None,
                Outcome::Paused(pause) if pause.repeatable => Effect::None,
                Outcome::Unknown => Effect::Unknown,
                _ => Effect::Final,
            };
            let paused = report.freezes();
            in_doubt |= effect == Effect::Unknown
                && (self.received.options.at_least_once
                    || self.received.call.deduplicated_for().is_some());
            if reservation.report(report) == Next::Repeat {
                continue;
            }
            if paused {
                pacer.flush_freezes().await;
            } else if effect == Effect::None && in_doubt {
                return self.doubt();
            }
            let response =
                result.unwrap_or_else(|why| responses::failure(profile, &why).map(Relay::from));
            let (waited, held_by) = (started - self.received.accepted, reservation.held_by);
            return End::Response(
                responses::stamped(self.received.layer, response, waited, held_by),
                effect,
            );
        }
    }

    /// `None` if everyone has hung up.
    async fn turn(&mut self, reservation: &mut Reservation) -> Option<Turn> {
        if reservation.is_waiting() {
            self.acknowledge();
        }
        // This edit may have replaced an acknowledged one, so it goes even if its caller hangs up.
        if self.received.is_acknowledged_early() {
            return Some(reservation.turn().await);
        }
        tokio::select! {
            biased;
            () = self.callers.gone() => None,
            turn = reservation.turn() => Some(turn),
        }
    }

    /// Tells whether the call has been acknowledged.
    pub(super) fn acknowledge(&mut self) -> bool {
        if self.callers.has_caller()
            && self.received.is_acknowledged_early()
            && let Some(acknowledgement) = self.received.acknowledgement()
        {
            self.callers.is_acknowledged = self.callers.answer(acknowledgement);
        }
        self.callers.is_acknowledged
    }

    /// Sends the call and reads its response. `None` for a long poll or a download that is given
    /// up, because its caller has hung up or the pacer is closing.
    async fn attempt(
        &mut self,
        client: &mut impl Transport,
        reservation: &mut Reservation,
        started: Instant,
    ) -> Option<Attempt> {
        let Self { received, callers } = self;
        let (pacer, streams) = (&received.layer.pacer, received.call.streams());
        let mut counted = pacer.resources().enter_flight();
        let check = WriteCheck(Check::NotPaused(reservation.pause_check()));
        let (request, reservation) = (received.request(reservation), &*reservation);
        let mut attempt = pin!(async {
            let result = client.send(request, received.call.origin(), check).await;
            Attempt::read(received, reservation, started, result).await
        });
        tokio::select! {
            biased;
            attempt = &mut attempt => return Some(attempt),
            () = callers.hang_up() => (!streams).then_some(())?,
            () = pacer.closing(), if streams => return None,
        }
        callers.keep_for_second_try(received);
        let displaced = async {
            counted.until_displaced().await;
            // The caller's second try may have joined the call, and has a connection of its own.
            callers.gone().await;
            let why = "its caller had hung up, and too many calls were in flight".to_owned();
            Attempt::read(received, reservation, started, Err(Undelivered::Unknown(why))).await
        };
        tokio::select! {
            attempt = attempt => Some(attempt),
            attempt = Box::pin(displaced) => Some(attempt),
        }
    }

    pub(super) async fn refuse(&mut self, Refusal { wait, cause }: Refusal) -> Response<Relay> {
        let layer = self.received.layer;
        match cause {
            Cause::Freeze => layer.pacer.flush_freezes().await,
            Cause::Full(cap) => _ = layer.pacer.resources().reached.engine(cap).1.add(),
            _ => {}
        }
        let call = &self.received.call;
        let (route, held_by) = (call.route(), responses::name_of(layer, cause));
        if self.callers.is_acknowledged && call.stale_after().is_none() {
            tracing::warn!(bot = call.bot_label(), route, held_by, "gave up an acknowledged edit");
        } else {
            tracing::debug!(bot = call.bot_label(), route, held_by, ?wait, "refused");
        }
        let now = layer.pacer.now();
        let refusal = || match cause {
            Cause::Limit(limit) => call.refusal(wait, Some(limit), now),
            Cause::Freeze => call.frozen(wait, |scope| layer.pacer.is_frozen(scope), now),
            _ => call.refusal(wait, None, now),
        };
        let stale = self.dropped_as_stale();
        let advice = self.received.advice_on_hold(Refusal { wait, cause });
        let waited = self.received.accepted.elapsed();
        let fate = if stale.is_some() { Fate::Merged } else { Fate::Refused };
        let event = self.received.event(fate, waited, Some(cause));
        self.received.notify(&CallEvent { advice: advice.as_deref(), ..event });
        let response = stale.unwrap_or_else(|| responses::told_to_wait(refusal(), wait));
        responses::stamped(layer, response, waited, Some(cause))
    }

    /// Logs the rejection of a call that was already acknowledged, and retries it as plain text if
    /// the bot asked for that.
    fn rejected_late(&mut self, rejection: &str) -> Outcome {
        let resent_as_plain_text = self.received.drop_markup(rejection).is_some();
        let start = |text: &str, length| text.chars().take(length).collect::<String>();
        let call = &self.received.call;
        let response = start(&call.redactor().redact(&start(rejection, 1_000)), 300);
        tracing::warn!(
            bot = call.bot_label(),
            route = call.route(),
            ?response,
            resent_as_plain_text,
            "the platform rejected a call that was already acknowledged"
        );
        if resent_as_plain_text { Outcome::Mended } else { Outcome::Rejected }
    }

    fn superseded(&self, why: Superseded) -> Response<Relay> {
        self.received.notify_end(Fate::Merged);
        let success = if why == Superseded::Undone {
            self.received.acknowledgement()
        } else {
            self.dropped_as_stale()
        };
        success.unwrap_or_else(|| responses::merged(self.received.call.superseded(why)))
    }

    /// Nobody misses a typing indicator, so a bot is not made to handle an error for one.
    fn dropped_as_stale(&self) -> Option<Response<Relay>> {
        self.received.call.stale_after().and_then(|_| self.received.acknowledgement())
    }

    fn doubt(&self) -> End {
        let layer = self.received.layer;
        let why =
            Undelivered::Unknown("an attempt got no answer, and no later one went out".into());
        let response = responses::failure(&layer.profile, &why).map(Relay::from);
        End::Response(
            responses::stamped(layer, response, self.received.accepted.elapsed(), None),
            Effect::Unknown,
        )
    }
}
