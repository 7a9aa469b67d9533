use std::num::NonZeroU32;
use std::time::Duration;

use botpace_core::{Counts, Rule, Sanction};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Header, Named, Refs, Template, When};
use crate::Span;

/// The largest count or burst. Sums of units must stay well within 32 bits.
pub(crate) const LARGEST_COUNT: u32 = 10_000_000;

/// How much of something is allowed, to whom, and what follows when it is crossed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LimitSpec {
    #[serde(default)]
    pub(crate) per: Refs,
    #[serde(default)]
    pub(crate) when: When,
    pub(crate) count: NonZeroU32,
    #[serde(deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) window: Duration,
    pub(crate) burst: Option<NonZeroU32>,
    pub(crate) learned: Option<LearnedSpec>,
    #[serde(default)]
    pub(crate) cases: Named<CaseSpec>,
    #[serde(default)]
    counts: Counting,
    #[serde(default)]
    pub(crate) shared: bool,
    #[serde(default)]
    pub(crate) everywhere: bool,
    #[serde(default)]
    pub(crate) advisory: bool,
    pub(crate) reply_burst: Option<BurstSpec>,
    #[serde(default)]
    pub(crate) own_pace: bool,
    pub(crate) paced: Option<bool>,
    #[serde(default)]
    pub(crate) shadow: bool,
    pub(crate) block: Option<Span>,
    #[serde(default)]
    pub(crate) ladder: Vec<Span>,
    #[serde(default)]
    pub(crate) wait: Announced,
    pub(crate) message: Option<Template>,
    pub(crate) refusal: Option<String>,
}

/// The headers in which responses tell where a limit stands.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LearnedSpec {
    #[serde(default)]
    pub(crate) route: Refs,
    pub(crate) name: Option<Header>,
    pub(crate) count: Header,
    pub(crate) remaining: Header,
    pub(crate) reset_after: Option<Header>,
    pub(crate) reset_at: Option<Header>,
}

/// How many replies may go back to back, and to whom.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BurstSpec {
    pub(crate) count: u8,
    #[serde(default)]
    pub(crate) when: When,
}

/// Other numbers for some callers.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CaseSpec {
    pub(crate) when: When,
    pub(crate) count: Option<NonZeroU32>,
    pub(crate) burst: Option<NonZeroU32>,
    #[serde(default)]
    pub(crate) unlimited: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Counting {
    #[default]
    Admissions,
    Successes,
    Attempts,
}

/// The wait that a refusal names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Announced {
    #[default]
    Left,
    Window,
}

impl LimitSpec {
    pub(crate) fn rule(&self, case: Option<&CaseSpec>) -> Rule {
        let count = case.and_then(|case| case.count).unwrap_or(self.count).get();
        match case.and_then(|case| case.burst).or(self.burst) {
            Some(burst) => Rule::bucket(count, self.window, burst.get()),
            None => Rule::window(count, self.window),
        }
    }

    pub(crate) fn counts(&self) -> Counts {
        match self.counts {
            Counting::Admissions => Counts::Admissions,
            Counting::Successes => Counts::Successes,
            Counting::Attempts => Counts::Attempts,
        }
    }

    pub(crate) fn sanction(&self) -> Option<Sanction> {
        let ladder = || Sanction::Ladder(self.ladder.iter().map(|pause| pause.0).collect());
        let block = self.block.map(|pause| Sanction::Block(pause.0));
        block.or_else(|| (!self.ladder.is_empty()).then(ladder))
    }

    /// The keys that decide whether, where and by which numbers it counts.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &String> {
        let of_cases = self.cases.values().flat_map(|case| case.when.keys());
        self.per.iter().chain(self.when.keys()).chain(of_cases)
    }
}
