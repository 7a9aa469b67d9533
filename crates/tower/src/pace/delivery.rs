//! A call waits its turn and is sent, as often as the scheduler says.

use std::pin::pin;

use botpace_core::{Cause, Moot, Next, Outcome, Refusal};
use http::Response;
use tokio::time::Instant;

use super::attempt::Attempt;
use super::client::Client;
use super::exchange::Exchange;
use super::intake::{Intake, Waited};
use super::{PaceLayer, Undelivered, WriteCheck, own};
use crate::pacer::{Effect, Follower, Ticket, Turn};
use crate::{Fate, Relay};

/// How a call leaves the scheduler.
pub(super) enum End {
    Response(Response<Relay>, Effect),
    /// A newer edit goes instead. This one's hold ends at that moment.
    Replaced(Follower, Instant),
    Abandoned,
}

impl Exchange<'_> {
    pub(super) async fn deliver(&mut self, client: &mut impl Client) -> End {
        let PaceLayer { pacer, hints, profile, .. } = self.intake.setup;
        let call = self.intake.to_call();
        let (deadline, charges) = (self.accepted + call.hold, call.charges.clone());
        let mut ticket = match pacer.accept(call, self.audience.share.clone()) {
            Ok(ticket) => ticket,
            Err(refusal) => return End::Response(self.refuse(refusal).await, Effect::None),
        };
        // Once an attempt may have worked, no later failure may tell the caller that nothing went.
        let mut in_doubt = false;
        loop {
            let (held_by, passage) = match self.turn(&mut ticket).await {
                Some(Turn::Go(held_by, passage)) => (held_by, passage),
                Some(Turn::Refused(_)) if in_doubt => return self.doubt(),
                Some(Turn::Refused(it)) => {
                    return End::Response(self.refuse(it).await, Effect::None);
                }
                Some(Turn::Replaced(newer)) => {
                    self.acknowledge();
                    self.sight(Fate::Merged, None);
                    return End::Replaced(newer, deadline);
                }
                Some(Turn::Moot(why)) => return End::Response(self.moot(why), Effect::None),
                None => {
                    hints.hung_up(&self.intake.call, self.accepted.elapsed());
                    self.sight(Fate::Abandoned, None);
                    return End::Abandoned;
                }
            };
            let waited = self.accepted.elapsed();
            let attempt = match self.attempt(client, &ticket).await {
                Ok(attempt) => attempt,
                Err(end) => return *end,
            };
            let lane = Some(passage.lane);
            attempt.note(
                &self.intake,
                Waited { time: waited, held_by, lane, charges: &charges, advice: None },
            );
            let Attempt { mut report, seen, result, .. } = attempt;
            if self.audience.is_acknowledged && report.outcome == Outcome::Rejected {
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
                && (self.intake.options.at_least_once
                    || self.intake.call.deduplicated_for().is_some());
            if ticket.report(report) == Next::Repeat {
                continue;
            }
            if paused {
                pacer.flush_freezes().await;
            } else if effect == Effect::None && in_doubt {
                return self.doubt();
            }
            let response =
                result.unwrap_or_else(|why| own::failure(profile, &why).map(Relay::from));
            return End::Response(
                own::stamped(self.intake.setup, response, waited, held_by),
                effect,
            );
        }
    }

    pub(super) async fn refuse(&mut self, Refusal { wait, cause }: Refusal) -> Response<Relay> {
        let setup = self.intake.setup;
        match cause {
            Cause::Freeze => setup.pacer.flush_freezes().await,
            Cause::Full(cap) => _ = setup.pacer.reached().engine(cap).1.add(),
            _ => {}
        }
        let call = &self.intake.call;
        let (route, held_by) = (call.route(), own::name_of(setup, cause));
        if self.audience.is_acknowledged && call.stale_after().is_none() {
            tracing::warn!(bot = call.bot_label(), route, held_by, "gave up an acknowledged edit");
        } else {
            tracing::debug!(bot = call.bot_label(), route, held_by, ?wait, "refused");
        }
        let now = setup.pacer.now();
        let refusal = || match cause {
            Cause::Limit(limit) => call.refusal(wait, Some(limit), now),
            Cause::Freeze => call.frozen(wait, |scope| setup.pacer.is_frozen(scope), now),
            _ => call.refusal(wait, None, now),
        };
        let stale = self.dropped_as_stale();
        let advice = self.intake.advice_on_hold(Refusal { wait, cause });
        let (time, held_by, advice) = (self.accepted.elapsed(), Some(cause), advice.as_deref());
        let fate = if stale.is_some() { Fate::Merged } else { Fate::Refused };
        self.intake.sight(fate, Waited { time, held_by, advice, ..Waited::default() });
        let response = stale.unwrap_or_else(|| own::told_to_wait(refusal(), wait));
        own::stamped(setup, response, self.accepted.elapsed(), Some(cause))
    }

    /// `None` if everyone has hung up.
    async fn turn(&mut self, ticket: &mut Ticket) -> Option<Turn> {
        if ticket.is_waiting() {
            self.acknowledge();
        }
        // An edit that may have replaced an acknowledged one owes its text just as much.
        if self.intake.is_acknowledged_early() {
            return Some(ticket.turn().await);
        }
        tokio::select! {
            biased;
            () = self.audience.gone() => None,
            turn = ticket.turn() => Some(turn),
        }
    }

    /// Tells whether the call has been acknowledged.
    pub(super) fn acknowledge(&mut self) -> bool {
        if self.audience.has_caller()
            && self.intake.is_acknowledged_early()
            && let Some(acknowledgement) = self.intake.acknowledgement()
        {
            self.audience.is_acknowledged = self.audience.answer(acknowledgement);
        }
        self.audience.is_acknowledged
    }

    async fn attempt(
        &mut self,
        client: &mut impl Client,
        ticket: &Ticket,
    ) -> Result<Attempt, Box<End>> {
        let Intake { setup, call, options, .. } = &self.intake;
        let request = self.intake.request(ticket, WriteCheck::new(ticket.pause_check()));
        let (setup, call) = (*setup, call.clone());
        let (at_least_once, started) = (options.at_least_once, Instant::now());
        let mut counted = setup.pacer.enter_flight();
        let mut attempt = pin!(Attempt::make(client, &call, request, at_least_once));
        tokio::select! {
            attempt = &mut attempt => return Ok(attempt),
            () = self.audience.hang_up() => {}
            () = setup.pacer.closing(), if call.streams() => {
                return Err(End::Response(own::closing(setup), Effect::None).into());
            }
        }
        if call.streams() {
            return Err(End::Abandoned.into());
        }
        self.orphan();
        let displaced = async {
            counted.until_displaced().await;
            // The caller's second try may have joined the call, and has a connection of its own.
            self.audience.gone().await;
        };
        tokio::select! {
            attempt = attempt => Ok(attempt),
            () = displaced => {
                let why = "its caller had hung up, and too many calls were in flight".to_owned();
                Ok(Attempt::read(Err(Undelivered::Unknown(why)), &call, at_least_once, started).await)
            }
        }
    }

    /// Its caller has been told that it went, so only the log can say otherwise.
    fn rejected_late(&mut self, rejection: &str) -> Outcome {
        let resent_as_plain_text = self.intake.drop_markup(rejection).is_some();
        let start = |text: &str, length| text.chars().take(length).collect::<String>();
        let call = &self.intake.call;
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

    fn moot(&self, why: Moot) -> Response<Relay> {
        self.sight(Fate::Merged, None);
        let success = if why == Moot::Undone {
            self.intake.acknowledgement()
        } else {
            self.dropped_as_stale()
        };
        success.unwrap_or_else(|| own::merged(self.intake.call.moot(why)))
    }

    /// Nobody misses a typing indicator, so a bot is not made to handle an error for one.
    fn dropped_as_stale(&self) -> Option<Response<Relay>> {
        self.intake.call.stale_after().and_then(|_| self.intake.acknowledgement())
    }

    fn doubt(&self) -> End {
        let setup = self.intake.setup;
        let why =
            Undelivered::Unknown("an attempt got no answer, and no later one went out".into());
        let response = own::failure(&setup.profile, &why).map(Relay::from);
        End::Response(own::stamped(setup, response, self.accepted.elapsed(), None), Effect::Unknown)
    }
}
