use http::HeaderName;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Condition, Pattern};

/// A value that is read from each call.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeySpec {
    pub(crate) from: Vec<Source>,
    pattern: Option<Pattern>,
    #[serde(default)]
    normalise: Vec<Step>,
    at_most: Option<u32>,
    #[serde(default)]
    pub(crate) secret: bool,
    /// Which values are other names for one that a reply can reveal.
    pub(crate) alias: Option<Condition>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Source {
    Path(String),
    Query(String),
    Header(HeaderName),
    Body(String),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Step {
    Trim,
    Lowercase,
    NoDots,
    LeadingInteger,
    Length,
}

impl KeySpec {
    /// The one spelling under which a value is counted. An empty value is no value.
    pub(crate) fn normalise(&self, raw: &str) -> Option<String> {
        let found = self.pattern.as_ref().map_or(Some(raw), |pattern| pattern.find(raw))?;
        let value = self.normalise.iter().try_fold(found.to_owned(), |it, step| step.apply(it))?;
        match self.at_most {
            Some(most) if value.parse::<u64>().is_ok_and(|number| number > most.into()) => {
                Some(most.to_string())
            }
            _ => Some(value).filter(|value| !value.is_empty()),
        }
    }
}

impl Step {
    fn apply(self, value: String) -> Option<String> {
        Some(match self {
            Self::Trim => value.trim().to_owned(),
            Self::Lowercase => value.to_lowercase(),
            Self::NoDots => value.replace('.', ""),
            Self::LeadingInteger => leading_integer(&value).map_or(value, |it| it.to_string()),
            Self::Length => serde_json::from_str::<Vec<IgnoredAny>>(&value).ok()?.len().to_string(),
        })
    }
}

fn leading_integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
    text.strip_suffix(rest)?.parse().ok()
}

impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':') {
            Some(("path", name)) => Ok(Self::Path(name.to_owned())),
            Some(("query", name)) => Ok(Self::Query(name.to_owned())),
            Some(("body", name)) => Ok(Self::Body(name.to_owned())),
            Some(("header", name)) => {
                name.parse().map(Self::Header).map_err(|_| format!("`{name}` is no header name"))
            }
            _ => Err(format!("`{text}` must begin with `path:`, `query:`, `header:` or `body:`")),
        }
    }
}
