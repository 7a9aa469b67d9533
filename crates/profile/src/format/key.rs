use http::HeaderName;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use smol_str::{SmolStr, StrExt, ToSmolStr};
use uuid::Uuid;

use super::{Condition, Header, Pattern};
use crate::{Identity, no_such};

/// A value that is read from each call.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeySpec {
    pub(crate) from: Vec<Source>,
    pattern: Option<Pattern>,
    #[serde(default)]
    replace: Vec<(Pattern, String)>,
    #[serde(default)]
    normalise: Vec<Step>,
    at_most: Option<u32>,
    pub(crate) default: Option<String>,
    /// The key that says what kind of thing this one names.
    pub(crate) within: Option<String>,
    #[serde(default)]
    pub(crate) secret: bool,
    /// Which values are other names for one that a reply can reveal.
    pub(crate) alias: Option<Condition>,
}

#[derive(Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) enum Source {
    Path(String),
    Query(String),
    Header(HeaderName),
    Body(String),
    /// One of the parts of an [`Identity`].
    Identity(String),
    Address,
    Method,
    /// The size in bytes of all the files in the body.
    Files,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Step {
    Trim,
    Lowercase,
    NoDots,
    LeadingInteger,
    Integer,
    Id,
    Length,
}

impl KeySpec {
    /// The one spelling under which a value is counted. An empty value is no value.
    pub(crate) fn normalise(&self, raw: &str) -> Option<SmolStr> {
        let found = self.pattern.as_ref().map_or(Some(raw), |pattern| pattern.find(raw))?;
        let found =
            self.replace.iter().fold(found.into(), |it: SmolStr, (old, new)| old.replace(&it, new));
        let value = self.normalise.iter().try_fold(found, |it, step| step.apply(it))?;
        match self.at_most {
            Some(most) if value.parse::<u64>().is_ok_and(|number| number > most.into()) => {
                Some(most.to_smolstr())
            }
            _ => Some(value).filter(|value| !value.is_empty()),
        }
    }

    /// Whether a value counts as it is written.
    pub(crate) fn is_verbatim(&self) -> bool {
        let has_steps = !(self.replace.is_empty() && self.normalise.is_empty());
        !has_steps && self.pattern.is_none() && self.at_most.is_none()
    }

    /// Whether it says who calls. All of one token's calls, as their sender sees them, share it.
    pub(crate) fn is_of_caller(&self) -> bool {
        self.from.iter().any(|source| matches!(source, Source::Identity(_) | Source::Address))
    }

    pub(crate) fn is_address(&self) -> bool {
        self.from.contains(&Source::Address)
    }

    pub(crate) fn reads_identity(&self, part: &str) -> bool {
        self.from.iter().any(|source| matches!(source, Source::Identity(read) if read == part))
    }

    pub(crate) fn takes_stand_in(&self) -> bool {
        self.is_of_caller() && !self.reads_identity("tier")
    }

    pub(crate) fn reads_body(&self) -> bool {
        self.from.iter().any(|source| matches!(source, Source::Body(_) | Source::Files))
    }

    /// The headers that it is read from.
    pub(crate) fn headers(&self) -> impl Iterator<Item = &HeaderName> {
        self.from
            .iter()
            .filter_map(|it| if let Source::Header(name) = it { Some(name) } else { None })
    }

    pub(crate) fn body_fields(&self) -> impl Iterator<Item = &String> {
        self.from
            .iter()
            .filter_map(|it| if let Source::Body(name) = it { Some(name) } else { None })
    }
}

impl Step {
    fn apply(self, value: SmolStr) -> Option<SmolStr> {
        Some(match self {
            Self::Trim => value.trim().into(),
            Self::Lowercase if value.is_ascii() => value.to_ascii_lowercase_smolstr(),
            Self::Lowercase => value.to_lowercase().into(),
            Self::NoDots if value.contains('.') => value.replace_smolstr(".", ""),
            Self::NoDots => value,
            // Writing a number out again is slow, and changes nothing if it is plain digits.
            Self::LeadingInteger | Self::Integer if is_plain_integer(&value) => value,
            Self::LeadingInteger => leading_integer(&value).map_or(value, |it| it.to_smolstr()),
            Self::Integer => loose_integer(&value)?.to_smolstr(),
            Self::Id => id(value.trim()).into(),
            Self::Length => {
                serde_json::from_str::<Vec<IgnoredAny>>(&value).ok()?.len().to_smolstr()
            }
        })
    }
}

fn is_plain_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    matches!(digits, [b'1'..=b'9', ..])
        && digits.len() < 19
        && digits.iter().all(u8::is_ascii_digit)
}

fn leading_integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
    text[..text.len() - rest.len()].parse().ok()
}

/// The integer that a forgiving server makes of ` +07`, `7.0`, `0.7e1` or `7th`.
fn loose_integer(text: &str) -> Option<i64> {
    let text = text.trim().trim_start_matches('+').replace('_', "");
    let float = || text.parse::<f64>().ok().filter(|it| it.is_finite()).map(|it| it as i64);
    text.parse().ok().or_else(float).or_else(|| leading_integer(&text))
}

/// One spelling for a UUID or a whole number. Any other id stays as it is.
fn id(text: &str) -> String {
    // Beyond this a float no longer tells one whole number from the next.
    const EXACT: f64 = (1_u64 << 53) as f64;
    let digits = text.replace('_', "");
    let float = || digits.parse::<f64>().ok().filter(|it| it.fract() == 0.0 && it.abs() < EXACT);
    let number = || digits.parse::<i128>().ok().or_else(|| float().map(|it| it as i128));
    match Uuid::try_parse(text) {
        Ok(uuid) => uuid.to_string(),
        Err(_) => number().map_or_else(|| text.to_owned(), |number| number.to_string()),
    }
}

impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':') {
            None if text == "address" => Ok(Self::Address),
            None if text == "method" => Ok(Self::Method),
            None if text == "files" => Ok(Self::Files),
            Some(("path", name)) => Ok(Self::Path(name.to_owned())),
            Some(("query", name)) => Ok(Self::Query(name.to_owned())),
            Some(("body", name)) => Ok(Self::Body(name.trim_start_matches('/').to_owned())),
            Some(("header", name)) => Ok(Self::Header(Header::try_from(name.to_owned())?.0)),
            Some(("identity", name)) => {
                let parts = Identity::<()>::default().parts().map(|(part, _)| part);
                let found = parts.contains(&name).then(|| Self::Identity(name.to_owned()));
                found.ok_or_else(|| no_such("part of an identity", name, parts))
            }
            _ => Err(format!(
                "`{text}` must be `method`, `files` or `address`, or begin with `path:`, `query:`, `header:`, `body:` or `identity:`"
            )),
        }
    }
}
