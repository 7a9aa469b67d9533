//! One trip to the platform.

use std::time::Duration;

use botpace_core::Outcome;
use botpace_profile::Classified;
use bytes::Bytes;
use http::{Request, Response};

use super::Undelivered;
use super::client::Client;
use crate::pacer::Report;
use crate::{Relay, Replay};

/// What one attempt brought back.
pub(super) struct Attempt {
    pub(super) report: Report,
    /// As much of the response's body as was read.
    pub(super) seen: Bytes,
    pub(super) result: Result<Response<Relay>, Undelivered>,
}

impl Attempt {
    pub(super) async fn make(
        client: &mut impl Client,
        call: &Classified<'_>,
        request: Request<Replay>,
        at_least_once: bool,
    ) -> Self {
        let (head, mut body) = match client.send(request).await {
            Ok(response) => response.into_parts(),
            Err(why) => {
                let not_sent = matches!(why, Undelivered::NotSent(_));
                let outcome = if not_sent { Outcome::NotSent } else { Outcome::Unknown };
                return Self { report: outcome.into(), seen: Bytes::new(), result: Err(why) };
            }
        };
        let seen = if call.reads_body(head.status) { body.peek().await } else { Bytes::new() };
        let report = Report {
            outcome: call.outcome(&head, &seen, at_least_once),
            aliases: call.aliases(&head, &seen),
            heard: call.heard(&head, &seen),
        };
        Self { report, seen, result: Ok(Response::from_parts(head, body)) }
    }

    pub(super) fn log(&self, platform: &str, call: &Classified<'_>, waited: Duration) {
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
            (Outcome::Unknown, _) => {
                tracing::warn!(platform, bot = bot(), route, "the platform failed");
            }
            _ => tracing::debug!(platform, bot = bot(), route, ?waited, "answered"),
        }
    }
}
