//! One trip to the platform.

use botpace_core::Outcome;
use botpace_profile::{Classified, Report};
use bytes::Bytes;
use http::{Request, Response};
use tokio::time::Instant;

use super::Undelivered;
use super::client::Client;
use super::intake::{Intake, Waited};
use crate::{Fate, Relay, Replay};

/// What one attempt brought back.
pub(super) struct Attempt {
    pub(super) report: Report,
    /// As much of the response's body as was read.
    pub(super) seen: Bytes,
    started: Instant,
    pub(super) result: Result<Response<Relay>, Undelivered>,
}

impl Attempt {
    pub(super) async fn make(
        client: &mut impl Client,
        call: &Classified<'_>,
        request: Request<Replay>,
        at_least_once: bool,
    ) -> Self {
        let started = Instant::now();
        Self::read(client.send(request).await, call, at_least_once, started).await
    }

    pub(super) async fn read(
        result: Result<Response<Relay>, Undelivered>,
        call: &Classified<'_>,
        at_least_once: bool,
        started: Instant,
    ) -> Self {
        let (head, mut body) = match result {
            Ok(response) => response.into_parts(),
            Err(mut why) => {
                let (outcome, text) = match &mut why {
                    Undelivered::NotSent(text) => (Outcome::NotSent, text),
                    Undelivered::Unknown(text) => (Outcome::Unknown, text),
                };
                *text = call.redactor().redact(text);
                return Self {
                    report: outcome.into(),
                    seen: Bytes::new(),
                    started,
                    result: Err(why),
                };
            }
        };
        let seen = if call.reads_body(head.status) { body.peek().await } else { Bytes::new() };
        let report = call.report(&head, &seen, at_least_once);
        Self { report, seen, started, result: Ok(Response::from_parts(head, body)) }
    }

    /// Tells the watcher and the log.
    pub(super) fn note(&self, intake: &Intake<'_>, waited: Waited<'_>) {
        let (status, took) =
            (self.result.as_ref().ok().map(Response::status), self.started.elapsed());
        intake.sight(Fate::Attempted { outcome: &self.report.outcome, status, took }, waited);
        let (platform, call, waited) = (intake.setup.profile.name(), &intake.call, waited.time);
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
