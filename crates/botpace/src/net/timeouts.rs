use std::time::Duration;

use botpace_profile::Span;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Timeouts {
    /// For a client to send a request's head, also between requests.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) idle: Duration,
    /// For the next piece of a body, in either direction.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) body: Duration,
    /// To reach an upstream, proxy and TLS included.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) connect: Duration,
    /// For an upstream to begin its response. An upload gets more.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) response: Duration,
    /// For calls in flight to finish after SIGTERM.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) shutdown: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            // Longer than clients keep an idle connection, so that they are the ones to close it.
            idle: seconds(120),
            body: seconds(30),
            connect: seconds(10),
            response: seconds(120),
            shutdown: seconds(30),
        }
    }
}
