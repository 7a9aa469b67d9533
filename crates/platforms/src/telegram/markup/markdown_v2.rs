//! The `MarkdownV2` parse mode.

use super::entity::{Kind, RichText};
use super::error::{ParseError, Strictness};
use super::links;
use super::markdown::{
    Brackets, FENCE, fence_header, looks_like_opening, without_unfinished_fence,
};

/// The characters that need a backslash to stand for themselves.
pub(super) const RESERVED: &str = "_*[]()~`>#+-=|{}.!";

/// What opens and closes an entity, and what Telegram's errors call it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Marker {
    opener: &'static str,
    closer: &'static str,
    name: &'static str,
}

const PRE: Marker = Marker { opener: FENCE, closer: FENCE, name: "Pre" };
const CODE: Marker = Marker { opener: "`", closer: "`", name: "Code" };
const UNDERLINE: Marker = Marker { opener: "__", closer: "__", name: "Underline" };
const ITALIC: Marker = Marker { opener: "_", closer: "_", name: "Italic" };
const BOLD: Marker = Marker { opener: "*", closer: "*", name: "Bold" };
const STRIKETHROUGH: Marker = Marker { opener: "~", closer: "~", name: "Strikethrough" };
const SPOILER: Marker = Marker { opener: "||", closer: "||", name: "Spoiler" };
const LINK: Marker = Marker { opener: "[", closer: "]", name: "TextUrl" };
const EMOJI: Marker = Marker { opener: "![", closer: "]", name: "CustomEmoji" };
/// A quote ends with the first line break that no `>` follows.
const QUOTE: Marker = Marker { opener: ">", closer: "\n", name: "BlockQuote" };
/// A longer opener comes before one with which it begins.
const INLINE: [Marker; 9] =
    [PRE, CODE, UNDERLINE, ITALIC, BOLD, STRIKETHROUGH, SPOILER, LINK, EMOJI];

struct OpenEntity<'s> {
    marker: Marker,
    language: &'s str,
    offset: usize,
    text_start: usize,
}

struct Parser<'s> {
    source: &'s str,
    offset: usize,
    is_strict: bool,
    out: RichText,
    open: Vec<OpenEntity<'s>>,
    is_in_quote: bool,
    is_at_line_start: bool,
    brackets: Brackets,
    /// A URL has had no `)`, so no later one has either.
    has_endless_url: bool,
}

pub(super) fn parse(source: &str, strictness: Strictness) -> Result<RichText, ParseError> {
    let mut parser = Parser {
        source,
        offset: 0,
        is_strict: strictness == Strictness::Strict,
        out: RichText::default(),
        open: Vec::new(),
        is_in_quote: false,
        is_at_line_start: true,
        brackets: Brackets::default(),
        has_endless_url: false,
    };
    while let Some(c) = parser.rest().chars().next() {
        parser.step(c)?;
    }
    parser.finish()
}

/// The character that a backslash at the start of `text` escapes. Any ASCII character can be.
fn escaped(text: &str) -> Option<char> {
    text.strip_prefix('\\')?.chars().next().filter(|c| ('\x01'..='~').contains(c))
}

impl<'s> Parser<'s> {
    fn step(&mut self, c: char) -> Result<(), ParseError> {
        let (rest, innermost) = (self.rest(), self.open.last().map(|it| it.marker));
        let is_code = matches!(innermost, Some(CODE | PRE));
        // Two underscores are never the end of italics.
        let closes = |it: Marker| {
            it != QUOTE && rest.starts_with(it.closer) && !(it == ITALIC && rest.starts_with("__"))
        };
        // In broken markup, the backslash of `C:\dir` is more likely a character than an escape.
        if let Some(c) = escaped(rest).filter(|c| self.is_strict || !c.is_ascii_alphanumeric()) {
            self.offset += 1;
            self.copy(c);
        } else if c == '\n' && !is_code && self.is_in_quote && !rest.starts_with("\n>") {
            let kind = self.close_within_quote()?;
            self.copy(c);
            self.close_quote(kind);
        } else if is_code && c != '`' || !RESERVED.contains(c) {
            self.copy(c);
            self.is_at_line_start &= !is_code;
        } else if innermost.is_some_and(closes) {
            self.close()?;
        } else if c == '>' && self.is_at_line_start {
            if !std::mem::replace(&mut self.is_in_quote, true) {
                self.push(QUOTE, "");
            }
            self.offset += 1;
        } else {
            self.open_or_copy(c, is_code)?;
        }
        Ok(())
    }

    fn open_or_copy(&mut self, c: char, is_code: bool) -> Result<(), ParseError> {
        let rest = self.rest();
        let marker = INLINE.into_iter().find(|it| rest.starts_with(it.opener));
        match marker.filter(|it| self.is_strict || !is_code && self.is_likely_opener(*it)) {
            Some(PRE) => {
                let (language, header) = fence_header(&rest[FENCE.len()..]);
                self.push(PRE, language);
                self.offset += FENCE.len() + header;
            }
            Some(marker) => {
                self.push(marker, "");
                self.offset += marker.opener.len();
            }
            None if self.is_strict => {
                let message = format!(
                    "Character '{c}' is reserved and must be escaped with the preceding '\\'"
                );
                return Err(ParseError::new(self.offset, message, format!("write `\\{c}`")));
            }
            None if is_code
                && rest.len() < FENCE.len()
                && without_unfinished_fence(rest).is_empty() =>
            {
                self.offset = self.source.len();
            }
            None => self.copy(c),
        }
        Ok(())
    }

