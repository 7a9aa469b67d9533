//! A gateway URL is `/[platform/][option/]...` followed by the platform's own path.

use botpace_outbox::Queueing;
use botpace_tower::Options;

use crate::config::UrlOption;

/// What a call's options come to.
#[derive(Clone, Copy, Default)]
pub(super) struct CallOptions {
    pub(super) options: Options,
    pub(super) queue: bool,
    queueing: Queueing,
    /// Whether `fit` was given, even if a later `verbatim` has turned it off.
    had_fit: bool,
    verbatim: bool,
}

impl CallOptions {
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
            UrlOption::Fit => (self.options.fit, self.had_fit, self.verbatim) = (true, true, false),
            UrlOption::Verbatim => (self.options.fit, self.verbatim) = (false, true),
        }
        self
    }

    pub(super) fn objection(&self) -> Option<&'static str> {
        if self.queue {
            None
        } else if self.queueing != Queueing::default() {
            Some("`ttl-`, `albums` and `digests` work only together with `queue`")
        } else {
            (self.verbatim && !self.had_fit)
                .then_some("`verbatim` works only together with `queue` or `fit`")
        }
    }

    pub(super) fn queueing(&self) -> Queueing {
        let mut queueing = self.queueing;
        (queueing.lane, queueing.at_least_once) = (self.options.lane, self.options.at_least_once);
        queueing.verbatim = self.verbatim;
        queueing
    }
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
