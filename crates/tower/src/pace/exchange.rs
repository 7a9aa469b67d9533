//! One live call, in its five steps: read the body, classify, admit, send, and settle.

use std::pin::pin;
use std::sync::Arc;

use botpace_core::{Call, Cause, Next, Outcome, Refusal, Superseded};
use botpace_profile::Report;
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
pub(super) enum End {
    Response(Response<Relay>, Effect),
    /// A newer edit goes instead. This one's hold ends at that moment.
    Replaced(Follower, Instant),
    /// Nobody is left to answer.
    Over,
}

/// The platform's final answer. The call is in flight until its report has been settled.
pub(super) struct Answer {
    pub(super) response: Response<Relay>,
    pub(super) report: Report,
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
        let end = match exchange.original() {
            Some(original) => match Box::pin(exchange.join(original)).await {
                true => return,
                false => continue,
            },
            None if options.fit || options.stream => {
                Box::pin(exchange.deliver_fitted(&mut client)).await
            }
            None => exchange.deliver(&mut client).await,
        };
        let is_over = match end {
            End::Response(response, effect) => return exchange.conclude(response, effect).await,
            End::Replaced(newer, deadline) => Box::pin(exchange.follow(newer, deadline)).await,
            End::Over => true,
        };
        if is_over {
            return;
        }
    }
}

impl Exchange<'_> {
    /// Sends the call as it came.
    pub(super) async fn deliver(&mut self, client: &mut impl Transport) -> End {
        let call = self.received.to_call();
        let deadline = self.received.accepted + call.hold;
        let mut reservation = match self.admit(call) {
            Ok(reservation) => reservation,
            Err(refusal) => return self.refused(refusal).await,
        };
        match self.attempts(client, &mut reservation, None, deadline).await {
            Ok(Answer { response, report }) => {
                self.received.layer.pacer.settle(&mut reservation, report).await;
                End::Response(response, Effect::Final)
            }
            Err(end) => end,
        }
    }

    pub(super) fn admit(&self, call: Call) -> Result<Reservation, Refusal> {
        let shared_response = call.edit.map(|_| self.callers.shared_response().clone());
        self.received.layer.pacer.admit(call, shared_response)
    }

    /// Waits for a call's turn and sends it, as often as the scheduler says. That call is `part`,
    /// which stands for a part of this one, or else this one.
    pub(super) async fn attempts(
        &mut self,
        client: &mut impl Transport,
        reservation: &mut Reservation,
        part: Option<&ReceivedCall<'_>>,
        deadline: Instant,
    ) -> Result<Answer, End> {
        let layer = self.received.layer;
        // Once an attempt may have worked, no later failure may tell the caller that nothing went.
        let mut in_doubt = false;
        loop {
            self.wait(reservation, deadline, in_doubt).await?;
            let started = Instant::now();
            let Some(Attempt { mut report, seen, result }) =
                self.attempt(client, reservation, part, started).await
            else {
                return Err(End::Response(responses::closing(layer), Effect::None));
            };
            let is_fitted = part.is_some() || self.received.options.fit;
            if self.callers.is_acknowledged && report.outcome == Outcome::Rejected && !is_fitted {
                let headers = result.as_ref().map(Response::headers).ok();
                let rejection = headers.map(|it| botpace_profile::text_of(it, &seen));
                report.outcome = self.rejected_late(&rejection.unwrap_or_default());
            }
            let (waited, held_by) = (started - self.received.accepted, reservation.held_by);
            let response = || {
                let failure = |why| responses::failure(&layer.profile, &why).map(Relay::from);
                responses::stamped(layer, result.unwrap_or_else(failure), waited, held_by)
            };
            let effect = match &report.outcome {
                Outcome::Answered | Outcome::Rejected => {
                    return Ok(Answer { response: response(), report });
                }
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
                layer.pacer.flush_freezes().await;
            } else if effect == Effect::None && in_doubt {
                return Err(self.doubt());
            }
            return Err(End::Response(response(), effect));
        }
    }

    /// Returns once the call may go. `in_doubt` says that an earlier attempt may have worked.
    pub(super) async fn wait(
        &mut self,
        reservation: &mut Reservation,
        deadline: Instant,
        in_doubt: bool,
    ) -> Result<(), End> {
        Err(match self.turn(reservation).await {
            Some(Turn::Go(..)) => return Ok(()),
            Some(Turn::Refused(_)) if in_doubt => self.doubt(),
            Some(Turn::Refused(refusal)) => self.refused(refusal).await,
            Some(Turn::Replaced(newer)) => {
                self.acknowledge();
                self.received.notify_end(Fate::Merged);
                End::Replaced(newer, deadline)
            }
            Some(Turn::Superseded(why)) => End::Response(self.superseded(why), Effect::None),
            None => {
                self.received
                    .layer
                    .hints
                    .hung_up(&self.received.call, self.received.accepted.elapsed());
                self.received.notify_end(Fate::Abandoned);
                End::Over
            }
        })
    }

    pub(super) async fn refused(&mut self, refusal: Refusal) -> End {
        End::Response(self.refuse(refusal).await, Effect::None)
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
            () = self.callers.gone() => self.callers.has_sent_part.then_some(())?,
            turn = reservation.turn() => return Some(turn),
        }
        self.callers.keep_for_second_try(&self.received);
        Some(reservation.turn().await)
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
        part: Option<&ReceivedCall<'_>>,
        started: Instant,
    ) -> Option<Attempt> {
        let Self { received: original, callers } = self;
        let received = part.unwrap_or(original);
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
        callers.keep_for_second_try(original);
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
        let response = start(&self.received.call.redactor().redact(&start(rejection, 1_000)), 300);
        self.log_late_rejection(&response, resent_as_plain_text);
        if resent_as_plain_text { Outcome::Mended } else { Outcome::Rejected }
    }

    pub(super) fn log_late_rejection(&self, response: &str, resent_as_plain_text: bool) {
        let call = &self.received.call;
        tracing::warn!(
            bot = call.bot_label(),
            route = call.route(),
            ?response,
            resent_as_plain_text,
            "the platform rejected a call that was already acknowledged"
        );
    }

    pub(super) fn superseded(&self, why: Superseded) -> Response<Relay> {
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
