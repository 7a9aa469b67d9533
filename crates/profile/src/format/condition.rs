use schemars::JsonSchema;
use serde::Deserialize;

use super::Named;

/// Conditions on keys, all of which must hold.
pub(crate) type When = Named<Condition>;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "true, false, a text, a number, a range such as { min = 1, max = 9 }, or a list of these"
)]
pub(crate) enum Condition {
    Present(bool),
    Number(i64),
    /// Letter case is ignored, and one `*` stands for anything.
    Text(String),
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
            Self::Text(wanted) => value.is_some_and(|value| fits(wanted, value)),
            Self::AnyOf(options) => options.iter().any(|option| option.holds(value)),
            Self::Range(Range { min, max }) => number().is_some_and(|number| {
                min.is_none_or(|min| min <= number) && max.is_none_or(|max| number <= max)
            }),
        }
    }
}

fn fits(wanted: &str, value: &str) -> bool {
    let Some((start, end)) = wanted.split_once('*') else {
        return wanted.eq_ignore_ascii_case(value);
    };
    let Some(gap) = value.len().checked_sub(start.len() + end.len()) else { return false };
    let value = value.as_bytes();
    value[..start.len()].eq_ignore_ascii_case(start.as_bytes())
        && value[start.len() + gap..].eq_ignore_ascii_case(end.as_bytes())
}
