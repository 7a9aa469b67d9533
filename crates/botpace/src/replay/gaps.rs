//! What a log could not tell a replay, and what was assumed in its place.

use botpace_profile::Need;
use http::HeaderName;
use indexmap::{IndexMap, IndexSet};

use super::log::LogReader;
use super::report::Tallies;
use crate::config::GuardSettings;
use crate::terminal::counted;

/// How many calls each gap has touched.
#[derive(Default)]
pub(super) struct Gaps {
    pub(super) tokens_hidden: u64,
    pub(super) untimed: u64,
    pub(super) judged_late: u64,
    pub(super) out_of_order: u64,
    pub(super) refused_then: u64,
    pub(super) uncounted: u64,
    pub(super) has_assumed_preflight: bool,
}

impl Gaps {
    /// `recorded` are the headers that the logs have.
    pub(super) fn in_words<'a>(
        &self,
        settings: &GuardSettings,
        logs: impl Iterator<Item = &'a LogReader>,
        recorded: &[HeaderName],
        tallies: &Tallies,
    ) -> Vec<String> {
        let unreadable = logs.filter_map(|log| {
            let (count, first) = log.unreadable?;
            let (lines, name) = (counted(count, "line"), &log.name);
            Some(format!("What {lines} of {name} meant, the first being line {first}. Left out."))
        });
        let counts = [
            (
                self.tokens_hidden,
                "The token of",
                "Each was counted as if its user name, or else its address, were its token.",
            ),
            (
                self.untimed,
                "The exact arrival of",
                "Each was taken to come at its logged time, which matters for short windows.",
            ),
            (
                self.judged_late,
                "The place of",
                "Each was logged long after it began, and was judged a little late.",
            ),
            (
                self.out_of_order,
                "The place of",
                "Each stands after much later ones, and was left out. Pass each log as a file of its own.",
            ),
            (
                self.refused_then,
                "The API's answer to",
                "Each got a 429 then but would pass now, and was taken to succeed.",
            ),
            (self.uncounted, "The fate of", "There was no room to count them: raise caps.keys."),
        ];
        let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
        let counts =
            counts.map(|(count, what, so)| format!("{what} {}. {so}", counted(count, "call")));
        let preflights = "Which OPTIONS calls were preflights. All were taken to be.";
        let preflights = self.has_assumed_preflight.then(|| preflights.to_owned());
        let unmet = unmet_needs(settings, recorded, tallies);
        counts
            .chain(unmet)
            .chain(unknown_identities(settings, recorded))
            .chain(preflights)
            .chain(unreadable)
            .collect()
    }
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
        let gap = match need {
            _ if !is_hidden && !tallies.has_met(limit) => continue,
            Need::Header(name) if recorded.contains(name) => continue,
            Need::Header(name) if profile.token_headers().any(|it| it == name) => continue,
            Need::Header(name) => {
                (format!("The header {name}"), "Calls were counted as if they had none.")
            }
            Need::Body(key) => {
                (format!("`{key}` in the body"), "Calls were counted as if they had none.")
            }
            Need::Alias(key) => {
                (format!("Which values of `{key}` name the same thing"), "Each was counted apart.")
            }
            Need::Status => {
                ("Whether a 2xx held an error".to_owned(), "Each was taken for a success.")
            }
            Need::Rejection => continue,
        };
        limits_by_gap.entry(gap).or_default().insert(limit);
    }
    let each = limits_by_gap.into_iter().map(|((what, so), limits)| {
        format!("{what}, for {}. {so}", Vec::from_iter(limits).join(" and "))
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
            "The {} of {whose}. Each token was counted apart, with the ordinary limits.",
            keys.join(" and ")
        )
    })
}
