//! The end of one trip to the platform. Live calls, permits and jobs all read their responses here.

use botpace_core::Outcome;
use botpace_profile::Report;
use bytes::Bytes;
use http::Response;
use tokio::time::Instant;

use super::Undelivered;
use super::received::ReceivedCall;
use crate::pacer::Reservation;
use crate::{Fate, Relay};

/// What one attempt brought back.
pub(super) struct Attempt {
    pub(super) report: Report,
    /// As much of the response's body as was read.
    pub(super) seen: Bytes,
    pub(super) result: Result<Response<Relay>, Undelivered>,
}

impl Attempt {
    /// Reads the response, and tells the watcher and the log.
    pub(super) async fn read(
        received: &ReceivedCall<'_>,
        reservation: &Reservation,
        started: Instant,
        result: Result<Response<Relay>, Undelivered>,
    ) -> Self {
        let call = &received.call;
        let attempt = match result.map(Response::into_parts) {
            Ok((head, mut body)) => {
                let reads_body = call.reads_body(head.status);
                let seen = if reads_body { body.peek().await } else { Bytes::new() };
                let report = call.report(&head, &seen, received.options.at_least_once);
                // Passed on, it would look like a connection that closed before the call was sent.
                let result = if reads_body && body.broke_off() && report.outcome == Outcome::Unknown
                {
                    Err(Undelivered::Unknown("the response broke off".to_owned()))
                } else {
                    Ok(Response::from_parts(head, body))
                };
                Self { report, seen, result }
            }
            Err(mut why) => {
                let (outcome, text) = match &mut why {
                    Undelivered::NotSent(text) => (Outcome::NotSent, text),
                    Undelivered::Unknown(text) => (Outcome::Unknown, text),
                };
                *text = call.redactor().redact(text);
                Self { report: outcome.into(), seen: Bytes::new(), result: Err(why) }
            }
        };
        attempt.note(received, reservation, started);
        attempt
    }

    fn note(&self, received: &ReceivedCall<'_>, reservation: &Reservation, started: Instant) {
        let (status, took) = (self.result.as_ref().ok().map(Response::status), started.elapsed());
        let (platform, call) = (received.layer.profile.name(), &received.call);
        let waited = started - received.accepted;
        let fate = Fate::Attempted { outcome: &self.report.outcome, status, took };
        let mut event = received.event(fate, waited, reservation.held_by);
        (event.lane, event.charges) = (reservation.wait_stats.lane, &reservation.charges);
        event.response = self.result.as_ref().ok().map(|it| (it.headers(), &self.seen[..]));
        received.notify(&event);
        let (route, bot) = (call.route(), || call.bot_label());
        match (&self.report.outcome, &self.result) {
            (_, Err(why)) => tracing::warn!(platform, bot = bot(), route, "{why}"),
            (Outcome::Paused(pause), _) => {
                let (scope, key) = pause.labels.first().map(|it| (&it.scope, &it.key)).unzip();
                let wait_s = pause.wait.map(|wait| wait.as_secs_f64());
                tracing::warn!(
                    platform,
                    bot = bot(),
                    route,
                    scope,
                    key,
                    wait_s,
                    "the platform asked for a pause"
                );
            }
            _ if let Some((_, wait, label)) = &self.report.stop => {
                let (scope, wait_s) = (&label.scope, wait.as_secs());
                let why =
                    "the platform would turn down every such call, so none is sent for a while";
                tracing::warn!(platform, bot = bot(), route, scope, wait_s, "{why}");
            }
            (Outcome::Unknown, Ok(response)) => {
                let status = response.status().as_u16();
                let why = "the answer does not show whether the platform carried the call out";
                tracing::warn!(platform, bot = bot(), route, status, "{why}");
            }
            _ => tracing::debug!(platform, bot = bot(), route, ?waited, "answered"),
        }
    }
}
