use schemars::JsonSchema;
use serde::Deserialize;

/// A text with `${name}` blanks.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Literal(String),
    Blank(String),
}

impl Template {
    /// A text that is just this blank.
    pub(super) fn blank(name: &str) -> Self {
        Self(vec![Piece::Blank(name.to_owned())])
    }

    pub(crate) fn blanks(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Blank(name) => Some(name.as_str()),
            Piece::Literal(_) => None,
        })
    }

    pub(crate) fn fill(&self, value_of: impl Fn(&str) -> String) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Literal(text) => text.clone(),
            Piece::Blank(name) => value_of(name),
        });
        pieces.collect()
    }
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some((literal, opened)) = rest.split_once("${") {
            let (blank, after) = opened.split_once('}').ok_or("a `${` is not closed")?;
            pieces.extend([Piece::Literal(literal.to_owned()), Piece::Blank(blank.to_owned())]);
            rest = after;
        }
        pieces.push(Piece::Literal(rest.to_owned()));
        Ok(Self(pieces))
    }
}
