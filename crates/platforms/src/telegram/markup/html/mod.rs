//! The `HTML` parse mode.

mod tag;

use std::ops::Range;

use self::tag::{ESCAPE_IT, NAMES, StartTag, TagReader, reference};
use super::entity::{Kind, RichText};
use super::error::{ParseError, Strictness};
use super::links;

/// How far down the open tags a lenient parser looks for the one that an end tag closes.
const DEEPEST_MISMATCH: usize = 16;

struct Parser<'s> {
    source: &'s str,
    strictness: Strictness,
    out: RichText,
    open: Vec<OpenTag>,
    /// The start tags that had no end tag: where each was in the text, and how it was written.
    unclosed: Vec<(usize, String)>,
    /// The language of the `<code>` that made the last entity, which a `<pre>` around it takes.
    last_language: String,
    /// Where the last end tag of each name is. A strict parser does not look.
    last_end_tags: Vec<(&'static str, Option<usize>)>,
}

struct OpenTag {
    tag: StartTag,
    in_source: Range<usize>,
    text_start: usize,
}

pub(super) fn parse(source: &str, strictness: Strictness) -> Result<RichText, ParseError> {
    let source = match strictness {
        Strictness::Strict => source,
        Strictness::Lenient => without_unfinished_tag(source),
    };
    Ok(Parser::run(source, strictness)?.out)
}

/// The source less its pairs of tags. A tag with no partner stays, since it may be one of the words.
pub(super) fn to_plain(source: &str) -> String {
    match Parser::run(source, Strictness::Lenient) {
        Ok(mut parser) => {
            // The tags were closed from the innermost, and go back in from the outermost.
            parser.unclosed.reverse();
            parser.out.to_plain_with(parser.unclosed)
        }
        Err(_) => source.to_owned(),
    }
}

/// Removes the half of a tag with which a streamed text may end, such as `</b` or `<a href="ht`.
fn without_unfinished_tag(source: &str) -> &str {
    let Some((before, tag)) = source.rsplit_once('<') else { return source };
    let is_unfinished = match tag.split_once(' ') {
        _ if tag.is_empty() || tag.contains(['>', '\n']) => false,
        // A comparison, such as `a<s`.
        None if !tag.starts_with('/') && before.ends_with(char::is_alphanumeric) => false,
        Some((name, attribute)) => {
            NAMES.contains(&name) && attribute.contains('=') && !attribute.contains(' ')
        }
        None => NAMES.iter().any(|name| name.starts_with(tag.strip_prefix('/').unwrap_or(tag))),
    };
    if is_unfinished { before } else { source }
}

fn last_end_tags(source: &str) -> Vec<(&'static str, Option<usize>)> {
    let source = source.to_ascii_lowercase();
    let nameless = source.rfind("</>");
    NAMES.map(|name| (name, source.rfind(&format!("</{name}>")).max(nameless))).into()
}

impl<'s> Parser<'s> {
    fn run(source: &'s str, strictness: Strictness) -> Result<Self, ParseError> {
        let (out, open, unclosed, last_language) = Default::default();
        let last_end_tags =
            if strictness == Strictness::Lenient { last_end_tags(source) } else { Vec::new() };
        let mut parser =
            Self { source, strictness, out, open, unclosed, last_language, last_end_tags };
        let (mut offset, mut surrogate) = (0, None);
        while let Some(plain) = source[offset..].find(['<', '&']) {
            parser.out.text += &source[offset..offset + plain];
            offset += plain;
            let end = match reference(&source[offset..]) {
                Some((code, len)) => {
                    let c = char::from_u32(code);
                    surrogate = surrogate.or(c.is_none().then_some(offset));
                    parser.out.text.push(c.unwrap_or(char::REPLACEMENT_CHARACTER));
                    Some(offset + len)
                }
                None if source[offset..].starts_with('&') => None,
                None if strictness == Strictness::Strict => Some(parser.tag(offset)?),
                None => parser.tag(offset).ok(),
            };
            parser.out.text += if end.is_none() { &source[offset..=offset] } else { "" };
            offset = end.unwrap_or(offset + 1);
        }
        parser.out.text += &source[offset..];
        if strictness == Strictness::Strict {
            parser.check_end(surrogate)?;
        }
        parser.close_unfinished(0);
        Ok(parser)
    }

    fn check_end(&self, surrogate: Option<usize>) -> Result<(), ParseError> {
        if let Some(OpenTag { tag: StartTag { name, .. }, in_source, .. }) = self.open.last() {
            let message = format!("Can't find end tag corresponding to start tag \"{name}\"");
            return Err(ParseError::new(in_source.start, message, format!("add `</{name}>`")));
        }
        let message = "Text contains invalid Unicode characters after decoding HTML entities, \
                       check for unmatched surrogate code units";
        surrogate
            .map_or(Ok(()), |at| Err(ParseError::new(at, message, "write the character itself")))
    }

