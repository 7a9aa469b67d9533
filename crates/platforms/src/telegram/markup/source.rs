//! A text as a bot sends it: with a parse mode, with entities, or with neither.

use serde_json::Value;

use super::entity::RichText;
use super::error::{ParseError, Strictness};
use super::{html, legacy, markdown_v2};
use crate::members::list_of;

/// Telegram does not even parse a text of more bytes.
const LARGEST_SOURCE: usize = 1 << 15;

pub(in crate::telegram) struct Source<'t> {
    text: &'t str,
    /// In lower case, and empty if there is none.
    parse_mode: String,
    /// Telegram ignores them beside a parse mode.
    entities: Vec<Value>,
}

/// Why Telegram would refuse a text, whatever its length.
#[derive(Debug)]
pub(in crate::telegram) enum Refusal {
    Markup(ParseError),
    /// In Telegram's words.
    Other(String),
}

impl<'t> Source<'t> {
    /// `entities` is a list, or a string that holds one, as in a form.
    pub(in crate::telegram) fn new(
        text: &'t str,
        parse_mode: Option<&str>,
        entities: &Value,
    ) -> Self {
        let parse_mode =
            parse_mode.filter(|it| !it.eq_ignore_ascii_case("none")).unwrap_or_default();
        Self { text, parse_mode: parse_mode.to_ascii_lowercase(), entities: list_of(entities) }
    }

    pub(in crate::telegram) fn has_markup(&self) -> bool {
        !self.parse_mode.is_empty() || !self.entities.is_empty()
    }

    /// Whether Telegram refuses it for its size with its markup, however little of it is visible.
    pub(in crate::telegram) fn is_oversized(&self) -> bool {
        self.text.len() > LARGEST_SOURCE
    }

    /// What Telegram would store.
    pub(in crate::telegram) fn parse(&self) -> Result<RichText, Refusal> {
        Ok(self.read(Strictness::Strict)?.normalized())
    }

    /// What it seems to mean, with whatever is unfinished closed.
    pub(in crate::telegram) fn parse_leniently(&self) -> RichText {
        let as_it_is = |_| RichText::unformatted(self.text.to_owned());
        let mut rich = self.read(Strictness::Lenient).unwrap_or_else(as_it_is);
        rich.spell_out_unusable_links();
        rich.normalized()
    }

    /// The same words with no formatting, and with the URL of each link.
    pub(in crate::telegram) fn to_plain(&self) -> String {
        // Broken Markdown keeps its markers, since nobody can tell them from `snake_case`.
        match (self.read(Strictness::Strict), self.parse_mode.as_str()) {
            (Ok(rich), _) => rich.to_plain(),
            (_, "html") => html::to_plain(self.text),
            (_, "markdownv2") => {
                unescaped(self.text, |c| c == '\\' || markdown_v2::RESERVED.contains(c))
            }
            (_, "markdown") => unescaped(self.text, |c| legacy::MARKERS.contains(&c)),
            _ => RichText::from_json(self.text, &self.entities).0.to_plain(),
        }
    }

    /// A refusal for the text's author, with its place and its fix.
    pub(in crate::telegram) fn explain(&self, refusal: &Refusal) -> String {
        match refusal {
            Refusal::Markup(error) => {
                format!("Telegram would refuse the markup {}", error.explain(self.text))
            }
            Refusal::Other(words) => format!("Telegram would refuse the formatting: {words}"),
        }
    }

    fn read(&self, strictness: Strictness) -> Result<RichText, Refusal> {
        let parse = match self.parse_mode.as_str() {
            "html" => html::parse,
            "markdownv2" => markdown_v2::parse,
            "markdown" => legacy::parse,
            "" => {
                let (rich, faults) = RichText::from_json(self.text, &self.entities);
                let fault = faults.into_iter().next().filter(|_| strictness == Strictness::Strict);
                return fault.map_or(Ok(rich), |words| Err(Refusal::Other(words)));
            }
            _ => return Err(Refusal::Other("unsupported parse_mode".to_owned())),
        };
        parse(self.text, strictness).map_err(Refusal::Markup)
    }
}

impl Refusal {
    /// What follows `Bad Request: ` in Telegram's answer.
    pub(in crate::telegram) fn description(&self) -> String {
        match self {
            Self::Markup(error) => format!("can't parse entities: {}", error.message),
            Self::Other(words) => words.clone(),
        }
    }
}

fn unescaped(text: &str, can_be_escaped: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(c) = chars.next() {
        plain.push(chars.next_if(|next| c == '\\' && can_be_escaped(*next)).unwrap_or(c));
    }
    plain
}
