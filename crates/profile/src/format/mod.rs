//! The profile format, as it is written. `docs/profiles.md` describes each key.

mod condition;
mod header;
mod key;
mod limit;
mod linked;
mod outbox;
mod path;
mod pattern;
mod reply;
mod response;
mod route;
mod template;

use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::condition::{Condition, Network, When};
pub(crate) use self::header::Header;
pub(crate) use self::key::{KeySpec, Source};
pub(crate) use self::limit::{Announced, LARGEST_COUNT, LearnedSpec, LimitSpec};
pub(crate) use self::linked::{Linked, Named, Refs};
pub(crate) use self::outbox::{
    AddressSpec, CALL_BLANKS, ErrorSpec, Line, OutboxSpec, QueueSpec, nonce_fields,
};
pub use self::outbox::{Blame, Paid, ParseMode};
pub(crate) use self::path::{Endpoint, Params, Path};
pub(crate) use self::pattern::Pattern;
pub(crate) use self::reply::{BLANKS, ReplySpec, escape};
pub(crate) use self::response::{Meaning, ResponseSpec, WaitSource};
pub(crate) use self::route::{Cost, EditsSpec, RouteSpec};
pub(crate) use self::template::Template;
use crate::{Advice, Size, Span};

/// The version of the format that this build reads.
pub(crate) const VERSION: i64 = 1;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    #[serde(rename = "format")]
    _format: i64,
    /// The built-in profile that this one changes.
    #[serde(default, rename = "extends")]
    _extends: Option<String>,
    pub(crate) name: String,
    pub(crate) as_of: String,
    #[serde(default)]
    pub(crate) origins: Named<String>,
    #[serde(default)]
    pub(crate) paths: Vec<Endpoint>,
    pub(crate) bot: Refs,
    pub(crate) label: Option<String>,
    #[serde(default)]
    pub(crate) cautious: bool,
    #[serde(default)]
    pub(crate) retry_only: bool,
    #[serde(default)]
    pub(crate) resend_plain: bool,
    #[serde(default = "five_minutes", deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) hold: Duration,
    /// The hold for a client that is kept waiting with interim responses, if it is not `hold`.
    pub(crate) interim_hold: Option<Span>,
    #[serde(default)]
    pub(crate) retry: RetrySpec,
    pub(crate) safe_methods: Option<Vec<String>>,
    pub(crate) keys: Named<KeySpec>,
    #[serde(default)]
    pub(crate) limits: Named<LimitSpec>,
    pub(crate) strikes: Option<StrikesSpec>,
    #[serde(default)]
    pub(crate) scopes: Named<ScopeSpec>,
    #[serde(default)]
    pub(crate) routes: Named<RouteSpec>,
    #[serde(default)]
    pub(crate) responses: Named<ResponseSpec>,
    #[serde(default)]
    pub(crate) replies: Named<ReplySpec>,
    #[serde(default)]
    pub(crate) failure: FailureSpec,
    #[serde(default)]
    pub(crate) files: Named<FileSpec>,
    #[serde(default)]
    pub(crate) clients: Named<ClientSpec>,
    #[serde(default)]
    pub(crate) outbox: OutboxSpec,
    #[serde(default)]
    pub(crate) advice: Named<Advice>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RetrySpec {
    pub(crate) repeats: Option<u32>,
    pub(crate) backoff: Option<Span>,
    pub(crate) jitter: Option<[Span; 2]>,
    pub(crate) longest_pause: Option<Span>,
}

/// What a guard that fails closed says.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FailureSpec {
    pub(crate) message: String,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) wait: Duration,
    pub(crate) reply: Option<String>,
}

impl Default for FailureSpec {
    fn default() -> Self {
        let message = "The rate limiter is unavailable".to_owned();
        Self { message, wait: Duration::from_secs(5), reply: None }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScopeSpec {
    #[serde(default)]
    pub(crate) per: Refs,
    pub(crate) split_by: Option<String>,
    pub(crate) refusal: Option<String>,
}

/// How many responses with `strike = true` get an address banned.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StrikesSpec {
    pub(crate) count: NonZeroU32,
    pub(crate) window: Span,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileSpec {
    #[serde(default)]
    pub(crate) when: When,
    pub(crate) largest: Size,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientSpec {
    pub(crate) when: When,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) hold: Duration,
    /// A user has changed it, so it applies to a client that is kept waiting too.
    #[serde(skip)]
    pub(crate) is_overridden: bool,
}

fn five_minutes() -> Duration {
    Duration::from_secs(5 * 60)
}