    /// Whether an opener in broken markup seems to be one, and not just a character.
    fn is_likely_opener(&mut self, marker: Marker) -> bool {
        match marker {
            CODE | PRE => true,
            LINK | EMOJI => self.brackets.has_url_after(self.source, self.offset),
            SPOILER if self.is_in_quote && self.ends_line(self.offset + SPOILER.opener.len()) => {
                true
            }
            _ => looks_like_opening(self.source, self.offset, marker.opener),
        }
    }

    /// Closes the innermost entity, whose closer comes next.
    fn close(&mut self) -> Result<(), ParseError> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        self.offset += open.marker.closer.len();
        let kind = match open.marker {
            LINK => match self.url()? {
                Some(url) => links::written_link(&url),
                None => links::bare_link(&self.out.text[open.text_start..], self.open.len()),
            },
            EMOJI => match self.url()?.map(|url| links::emoji_or_time(&url)) {
                Some(Some(kind)) => Some(kind),
                _ if !self.is_strict => None,
                url => {
                    let message = match url {
                        Some(_) => "Invalid tg://emoji or tg://time URL specified",
                        None => "The entity must contain a tg://emoji or tg://time URL",
                    };
                    return Err(ParseError::new(open.offset, message, "write `\\!` before a link"));
                }
            },
            _ => open.kind(),
        };
        kind.into_iter().for_each(|kind| self.out.format_from(open.text_start, kind));
        Ok(())
    }

    /// Reads the URL in brackets that comes next, if one does.
    fn url(&mut self) -> Result<Option<String>, ParseError> {
        let Some(mut rest) = self.rest().strip_prefix('(').filter(|_| !self.has_endless_url) else {
            return Ok(None);
        };
        let mut url = String::new();
        while let Some(c) = rest.chars().next() {
            let (c, len) = escaped(rest).map_or((c, c.len_utf8()), |c| (c, 2));
            rest = &rest[len..];
            if (c, len) == (')', 1) {
                self.offset = self.source.len() - rest.len();
                return Ok(Some(url));
            }
            url.push(c);
        }
        self.has_endless_url = true;
        let error = ParseError::at(self.offset + 1, "Can't find end of a URL", "end it with `)`");
        if self.is_strict { Err(error) } else { Ok(None) }
    }

    /// Deals with what is still open within a quote that ends here, and tells the quote's kind. A
    /// `||` at its very end makes it expandable.
    fn close_within_quote(&mut self) -> Result<Kind, ParseError> {
        let between = |it: &OpenEntity<'_>| &self.source[it.offset..self.offset];
        let is_mark = |it: &OpenEntity<'_>| match between(it) {
            "||\r" => self.offset < self.source.len(),
            written => written == "||",
        };
        let is_expandable = self.open.last().is_some_and(is_mark) && self.open.pop().is_some();
        self.close_unfinished(|it| it != QUOTE)?;
        Ok(if is_expandable { Kind::ExpandableQuote } else { Kind::Quote })
    }

    fn close_quote(&mut self, kind: Kind) {
        self.is_in_quote = false;
        self.open
            .pop()
            .into_iter()
            .for_each(|it| self.out.format_from(it.text_start, kind.clone()));
    }

    /// Closes the innermost entities for as long as `is_due` says so, or fails at the first.
    fn close_unfinished(&mut self, is_due: impl Fn(Marker) -> bool) -> Result<(), ParseError> {
        while let Some(open) = self.open.pop_if(|it| is_due(it.marker)) {
            let Marker { opener, closer, name } = open.marker;
            if self.is_strict {
                let name = if open.language.is_empty() { name } else { "PreCode" };
                let fix = format!("close it with {closer}, or put a backslash before {opener}");
                return Err(ParseError::at(
                    open.offset,
                    &format!("Can't find end of {name} entity"),
                    fix,
                ));
            }
            open.kind().into_iter().for_each(|kind| self.out.format_from(open.text_start, kind));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<RichText, ParseError> {
        if self.is_in_quote {
            let kind = self.close_within_quote()?;
            self.close_quote(kind);
        }
        self.close_unfinished(|_| true)?;
        Ok(self.out)
    }

    fn push(&mut self, marker: Marker, language: &'s str) {
        self.open.push(OpenEntity {
            marker,
            language,
            offset: self.offset,
            text_start: self.out.text.len(),
        });
    }

    fn copy(&mut self, c: char) {
        self.out.text.push(c);
        self.offset += c.len_utf8();
        self.is_at_line_start = c == '\n' || c == '\r' && self.is_at_line_start;
    }

    fn ends_line(&self, offset: usize) -> bool {
        self.source[offset..].chars().next().is_none_or(|c| c == '\n' || c == '\r')
    }

    fn rest(&self) -> &'s str {
        &self.source[self.offset..]
    }
}

impl OpenEntity<'_> {
    /// `None` for the entities whose kind depends on what follows them.
    fn kind(&self) -> Option<Kind> {
        Some(match self.marker {
            PRE => Kind::Pre(self.language.to_owned()),
            CODE => Kind::Code,
            UNDERLINE => Kind::Underline,
            ITALIC => Kind::Italic,
            BOLD => Kind::Bold,
            STRIKETHROUGH => Kind::Strikethrough,
            SPOILER => Kind::Spoiler,
            _ => return None,
        })
    }
}
