use http::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Endpoint, Linked, Named, Refs, When};
use crate::Span;

/// One kind of call.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RouteSpec {
    pub(crate) on: Vec<Endpoint>,
    pub(crate) when: When,
    pub(crate) origin: Option<String>,
    pub(crate) bot: Option<Refs>,
    pub(crate) limits: Refs,
    pub(crate) cautious_limits: Option<Refs>,
    pub(crate) cost: Option<Cost>,
    pub(crate) costs: Named<Cost>,
    pub(crate) cautious_cost: Option<Cost>,
    pub(crate) order: Refs,
    pub(crate) scopes: Refs,
    pub(crate) reveals: Linked<Named<Vec<String>>>,
    pub(crate) hears: Option<HearsSpec>,
    pub(crate) edits: Option<EditsSpec>,
    pub(crate) cancels: Refs,
    pub(crate) spread: Vec<String>,
    pub(crate) never_queued: bool,
    pub(crate) safe: bool,
    pub(crate) deduplicated: Option<DeduplicatedSpec>,
    pub(crate) sets_state: bool,
    pub(crate) streams: bool,
    pub(crate) refusal: Option<String>,
    pub(crate) failure: Option<String>,
}

/// Where a response shows which chats have written to the bot.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HearsSpec {
    pub(crate) key: String,
    pub(crate) list: String,
    pub(crate) at: Vec<String>,
}

/// A newer call of the same kind, about the same thing, replaces one that waits.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EditsSpec {
    /// Which of the route's calls are edits.
    #[serde(default)]
    pub(crate) when: When,
    /// An edit changes only the fields that it names.
    #[serde(default)]
    pub(crate) partial: bool,
    #[serde(default)]
    pub(crate) per: Refs,
    #[serde(default)]
    pub(crate) kind: Refs,
    pub(crate) unchanged: Option<String>,
    pub(crate) cancelled: Option<String>,
    pub(crate) stale_after: Option<Span>,
}

/// The platform recognises a repeat of these calls for a time, and does not carry it out.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeduplicatedSpec {
    #[serde(default)]
    pub(crate) when: When,
    pub(crate) within: Span,
}

#[derive(Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a whole number, or the name of a key that holds one")]
pub(crate) enum Cost {
    Fixed(u32),
    Key(String),
}

impl RouteSpec {
    /// The limits that it lists, cautious or not.
    pub(crate) fn listed_limits(&self) -> impl Iterator<Item = &String> {
        self.limits.iter().chain(self.cautious_limits.iter().flat_map(|it| it.iter()))
    }

    /// Whether one of its paths is written with `OPTIONS`, which makes its limits count preflights.
    pub(crate) fn names_options(&self) -> bool {
        self.on.iter().any(|endpoint| endpoint.method() == Some(&Method::OPTIONS))
    }

    /// The keys that its costs are read from.
    pub(crate) fn cost_keys(&self) -> impl Iterator<Item = &String> {
        let costs = self.cost.iter().chain(&self.cautious_cost).chain(self.costs.values());
        costs.filter_map(|cost| if let Cost::Key(key) = cost { Some(key) } else { None })
    }
}
