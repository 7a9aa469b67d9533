use http::HeaderName;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Condition, Header, Named, Pattern, When};
use crate::Span;

/// How to recognise one kind of response, and what it means.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ResponseSpec {
    pub(crate) status: Condition,
    #[serde(default)]
    pub(crate) headers: IndexMap<Header, Condition>,
    #[serde(default)]
    pub(crate) fields: Named<Condition>,
    pub(crate) matches: Option<Pattern>,
    pub(crate) routes: Option<Vec<String>>,
    /// Conditions on the keys of the call that it answers.
    #[serde(default)]
    pub(crate) when: When,
    pub(crate) means: Meaning,
    #[serde(default)]
    pub(crate) wait: Vec<WaitSource>,
    pub(crate) default_wait: Option<Span>,
    scope: Option<Names>,
    #[serde(default)]
    pub(crate) strike: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a name, or a list of names")]
enum Names {
    One(String),
    Several(Vec<String>),
}

impl ResponseSpec {
    /// The scopes that it may freeze. The narrowest of them that the call has is the one.
    pub(crate) fn scopes(&self) -> &[String] {
        match &self.scope {
            Some(Names::One(name)) => std::slice::from_ref(name),
            Some(Names::Several(names)) => names,
            None => &[],
        }
    }

    pub(crate) fn names_scope(&self, name: &str) -> bool {
        self.scopes().iter().any(|scope| scope == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Meaning {
    /// The call was carried out. For the calls that have such a response, no other 2xx shows that.
    Success,
    /// Nothing was done: wait, then repeat.
    Pause,
    /// Something may have been done: wait, but do not repeat.
    PauseUnrepeated,
    /// There is no telling what was done.
    Unknown,
    /// All is as the call wanted, although the status says otherwise.
    Done,
    /// The call was turned down, although the status says otherwise.
    Rejected,
    /// The call was turned down, and so would all of its scope be: make none for a while.
    Stop,
    /// The caller gets it as it is.
    Final,
}

/// Where a response names its wait, in seconds.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) enum WaitSource {
    Header(HeaderName),
    /// A JSON pointer.
    Body(String),
    /// What `matches` found.
    Match,
}

impl TryFrom<String> for WaitSource {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':') {
            None if text == "match" => Ok(Self::Match),
            Some(("body", pointer)) if pointer.starts_with('/') => {
                Ok(Self::Body(pointer.to_owned()))
            }
            Some(("header", name)) => Ok(Self::Header(Header::try_from(name.to_owned())?.0)),
            _ => Err(format!("`{text}` must be `header:NAME`, `body:/json/pointer` or `match`")),
        }
    }
}
