//! The options that a gateway's URL, or a config on a bot's behalf, can give.

use std::time::Duration;

use botpace_core::Lane;
use botpace_profile::{Span, no_such};
use schemars::JsonSchema;
use serde::Deserialize;

const LONGEST_HOLD: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) enum UrlOption {
    Wait(Duration),
    Lane(Lane),
    AtLeastOnce,
    Stream,
    Queue,
    Ttl(Duration),
    Albums,
    Digests,
    Fit,
    Verbatim,
}

impl UrlOption {
    /// `None` if the segment is no option, and an error if it is a broken one.
    pub(crate) fn parse(segment: &str) -> Option<Result<Self, String>> {
        Some(match segment {
            "bulk" => Ok(Self::Lane(Lane::Bulk)),
            "reply" => Ok(Self::Lane(Lane::Reply)),
            "at-least-once" => Ok(Self::AtLeastOnce),
            "stream" => Ok(Self::Stream),
            "queue" => Ok(Self::Queue),
            "albums" => Ok(Self::Albums),
            "digests" => Ok(Self::Digests),
            "fit" => Ok(Self::Fit),
            "verbatim" => Ok(Self::Verbatim),
            _ if segment.starts_with("ttl-") => match segment.strip_prefix("ttl-")?.parse() {
                Ok(Span(ttl)) if !ttl.is_zero() => Ok(Self::Ttl(ttl)),
                _ => Err("`ttl-` takes a time above zero with its unit, as in ttl-60s".into()),
            },
            // The segment is not quoted, because a missing slash can glue a token to it.
            _ => match segment.strip_prefix("wait-")?.parse() {
                Ok(Span(hold)) if hold <= LONGEST_HOLD => Ok(Self::Wait(hold)),
                _ => Err("`wait-` takes a time of up to 24h with its unit, as in wait-4s".into()),
            },
        })
    }
}

impl TryFrom<String> for UrlOption {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let unknown = || {
            Err(no_such(
                "option",
                &text,
                [
                    "wait-4s",
                    "bulk",
                    "reply",
                    "at-least-once",
                    "stream",
                    "queue",
                    "ttl-60s",
                    "albums",
                    "digests",
                    "fit",
                    "verbatim",
                ],
            ))
        };
        Self::parse(&text).unwrap_or_else(unknown)
    }
}

pub(crate) fn can_name_platform(name: &str) -> bool {
    let is_plain = |c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-');
    // A released config may have a platform with the name of a newer option. The platform wins.
    let is_free =
        matches!(UrlOption::parse(name), None | Some(Ok(UrlOption::Fit | UrlOption::Verbatim)));
    !matches!(name, "" | "-") && name.chars().all(is_plain) && is_free
}
