//! The profile format, as it is written. `docs/profiles.md` describes each key.

mod condition;
mod key;
mod pattern;
mod response;
mod template;

use std::num::NonZeroU32;
use std::time::Duration;

use bytesize::ByteSize;
use indexmap::IndexMap;
use serde::Deserialize;

pub(crate) use self::condition::{Condition, When};
pub(crate) use self::key::{KeySpec, Source};
pub(crate) use self::pattern::Pattern;
pub(crate) use self::response::{Meaning, ResponseSpec, WaitSource};
pub(crate) use self::template::{Blanks, Replies};
use crate::Span;

/// The version of the format that this build reads.
pub(crate) const VERSION: i64 = 1;

pub(crate) type Named<T> = IndexMap<String, T>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    #[serde(rename = "format")]
    _format: i64,
    /// Whoever stacks the layers has dealt with it.
    #[serde(default, rename = "extends")]
    _extends: Option<String>,
    pub(crate) name: String,
    pub(crate) as_of: String,
    pub(crate) origins: Named<String>,
    pub(crate) paths: Vec<String>,
    pub(crate) bot: Vec<String>,
    pub(crate) label: Option<String>,
    #[serde(default)]
    pub(crate) cautious: bool,
    #[serde(default = "five_minutes", deserialize_with = "Span::read")]
    pub(crate) hold: Duration,
    #[serde(default)]
    pub(crate) retry: RetrySpec,
    pub(crate) keys: Named<KeySpec>,
    #[serde(default)]
    pub(crate) limits: Named<LimitSpec>,
    #[serde(default)]
    pub(crate) scopes: Named<ScopeSpec>,
    pub(crate) routes: Named<RouteSpec>,
    #[serde(default)]
    pub(crate) responses: Named<ResponseSpec>,
    #[serde(default)]
    pub(crate) replies: Replies,
    #[serde(default)]
    pub(crate) files: Named<FileSpec>,
    #[serde(default)]
    pub(crate) clients: Named<ClientSpec>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RetrySpec {
    pub(crate) repeats: Option<u32>,
    pub(crate) backoff: Option<Span>,
    pub(crate) jitter: Option<[Span; 2]>,
    pub(crate) longest_pause: Option<Span>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LimitSpec {
    #[serde(default)]
    pub(crate) per: Vec<String>,
    #[serde(default)]
    pub(crate) when: When,
    pub(crate) count: NonZeroU32,
    #[serde(deserialize_with = "Span::read")]
    pub(crate) window: Duration,
    pub(crate) burst: Option<NonZeroU32>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScopeSpec {
    #[serde(default)]
    pub(crate) per: Vec<String>,
    pub(crate) split_by: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RouteSpec {
    pub(crate) when: When,
    pub(crate) origin: Option<String>,
    pub(crate) limits: Vec<String>,
    pub(crate) cautious_limits: Option<Vec<String>>,
    pub(crate) cost: Option<Cost>,
    pub(crate) cautious_cost: Option<Cost>,
    pub(crate) order: Vec<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) reveals: Named<Vec<String>>,
    pub(crate) never_queued: bool,
    pub(crate) safe: bool,
    pub(crate) streams: bool,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a whole number, or the name of a key that holds one")]
pub(crate) enum Cost {
    Fixed(u16),
    Key(String),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileSpec {
    #[serde(default)]
    pub(crate) when: When,
    pub(crate) largest: ByteSize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientSpec {
    pub(crate) when: When,
    #[serde(deserialize_with = "Span::read")]
    pub(crate) hold: Duration,
}

fn five_minutes() -> Duration {
    Duration::from_secs(5 * 60)
}
