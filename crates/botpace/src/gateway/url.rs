//! A gateway URL is `/[platform/][option/]...` followed by the platform's own path.

use std::time::Duration;

use botpace_core::Lane;
use botpace_outbox::Queueing;
use botpace_profile::{Span, no_such};
use botpace_tower::Options;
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
}

/// What a call's options come to.
#[derive(Clone, Copy, Default)]
pub(super) struct Choices {
    pub(super) options: Options,
    pub(super) queue: bool,
    queueing: Queueing,
}

impl UrlOption {
    /// `None` if the segment is no option, and an error if it is a broken one.
    fn parse(segment: &str) -> Option<Result<Self, String>> {
        Some(match segment {
            "bulk" => Ok(Self::Lane(Lane::Bulk)),
            "reply" => Ok(Self::Lane(Lane::Reply)),
            "at-least-once" => Ok(Self::AtLeastOnce),
            "stream" => Ok(Self::Stream),
            "queue" => Ok(Self::Queue),
            "albums" => Ok(Self::Albums),
            "digests" => Ok(Self::Digests),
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

impl Choices {
    pub(super) fn with(mut self, option: UrlOption) -> Self {
        match option {
            UrlOption::Wait(hold) => self.options.hold = Some(hold),
            UrlOption::Lane(lane) => self.options.lane = lane,
            UrlOption::AtLeastOnce => self.options.at_least_once = true,
            UrlOption::Stream => self.options.stream = true,
            UrlOption::Queue => self.queue = true,
            UrlOption::Ttl(ttl) => self.queueing.ttl = Some(ttl),
            UrlOption::Albums => self.queueing.albums = true,
            UrlOption::Digests => self.queueing.digests = true,
        }
        self
    }

    pub(super) fn objection(&self) -> Option<&'static str> {
        let is_pointless = !self.queue && self.queueing != Queueing::default();
        is_pointless.then_some("`ttl-`, `albums` and `digests` work only together with `queue`")
    }

    pub(super) fn queueing(&self) -> Queueing {
        let mut queueing = self.queueing;
        (queueing.lane, queueing.at_least_once) = (self.options.lane, self.options.at_least_once);
        queueing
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
                ],
            ))
        };
        Self::parse(&text).unwrap_or_else(unknown)
    }
}

pub(crate) fn can_name_platform(name: &str) -> bool {
    let is_plain = |c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-');
    !matches!(name, "" | "-") && name.chars().all(is_plain) && UrlOption::parse(name).is_none()
}

/// The first segment of a path, and the path after it.
pub(super) fn first_segment(path: &str) -> (&str, &str) {
    // A base URL that ends in a slash makes two.
    let path = path.trim_start_matches('/');
    path.split_at(path.find('/').unwrap_or(path.len()))
}

/// The options at the start of a path, and the platform's own path after them.
pub(super) fn split_options(mut path: &str) -> Result<(Vec<UrlOption>, &str), String> {
    let mut options = Vec::new();
    loop {
        let (segment, rest) = first_segment(path);
        if segment == "-" {
            return Ok((options, rest));
        }
        let Some(option) = UrlOption::parse(segment) else {
            let last_slash = (path.len() - segment.len() - rest.len()).saturating_sub(1);
            return Ok((options, &path[last_slash..]));
        };
        options.push(option?);
        path = rest;
    }
}
