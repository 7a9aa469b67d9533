//! Finds the code, links and emphasis in the Markdown that chat platforms use.
//!
//! Each platform has its own variant, and none publishes a grammar. So this finds only what they
//! share, and only to choose where to cut.

use std::ops::Range;

pub(super) const FENCE: &str = "```";
/// A longer marker comes before one with which it begins.
const EMPHASIS: [&str; 7] = ["**", "__", "~~", "||", "*", "_", "~"];
const LONGEST_LANGUAGE: usize = 20;
/// That of `&amp;`, which some platforms use as an escape.
const LONGEST_REFERENCE: usize = 5;

/// A stretch of the source that should stay in one message.
#[derive(Debug)]
pub(super) struct Span {
    pub(super) whole: Range<usize>,
    /// What lies between its markers. It is empty for what cannot be closed and reopened, as a link.
    pub(super) inner: Range<usize>,
}

impl Span {
    fn atom(whole: Range<usize>) -> Self {
        Self { inner: whole.start..whole.start, whole }
    }

    fn between(start: usize, marker: usize, end: usize) -> Self {
        Self { whole: start..end, inner: start + marker..end - marker }
    }

    /// What opens it again in a later part.
    pub(super) fn opener(&self, source: &str) -> String {
        let opener = &source[self.whole.start..self.inner.start];
        if opener.starts_with(FENCE) {
            format!("{}\n", opener.trim_end())
        } else {
            opener.to_owned()
        }
    }

    /// What closes it in an earlier part. Some platforms need a fence on a line of its own.
    pub(super) fn closer(&self, source: &str) -> String {
        let opener = &source[self.whole.start..self.inner.start];
        let fence = &opener[..backticks(opener)];
        if opener.starts_with(FENCE) { format!("\n{fence}") } else { opener.to_owned() }
    }

    /// Whether it is a block of code that runs to the end of the source, with no closing fence.
    pub(super) fn is_unclosed(&self) -> bool {
        self.inner.end == self.whole.end
    }
}

/// The spans of a source, sorted by their start.
pub(super) fn spans(source: &str) -> Vec<Span> {
    let (mut spans, mut offset) = (Vec::new(), 0);
    // Where the markers are that wait for a partner.
    let (mut emphasis, mut bracket, mut angle) = ([None; EMPHASIS.len()], None, None);
    while let Some(c) = source[offset..].chars().next() {
        let (rest, mut end) = (&source[offset..], offset + c.len_utf8());
        let span = match c {
            '`' if rest.starts_with(FENCE) => Some(block(source, offset)),
            '`' => {
                let marker = &rest[..backticks(rest)];
                end = offset + marker.len();
                let content = source[end..].find(['`', '\n']).map(|length| end + length);
                let close = content.filter(|at| backticks(&source[*at..]) == marker.len());
                close.map(|at| Span::between(offset, marker.len(), at + marker.len()))
            }
            '\\' => Some(Span::atom(offset..source.ceil_char_boundary(end + 1))),
            '&' => {
                let semicolon = rest.bytes().take(LONGEST_REFERENCE).position(|byte| byte == b';');
                spans.extend(semicolon.map(|at| Span::atom(offset..offset + at + 1)));
                None
            }
            '[' | '<' => {
                *if c == '[' { &mut bracket } else { &mut angle } = Some(offset);
                None
            }
            '>' => angle.take().map(|start| Span::atom(start..end)),
            ']' => bracket
                .take()
                .zip(link_target(&source[end..]))
                .map(|(start, target)| Span::atom(start..end + target)),
            '\n' => {
                angle = None;
                if rest.starts_with("\n\n") {
                    // Only the doubled markers reach across paragraphs.
                    let singles = emphasis.iter_mut().zip(EMPHASIS).filter(|(_, it)| it.len() == 1);
                    singles.for_each(|(open, _)| *open = None);
                    bracket = None;
                }
                None
            }
            '*' | '_' | '~' | '|' => {
                EMPHASIS.iter().position(|it| rest.starts_with(it)).and_then(|index| {
                    end = offset + EMPHASIS[index].len();
                    pair(source, offset..end, &mut emphasis[index])
                })
            }
            _ => None,
        };
        offset = span.as_ref().map_or(end, |span| span.whole.end);
        spans.extend(span);
    }
    spans.sort_by_key(|span| span.whole.start);
    spans
}

/// Closes the emphasis that is `open` with this marker, or else opens one. A marker opens before a
/// word and closes after one, so that `snake_case` and `2 * 3` are left alone.
fn pair(source: &str, marker: Range<usize>, open: &mut Option<usize>) -> Option<Span> {
    let (before, after) = (&source[..marker.start], &source[marker.end..]);
    let is_visible = |c: char| !c.is_whitespace();
    let is_in_word =
        before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
    if is_in_word && marker.len() == 1 {
        return None;
    }
    let start = open.take_if(|_| before.ends_with(is_visible));
    if start.is_none() && after.starts_with(is_visible) {
        *open = Some(marker.start);
    }
    start.map(|start| Span::between(start, marker.len(), marker.end))
}

/// The block of code whose fence is at `start`.
fn block(source: &str, start: usize) -> Span {
    // A wider fence than this is a rule drawn with backticks, and would not fit around a part.
    const WIDEST_FENCE: usize = 6;
    let width = backticks(&source[start..source.floor_char_boundary(start + WIDEST_FENCE)]);
    let (fence, rest) = source[start..].split_at(width);
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "+#.-_".contains(c);
    let language = rest.chars().take(LONGEST_LANGUAGE).take_while(|c| is_in_name(*c)).count();
    let line_break = ["\n", "\r\n"].into_iter().find(|it| rest[language..].starts_with(it));
    let first = start + width + line_break.map_or(0, |it| language + it.len());
    match source[first..].split_once(fence) {
        Some((code, _)) => Span {
            whole: start..first + code.len() + width,
            inner: first..first + code.trim_end().len(),
        },
        None => Span { whole: start..source.len(), inner: first..source.len() },
    }
}

/// The length of the `(https://…)` with which `text` begins.
fn link_target(text: &str) -> Option<usize> {
    let url = text.strip_prefix('(')?;
    let end = url.find(|c: char| c.is_whitespace() || ")[".contains(c))?;
    url[end..].starts_with(')').then_some(end + "()".len())
}

fn backticks(text: &str) -> usize {
    text.len() - text.trim_start_matches('`').len()
}