    /// Reads the tag at `start`, and tells where it ends.
    fn tag(&mut self, start: usize) -> Result<usize, ParseError> {
        // A lenient parser goes on after a bad tag, so it must not read far in vain for each.
        let next_tag = || self.source[start + 1..].find('<').map(|at| start + 1 + at);
        let end = (self.strictness == Strictness::Lenient).then(next_tag).flatten();
        let mut reader = TagReader::new(&self.source[..end.unwrap_or(self.source.len())], start);
        if !self.source[start..].starts_with("</") {
            let (tag, text_start) = (reader.start_tag()?, self.out.text.len());
            let in_source = start..reader.offset;
            if self.is_mentioned(&tag, &in_source) {
                self.out.text += &self.source[in_source];
            } else {
                self.open.push(OpenTag { tag, in_source, text_start });
            }
            return Ok(reader.offset);
        }
        let Some(expected) = self.open.last().map(|it| it.tag.name) else {
            return Err(ParseError::at(
                start,
                "Unexpected end tag",
                format!("remove it, or {ESCAPE_IT}"),
            ));
        };
        let name = reader.end_tag()?;
        let reach = if self.strictness == Strictness::Strict { 1 } else { DEEPEST_MISMATCH };
        let mut candidates = self.open.iter().enumerate().rev().take(reach);
        let Some((index, _)) = candidates.find(|(_, it)| name.is_empty() || it.tag.name == name)
        else {
            let message = format!(
                "Unmatched end tag at byte offset {start}, expected \"</{expected}>\", found \"</{name}>\""
            );
            return Err(ParseError::new(start, message, format!("put `</{expected}>` before it")));
        };
        self.close_unfinished(index + 1);
        let closed = self.open.pop().map_or(Ok(()), |open| self.format(&open));
        closed.or_else(
            |error| if self.strictness == Strictness::Strict { Err(error) } else { Ok(()) },
        )?;
        Ok(reader.offset)
    }

    /// Whether the text only speaks of a tag, as in `the <b> tag` or `List<u>`. Such a tag is never
    /// closed, and does not stand just before a word.
    fn is_mentioned(&self, tag: &StartTag, in_source: &Range<usize>) -> bool {
        let (before, after) = (&self.source[..in_source.start], &self.source[in_source.end..]);
        self.last_end_tags
            .iter()
            .any(|(name, last)| *name == tag.name && *last < Some(in_source.end))
            && (after.starts_with([' ', ',', '.', ';', ')'])
                || before.ends_with(|c: char| c.is_ascii_alphanumeric())
                    && !after.starts_with(char::is_alphanumeric))
    }

    /// Closes open tags until only `depth` are left.
    fn close_unfinished(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some(open) = self.open.pop()
        {
            // A tag with a bad attribute formats nothing, and its words stay.
            _ = self.format(&open);
            self.unclosed.push((open.text_start, self.source[open.in_source].to_owned()));
        }
    }

    /// Adds the entity of a tag that has just been closed.
    fn format(
        &mut self,
        OpenTag { tag, in_source, text_start }: &OpenTag,
    ) -> Result<(), ParseError> {
        let words = &self.out.text[*text_start..];
        let invalid = |message, fix| ParseError::new(in_source.start, message, fix);
        let kind = match tag.name {
            _ if words.is_empty() => None,
            "b" | "strong" => Some(Kind::Bold),
            "i" | "em" => Some(Kind::Italic),
            "u" | "ins" => Some(Kind::Underline),
            "s" | "strike" | "del" => Some(Kind::Strikethrough),
            "span" | "tg-spoiler" => Some(Kind::Spoiler),
            "blockquote" if tag.attribute("expandable").is_some() => Some(Kind::ExpandableQuote),
            "blockquote" => Some(Kind::Quote),
            "a" => match tag.attribute("href").filter(|url| !url.is_empty()) {
                Some(url) => links::written_link(url),
                None => links::bare_link(words, self.open.len()),
            },
            "tg-emoji" => {
                Some(tag.attribute("emoji-id").and_then(links::custom_emoji).ok_or_else(|| {
                    invalid(
                        "Invalid custom emoji identifier specified",
                        "give it a number as `emoji-id`",
                    )
                })?)
            }
            "tg-time" => {
                let format = tag.attribute("format").unwrap_or_default();
                if !links::is_time_format(format) {
                    return Err(invalid(
                        "Invalid date format used",
                        "use `r`, or letters of `wdDtT`",
                    ));
                }
                let time = tag.attribute("unix").and_then(|time| time.parse().ok());
                time.filter(|time| *time > 0).map(|time| Kind::DateTime(time, format.to_owned()))
            }
            _ => self.code(tag, *text_start),
        };
        kind.into_iter().for_each(|kind| self.out.format_from(*text_start, kind));
        Ok(())
    }

    /// The entity of a `<pre>` or a `<code>`. Where the two cover the same words and the `<code>`
    /// names a language, they are one block in that language.
    fn code(&mut self, tag: &StartTag, text_start: usize) -> Option<Kind> {
        let (range, is_pre) = (text_start..self.out.text.len(), tag.name == "pre");
        if !is_pre {
            tag.class_after("language-").clone_into(&mut self.last_language);
        }
        let (own, partner) = match (Kind::Pre(String::new()), Kind::Code) {
            (pre, code) if is_pre => (pre, code),
            (pre, code) => (code, pre),
        };
        match self.out.entities.last_mut() {
            Some(last)
                if last.range == range
                    && last.kind == partner
                    && !self.last_language.is_empty() =>
            {
                last.kind = Kind::Pre(std::mem::take(&mut self.last_language));
                None
            }
            _ => Some(own),
        }
    }
}
