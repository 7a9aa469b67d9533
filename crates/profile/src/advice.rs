//! Patterns of calls that a platform advises against.

use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Span;
use crate::format::{Endpoint, Refs, When};

/// What to tell a bot that makes so many calls of one kind.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Advice {
    pub(crate) routes: Vec<String>,
    #[serde(default)]
    pub(crate) on: Vec<Endpoint>,
    #[serde(default)]
    pub(crate) when: When,
    #[serde(default)]
    pub(crate) per: Refs,
    /// The advice is given after this many such calls.
    pub count: NonZeroU32,
    /// They come within this long.
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub within: Duration,
    /// The advice.
    pub text: String,
}
