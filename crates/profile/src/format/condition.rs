use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Linked, Named};

/// Conditions on keys, all of which must hold.
pub(crate) type When = Linked<Named<Condition>>;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "true, false, a text, a number, a range such as { min = 1, max = 9 }, or a list of these"
)]
pub(crate) enum Condition {
    Present(bool),
    Number(i64),
    #[schemars(skip)]
    Network(Network),
    /// Letter case is ignored, and one `*` stands for anything.
    Text(Glob),
    AnyOf(Vec<Condition>),
    Range(Range),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Range {
    min: Option<i64>,
    max: Option<i64>,
}

impl Condition {
    pub(crate) fn holds(&self, value: Option<&str>) -> bool {
        let number = || value?.parse::<i64>().ok();
        match self {
            Self::Present(present) => value.is_some() == *present,
            Self::Number(wanted) => number() == Some(*wanted),
            Self::Network(wanted) => value.is_some_and(|value| wanted.has(value)),
            Self::Text(wanted) => value.is_some_and(|value| wanted.fits(value)),
            Self::AnyOf(options) => options.iter().any(|option| match option {
                // A call's method is compared with a hundred names, so this case skips the
                // recursion.
                Self::Text(wanted) => value.is_some_and(|value| wanted.fits(value)),
                _ => option.holds(value),
            }),
            Self::Range(Range { min, max }) => number().is_some_and(|number| {
                min.is_none_or(|min| min <= number) && max.is_none_or(|max| number <= max)
            }),
        }
    }

    /// Itself or, for a list, each condition in that.
    pub(crate) fn alternatives(&self) -> Vec<&Self> {
        match self {
            Self::AnyOf(options) => options.iter().flat_map(Self::alternatives).collect(),
            _ => vec![self],
        }
    }
}

/// As the end of a sentence that begins with the key's name and "is".
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Present(true) | Self::Range(Range { min: None, max: None }) => {
                f.write_str("given")
            }
            Self::Present(false) => f.write_str("not given"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Network(Network(network)) if network.prefix_len() == network.max_prefix_len() => {
                write!(f, "{}", network.addr())
            }
            Self::Network(Network(network)) => write!(f, "in {network}"),
            Self::Text(Glob { start, end: None }) => f.write_str(start),
            Self::Text(Glob { start, end: Some(end) }) => write!(f, "{start}*{end}"),
            Self::AnyOf(options) => {
                let options: Vec<_> = options.iter().map(Self::to_string).collect();
                f.write_str(&options.join(" or "))
            }
            Self::Range(Range { min: Some(min), max: None }) => write!(f, "at least {min}"),
            Self::Range(Range { min: None, max: Some(max) }) => write!(f, "at most {max}"),
            Self::Range(Range { min: Some(min), max: Some(max) }) => write!(f, "{min} to {max}"),
        }
    }
}

/// An IP address, or a range such as `10.0.0.0/8`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Network(pub(crate) IpNet);

impl Network {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let single = || text.trim().parse().map(|it: IpAddr| it.to_canonical().into());
        text.trim().parse().or_else(|_| single()).ok().map(Self)
    }

    /// A caller's IPv6 address is known only as its /64, so any overlap with that counts.
    fn has(&self, value: &str) -> bool {
        Self::parse(value).is_some_and(|Self(given)| {
            let is_subscriber = given.addr().is_ipv6() && given.prefix_len() == 64;
            self.0.contains(&given) || is_subscriber && given.contains(&self.0)
        })
    }
}

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("this is no address")
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub(crate) struct Glob {
    start: String,
    /// What follows the `*`, if there is one.
    end: Option<String>,
}

impl From<String> for Glob {
    fn from(text: String) -> Self {
        match text.split_once('*') {
            Some((start, end)) => Self { start: start.to_owned(), end: Some(end.to_owned()) },
            None => Self { start: text, end: None },
        }
    }
}

impl Glob {
    pub(crate) fn has_wildcard(&self) -> bool {
        self.end.is_some()
    }

    #[inline]
    fn fits(&self, value: &str) -> bool {
        let Some(end) = &self.end else { return self.start.eq_ignore_ascii_case(value) };
        let Some((head, rest)) = value.as_bytes().split_at_checked(self.start.len()) else {
            return false;
        };
        let tail = rest.len().checked_sub(end.len()).map(|gap| &rest[gap..]);
        head.eq_ignore_ascii_case(self.start.as_bytes())
            && tail.is_some_and(|tail| tail.eq_ignore_ascii_case(end.as_bytes()))
    }
}
