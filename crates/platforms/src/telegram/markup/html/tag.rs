//! One start tag, end tag or character reference.

use super::super::error::{ParseError, is_space};

pub(super) const NAMES: [&str; 17] = [
    "a",
    "b",
    "strong",
    "i",
    "em",
    "s",
    "strike",
    "del",
    "u",
    "ins",
    "code",
    "pre",
    "blockquote",
    "span",
    "tg-spoiler",
    "tg-emoji",
    "tg-time",
];
pub(super) const ESCAPE_IT: &str = "write `<` as `&lt;` where it begins no tag";
const FINISH_IT: &str = "end the tag with `>`, or write `<` as `&lt;`";

pub(super) struct StartTag {
    pub(super) name: &'static str,
    attributes: Vec<(String, String)>,
}

/// Reads the tag that begins at `start`, and moves through the source as it does.
pub(super) struct TagReader<'s> {
    source: &'s str,
    start: usize,
    pub(super) offset: usize,
}

impl StartTag {
    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// What follows `prefix` in its class.
    pub(super) fn class_after(&self, prefix: &str) -> &str {
        self.attribute("class").and_then(|class| class.strip_prefix(prefix)).unwrap_or_default()
    }
}

impl<'s> TagReader<'s> {
    pub(super) fn new(source: &'s str, start: usize) -> Self {
        Self { source, start, offset: start + 1 }
    }

    pub(super) fn start_tag(&mut self) -> Result<StartTag, ParseError> {
        let name = self.name();
        if self.is_at_end() {
            return Err(self.error("Unclosed start tag", FINISH_IT));
        }
        let Some(name) = NAMES.into_iter().find(|known| *known == name) else {
            let fix =
                if name.trim_end_matches('/') == "br" { "use a line break" } else { ESCAPE_IT };
            return Err(self.error(&format!("Unsupported start tag \"{name}\""), fix));
        };
        let mut tag = StartTag { name, attributes: Vec::new() };
        while !self.skips('>') {
            tag.attributes.push(self.attribute(name)?);
        }
        if name == "span" && tag.class_after("tg-") != "spoiler" {
            let message = "Tag \"span\" must have class \"tg-spoiler\"";
            return Err(self.error(message, "remove the tag, or give it that class"));
        }
        Ok(tag)
    }

    /// The name in an end tag, which is empty for `</>`.
    pub(super) fn end_tag(&mut self) -> Result<String, ParseError> {
        self.offset += 1;
        let name = self.name();
        if self.skips('>') { Ok(name) } else { Err(self.error("Unclosed end tag", FINISH_IT)) }
    }

    fn attribute(&mut self, tag: &str) -> Result<(String, String), ParseError> {
        let name = self.take_until(|c| is_space(c) || "=>/\"'".contains(c)).to_owned();
        if name.is_empty() {
            let message = format!("Empty attribute name in the tag \"{tag}\"");
            return Err(self.error(&message, "write each attribute as name=\"value\""));
        }
        let has_value = self.skips('=');
        self.take_until(|c| !is_space(c));
        if self.is_at_end() {
            return Err(self.error(&format!("Unclosed start tag \"{tag}\""), FINISH_IT));
        } else if !has_value {
            return Ok((name, String::new()));
        }
        let value = match ['"', '\''].into_iter().find(|quote| self.skips(*quote)) {
            Some(quote) => self.quoted_value(quote),
            None => self.bare_value()?,
        };
        if self.is_at_end() {
            Err(self.error("Unclosed start tag", FINISH_IT))
        } else {
            Ok((name, value))
        }
    }

    fn quoted_value(&mut self, quote: char) -> String {
        let (mut value, mut rest) = (String::new(), self.take_until(|c| c == quote));
        while let Some(c) = rest.chars().next() {
            let decoded =
                reference(rest).and_then(|(code, len)| Some((char::from_u32(code)?, len)));
            let (c, len) = decoded.unwrap_or((c, c.len_utf8()));
            value.push(c);
            rest = &rest[len..];
        }
        self.skips(quote);
        value
    }

    fn bare_value(&mut self) -> Result<String, ParseError> {
        let start = self.offset;
        let value = self.take_until(|c| !c.is_ascii_alphanumeric() && c != '.' && c != '-');
        if self.source[self.offset..].starts_with(|c| !is_space(c) && c != '>') {
            let fix = "put the attribute's value in quotes";
            return Err(ParseError::at(start, "Unexpected end of name token", fix));
        }
        Ok(value.to_ascii_lowercase())
    }

    fn name(&mut self) -> String {
        self.take_until(|c| is_space(c) || c == '>').to_ascii_lowercase()
    }

    /// Skips white space, and then `wanted` if that comes next.
    fn skips(&mut self, wanted: char) -> bool {
        self.take_until(|c| !is_space(c));
        let is_next = self.source[self.offset..].starts_with(wanted);
        self.offset += usize::from(is_next);
        is_next
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> &'s str {
        let rest = &self.source[self.offset..];
        let taken = &rest[..rest.find(is_end).unwrap_or(rest.len())];
        self.offset += taken.len();
        taken
    }

    fn is_at_end(&self) -> bool {
        self.offset == self.source.len()
    }

    fn error(&self, message: &str, fix: &str) -> ParseError {
        ParseError::at(self.start, message, fix)
    }
}

/// The code and the length of the character reference with which `text` begins, such as `&lt;` or
/// `&#60`. The semicolon is optional.
pub(super) fn reference(text: &str) -> Option<(u32, usize)> {
    const LONGEST_NUMERIC: usize = 9;
    let body = text.strip_prefix('&')?;
    let (code, rest) = if let Some(number) = body.strip_prefix('#') {
        let (digits, radix) = number.strip_prefix('x').map_or((number, 10), |hex| (hex, 16));
        let rest = digits.trim_start_matches(|c: char| c.is_digit(radix));
        let code = u32::from_str_radix(&digits[..digits.len() - rest.len()], radix).ok()?;
        let is_valid = (1..0x10_FFFF).contains(&code) && text.len() - rest.len() <= LONGEST_NUMERIC;
        is_valid.then_some((code, rest))?
    } else {
        let rest = body.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let named = [("lt", '<'), ("gt", '>'), ("amp", '&'), ("quot", '"')];
        let (_, c) =
            named.into_iter().find(|(name, _)| *name == &body[..body.len() - rest.len()])?;
        (c.into(), rest)
    };
    Some((code, text.len() - rest.strip_prefix(';').unwrap_or(rest).len()))
}
