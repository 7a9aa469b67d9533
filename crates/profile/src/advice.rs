//! Habits that a platform would rather its bots did not have.

use std::num::NonZeroU32;
use std::time::Duration;

use botpace_core::Key;
use http::request::Parts;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::format::{Endpoint, Path, Refs, When};
use crate::{Classified, Span};

/// What to tell a bot that makes so many calls of one kind.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Advice {
    pub(crate) routes: Vec<String>,
    #[serde(default)]
    on: Vec<Endpoint>,
    #[serde(default)]
    pub(crate) when: When,
    #[serde(default)]
    pub(crate) per: Refs,
    /// This many such calls show the habit.
    pub count: NonZeroU32,
    /// They come within this long.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub within: Duration,
    /// The advice.
    pub text: String,
}

impl<'p> Classified<'p> {
    /// Each piece of advice that this call counts towards, and the key under which it counts.
    pub fn advice(&self, head: &Parts) -> impl Iterator<Item = (Key, &'p Advice)> {
        let is_at = |endpoint: &Endpoint| {
            Path::new(head.uri.path())
                .is_some_and(|it| endpoint.matches(&head.method, &it).is_some())
        };
        let fitting = self.profile.spec.advice.iter().filter(move |(_, it)| {
            it.routes.iter().any(|route| route == self.route_name)
                && self.values.meet(&it.when)
                && (it.on.is_empty() || it.on.iter().any(is_at))
        });
        fitting.map(|(name, advice)| (self.own_key(advice.per.indexes()).child([name]), advice))
    }
}
