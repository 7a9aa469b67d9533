//! The calls that stand for one call of the bot's. They share its hold and its place in line.

use std::time::Duration;

use botpace_core::{CallId, Key, Outcome};
use botpace_profile::{Blame, Post, Report, Target, text_of};
use http::Response;
use serde_json::Value;
use tokio::time::Instant;

use crate::Relay;
use crate::pace::Transport;
use crate::pace::exchange::{Answer, End, Exchange};
use crate::pace::received::ReceivedCall;
use crate::pacer::{Effect, Reservation};

/// A bot may delete its message for this long, and seldom edits it later.
pub(super) const SPLIT_RETENTION: Duration = Duration::from_secs(48 * 60 * 60);
/// How long the place of a message is remembered while it has needed no second one.
pub(super) const UNSPLIT_RETENTION: Duration = Duration::from_secs(10 * 60);

pub(super) struct Sequence<'s, 'a, C> {
    pub(super) exchange: &'s mut Exchange<'a>,
    client: &'s mut C,
    deadline: Instant,
    /// Whether its calls keep trying through pauses and failures, as an acknowledged edit does.
    is_persistent: bool,
    /// The first call, whose place in the chat's queue the later ones take.
    first: Option<CallId>,
    /// The last call stays in flight until the next is in line, or another call could get between.
    unsettled: Option<(Reservation, Report)>,
    /// A turn that the bot's own edit has waited for, and that no call has used yet.
    turn: Option<Reservation>,
}

/// One call of a sequence.
#[derive(Clone, Copy)]
pub(super) enum Step<'p> {
    /// The bot's own, byte for byte.
    Original,
    /// One that makes a message, and must not be repeated in doubt.
    Send(&'p Post),
    Edit(&'p Post),
    Delete(&'p Post),
}

/// The platform's final answer to a step.
pub(super) struct Reply {
    pub(super) response: Response<Relay>,
    pub(super) is_success: bool,
    is_rejection: bool,
    body: String,
}

impl Reply {
    pub(super) fn json(&self) -> Value {
        self.body.parse().unwrap_or_default()
    }

    pub(super) fn into_end(self) -> End {
        End::Response(self.response, Effect::Final)
    }
}

impl<'s, 'a, C: Transport> Sequence<'s, 'a, C> {
    pub(super) fn new(exchange: &'s mut Exchange<'a>, client: &'s mut C) -> Self {
        let call = exchange.received.to_call();
        let (deadline, is_persistent) = (exchange.received.accepted + call.hold, call.persistent);
        Self { exchange, client, deadline, is_persistent, first: None, unsettled: None, turn: None }
    }

    /// Waits for the turn of the bot's own edit. Until then a newer edit can replace it.
    pub(super) async fn wait_for_turn(&mut self) -> Result<CallId, End> {
        let mut reservation = match self.exchange.admit(self.exchange.received.to_call()) {
            Ok(reservation) => reservation,
            Err(refusal) => return Err(self.exchange.refused(refusal).await),
        };
        self.exchange.wait(&mut reservation, self.deadline, false).await?;
        Ok(*self.first.insert(self.turn.insert(reservation).call))
    }

    /// From here on its calls go whether the bot waits or not.
    pub(super) fn persist(&mut self, hold: Duration) {
        (self.deadline, self.is_persistent) = (Instant::now() + hold, true);
        self.exchange.callers.has_sent_part = true;
    }

    /// Makes one call, with its usual repeats. The error is how the bot's call ends if the platform
    /// gives no final answer.
    pub(super) async fn make(&mut self, step: Step<'_>) -> Result<Reply, End> {
        let part = match step {
            Step::Original => None,
            Step::Send(post) | Step::Edit(post) | Step::Delete(post) => {
                let part = self.exchange.received.rewritten(post).await;
                Some(part.map_err(|response| End::Response(response, Effect::None))?)
            }
        };
        let mut reservation =
            match self.turn.take_if(|_| matches!(step, Step::Original | Step::Edit(_))) {
                Some(turn) => turn,
                None => self.line_up(step, part.as_ref()).await?,
            };
        let attempts =
            self.exchange.attempts(self.client, &mut reservation, part.as_ref(), self.deadline);
        let Answer { mut response, report } = attempts.await?;
        let (is_success, is_rejection) = (report.is_success, report.outcome == Outcome::Rejected);
        self.exchange.callers.has_sent_part |= is_success;
        self.unsettled = Some((reservation, report));
        let seen = response.body_mut().peek().await;
        Ok(Reply { body: text_of(response.headers(), &seen), response, is_success, is_rejection })
    }

    /// Lets the chat's other calls go on.
    pub(super) async fn release(&mut self) {
        self.turn = None;
        if let Some((mut reservation, report)) = self.unsettled.take() {
            self.exchange.received.layer.pacer.settle(&mut reservation, report).await;
        }
    }

    /// Whether the platform has rejected a call for its markup.
    pub(super) fn is_markup_rejected(&self, reply: &Reply) -> bool {
        reply.is_rejection
            && self.exchange.received.layer.fitter().rules().blames_markup(&reply.body)
    }

    /// Whether the platform has rejected an edit because its message or its chat is no longer there.
    pub(super) fn is_message_gone(&self, reply: &Reply) -> bool {
        let blame = || self.exchange.received.call.blame(reply.response.status(), &reply.body);
        reply.is_rejection && blame() == Blame::Recipient
    }

    /// A reply in one line, with no secret in it.
    pub(super) fn reason(&self, reply: &Reply) -> String {
        self.exchange.received.call.reason(reply.response.status(), &reply.body)
    }

    pub(super) fn log_plain(&self, reply: &Reply) {
        let (call, reason) = (&self.exchange.received.call, self.reason(reply));
        let what = "the platform rejected a message's markup, so it goes as plain text";
        tracing::warn!(bot = call.bot_label(), route = call.route(), reason, "{what}");
    }

    async fn line_up(
        &mut self,
        step: Step<'_>,
        part: Option<&ReceivedCall<'_>>,
    ) -> Result<Reservation, End> {
        let mut call = part.unwrap_or(&self.exchange.received).to_call();
        call.hold = self.deadline.saturating_duration_since(Instant::now());
        (call.edit, call.resumes) = (None, self.first);
        // Half a message is worse than none, so the later parts sit out pauses and a shutdown.
        call.persistent = self.is_persistent || self.exchange.callers.has_sent_part;

        call.safe_to_repeat |= self.is_persistent && !matches!(step, Step::Send(_));
        let admitted = self.exchange.admit(call);
        self.release().await;
        match admitted {
            Ok(reservation) => {
                self.first.get_or_insert(reservation.call);
                Ok(reservation)
            }
            Err(refusal) => Err(self.exchange.refused(refusal).await),
        }
    }
}

/// What a split message is remembered by.
pub(super) fn message_key(received: &ReceivedCall<'_>, target: &Target, id: &str) -> Key {
    received.call.bot().child(["message", &target.chat, id])
}
