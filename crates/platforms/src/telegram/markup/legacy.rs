//! The `Markdown` parse mode, in which nothing nests and nothing is escaped within an entity.

use super::entity::{Kind, RichText};
use super::error::{ParseError, Strictness};
use super::links;
use super::markdown::{
    Brackets, FENCE, fence_header, looks_like_opening, without_unfinished_fence,
};

pub(super) const MARKERS: [char; 4] = ['_', '*', '`', '['];

pub(super) fn parse(source: &str, strictness: Strictness) -> Result<RichText, ParseError> {
    let (mut out, mut offset, mut brackets) = (RichText::default(), 0, Brackets::default());
    while let Some(c) = source[offset..].chars().next() {
        let opens = match (strictness, c) {
            (Strictness::Lenient, '_' | '*') => {
                looks_like_opening(source, offset, &source[offset..=offset])
            }
            (Strictness::Lenient, '[') => brackets.has_url_after(source, offset),
            _ => MARKERS.contains(&c),
        };
        if opens {
            offset = entity(source, offset, strictness, &mut out)?;
            continue;
        }
        offset += usize::from(c == '\\' && source[offset + 1..].starts_with(MARKERS));
        let end = source.ceil_char_boundary(offset + 1);
        out.text += &source[offset..end];
        offset = end;
    }
    Ok(out)
}

/// Reads the entity whose marker is at `start`, and tells where it ends.
fn entity(
    source: &str,
    start: usize,
    strictness: Strictness,
    out: &mut RichText,
) -> Result<usize, ParseError> {
    let marker = &source[start..=start];
    let (opening, closer, kind) = match marker {
        "_" => (1, "_", Some(Kind::Italic)),
        "*" => (1, "*", Some(Kind::Bold)),
        "[" => (1, "]", None),
        _ => match source[start..].strip_prefix(FENCE).map(fence_header) {
            Some((language, header)) => {
                (FENCE.len() + header, FENCE, Some(Kind::Pre(language.to_owned())))
            }
            None => (1, "`", Some(Kind::Code)),
        },
    };
    let content = &source[start + opening..];
    let (words, mut rest) = match content.split_once(closer) {
        Some(parts) => parts,
        None if strictness == Strictness::Lenient => (without_unfinished_fence(content), ""),
        None => {
            let fix =
                format!("close it with {closer}, or write \\{marker} for the character itself");
            return Err(ParseError::at(start, "Can't find end of the entity starting", fix));
        }
    };
    let kind = match (kind, rest.strip_prefix('(')) {
        (None, Some(target)) if !words.is_empty() => {
            let url;
            (url, rest) = target.split_once(')').unwrap_or((target, ""));
            links::written_link(url)
        }
        (kind, _) => kind.or_else(|| links::link(words)),
    };
    let text_start = out.text.len();
    out.text += words;
    kind.into_iter().for_each(|kind| out.format_from(text_start, kind));
    Ok(source.len() - rest.len())
}
