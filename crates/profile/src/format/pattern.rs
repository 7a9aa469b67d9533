use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use smol_str::SmolStr;

/// A regular expression. It runs in time proportional to the text, whatever the text.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Pattern(Regex);

impl Pattern {
    /// What the first group matched, or else the whole match.
    pub(crate) fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        if self.0.captures_len() == 1 {
            return self.0.find(text).map(|found| found.as_str());
        }
        let groups = self.0.captures(text)?;
        groups.get(1).or(groups.get(0)).map(|found| found.as_str())
    }

    /// Where in `text` each match is.
    pub(crate) fn ranges(&self, text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.0.find_iter(text).map(|found| found.range())
    }

    /// `text` with each match replaced. `$1` in the replacement is the first group.
    pub(crate) fn replace(&self, text: &str, with: &str) -> SmolStr {
        self.0.replace_all(text, with).into()
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}
