//! What a log could not tell a replay, and what was assumed in its place.

use botpace_profile::Need;
use http::HeaderName;
use indexmap::{IndexMap, IndexSet};

use super::log::LogReader;
use super::report::Tallies;
use crate::config::GuardSettings;
use crate::terminal::counted;

const AS_IF_NONE: &str = "Calls were counted as if they had none.";

/// How many calls each gap has touched.
#[derive(Default)]
pub(super) struct Gaps {
    pub(super) tokens_hidden: u64,
    pub(super) forwarded: u64,
    pub(super) untimed: u64,
    pub(super) judged_late: u64,
    pub(super) out_of_order: u64,
    pub(super) refused_then: u64,
    pub(super) uncounted: u64,
    pub(super) has_assumed_preflight: bool,
}

impl Gaps {
    pub(super) fn in_words(
        &self,
        settings: &GuardSettings,
        logs: &[&LogReader],
        tallies: &Tallies,
    ) -> Vec<String> {
        let counts = [
            (
                self.tokens_hidden,
                "no token",
                "Each user name, or else each address, was counted as one token.",
            ),
            (
                self.forwarded,
                "an X-Forwarded-For that was not believed",
                "If the logged address is your load balancer's, pass it as --trusted-proxy.",
            ),
            (
                self.untimed,
                "no exact time of arrival",
                "The logged time was used, which matters for short windows.",
            ),
            (
                self.judged_late,
                "a line long after the call began",
                "Such calls were judged a little late.",
            ),
            (
                self.out_of_order,
                "a line after those of much later calls",
                "Such calls were left out. Pass each log as a file of its own.",
            ),
            (
                self.refused_then,
                "a 429, although the call would pass now",
                "The API's answer was taken to be a success.",
            ),
        ];
        let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
        let mut gaps: Vec<_> = counts
            .map(|(count, what, so)| format!("For {} it has {what}. {so}", counted(count, "call")))
            .collect();
        let recorded: Vec<_> = logs.iter().flat_map(|log| log.recorded.clone()).collect();
        gaps.extend(unmet_needs(settings, &recorded, tallies));
        gaps.extend(unknown_identities(settings, &recorded));
        if self.has_assumed_preflight {
            gaps.push(
                "It does not show which OPTIONS calls were preflights. All were taken to be."
                    .into(),
            );
        }
        if self.uncounted > 0 {
            gaps.push(format!(
                "There was no room to count {}. Raise caps.keys.",
                counted(self.uncounted, "call")
            ));
        }
        gaps.extend(logs.iter().flat_map(|log| damage(log)));
        gaps
    }
}

fn damage(
    LogReader { name, unreadable, is_cut_off, .. }: &LogReader,
) -> impl Iterator<Item = String> {
    let unreadable = unreadable.map(|(count, first)| {
        format!(
            "In {name}, {} could not be read, starting at line {first}.",
            counted(count, "line")
        )
    });
    unreadable
        .into_iter()
        .chain(is_cut_off.then(|| format!("{name} is cut off, so its last lines are missing.")))
}

/// What the limits that were paid need, and no line has.
fn unmet_needs(
    settings: &GuardSettings,
    recorded: &[HeaderName],
    tallies: &Tallies,
) -> Vec<String> {
    let profile = &settings.profile;
    let mut limits_by_gap = IndexMap::<_, IndexSet<_>>::new();
    for (limit, need) in profile.needs() {
        // A limit that is picked by a key which the log lacks may never have been paid.
        let is_hidden = matches!(need, Need::Body(_) | Need::Header(_));
        let (what, so) = match need {
            _ if !is_hidden && (settings.decides_only || !tallies.has_met(limit)) => continue,
            Need::Header(name) if recorded.contains(name) => continue,
            Need::Header(name) if profile.token_headers().any(|it| it == name) => continue,
            Need::Header(name) => (format!("the header {name}"), AS_IF_NONE),
            Need::Body(key) => (format!("the body's `{key}`"), AS_IF_NONE),
            Need::Alias(key) => {
                (format!("which values of `{key}` name the same thing"), "Each was counted apart.")
            }
            Need::Status => {
                ("whether a 2xx held an error".to_owned(), "Each was taken for a success.")
            }
            Need::Rejection => continue,
        };
        limits_by_gap.entry((what, so)).or_default().insert(limit);
    }
    let each = limits_by_gap.into_iter().map(|((what, so), limits)| {
        format!(
            "It does not show {what}, which matters to {}. {so}",
            Vec::from_iter(limits).join(" and ")
        )
    });
    each.collect()
}

/// The token table is the only source of identities that a replay always has.
fn unknown_identities(settings: &GuardSettings, recorded: &[HeaderName]) -> Option<String> {
    let (identity, profile) = (&settings.identity, &settings.profile);
    let unknown = profile.identity_keys().filter(|(part, _)| {
        let mut headers = identity.headers.parts().into_iter().filter(|(it, _)| it == part);
        !headers.any(|(_, header)| header.is_some_and(|it| recorded.contains(&it.0)))
    });
    let keys: Vec<_> = unknown.map(|(_, key)| format!("`{key}`")).collect();
    let whose = if identity.by_fingerprint.is_empty() {
        "each caller"
    } else {
        "callers outside the token table"
    };
    (!keys.is_empty()).then(|| {
        format!(
            "It does not show the {} of {whose}. Each token was counted apart, with the ordinary limits.",
            keys.join(" or ")
        )
    })
}
