use regex_lite::Regex;
use serde::Deserialize;

/// A regular expression. It runs in time proportional to the text, whatever the text.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(Regex);

impl Pattern {
    /// What the first group matched, or else the whole match.
    pub(crate) fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        let groups = self.0.captures(text)?;
        groups.get(1).or(groups.get(0)).map(|found| found.as_str())
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}
