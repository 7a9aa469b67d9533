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
