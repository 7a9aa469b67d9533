//! Finds where a long text is best cut, whatever its markup.

use std::ops::Range;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

/// A paragraph or a line that ends within this share of a message is no better a place than a word.
/// Otherwise a title would go as a message of its own.
const TOO_EARLY: usize = 10;
/// These end a sentence or a clause in scripts that have no spaces.
const FULL_WIDTH_STOPS: [char; 5] = ['。', '！', '？', '，', '、'];

/// Cuts a text at a paragraph, else at a line, else at a word, and never inside a character as a
/// reader sees it.
#[derive(Debug)]
pub struct Cutter<'t> {
    text: &'t str,
    /// Sorted, and not overlapping.
    kept_whole: Vec<Range<usize>>,
}

/// Where one part ends and the next begins, in bytes. Only white space lies between the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cut {
    /// The end of the part.
    pub end: usize,
    /// The start of the next.
    pub next: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Boundary {
    Character,
    Word,
    Line,
    Paragraph,
}

impl<'t> Cutter<'t> {
    /// The stretches in `keep_whole`, such as links, are cut only if there is no other place.
    pub fn new(text: &'t str, keep_whole: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut kept_whole: Vec<_> = keep_whole.into_iter().collect();
        kept_whole.sort_unstable_by_key(|range| range.start);
        kept_whole.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        Self { text, kept_whole }
    }

    /// The best cut for a part that begins at `start` and may reach as far as `limit`. The part has
    /// at least one code point, however small the limit.
    pub fn cut(&self, start: usize, limit: usize) -> Cut {
        let limit = self.text.ceil_char_boundary(limit.max(start + 1));
        if limit == self.text.len() {
            return Cut { end: limit, next: limit };
        }
        // One more code point shows whether a character ends at the limit.
        let window = &self.text[start..self.text.ceil_char_boundary(limit + 1)];
        let (mut best, mut previous) = (None, "");
        for (offset, grapheme) in window.grapheme_indices(true) {
            let end = start + offset;
            let (boundary, next) = match std::mem::replace(&mut previous, grapheme) {
                "" => continue,
                before if is_gap(before) => continue,
                _ if is_gap(grapheme) => self.gap_at(end),
                before if before.ends_with(FULL_WIDTH_STOPS) => (Boundary::Word, end),
                _ => (Boundary::Character, end),
            };
            let is_early = offset < (limit - start) / TOO_EARLY;
            let boundary = if is_early { boundary.min(Boundary::Word) } else { boundary };
            let rank = (!self.is_kept_whole(end), boundary);
            if best.is_none_or(|(best, _)| rank >= best) {
                best = Some((rank, Cut { end, next }));
            }
        }
        // With no candidate, the window is white space and then at most one oversized character.
        let last_start = window.grapheme_indices(true).next_back().map_or(0, |(offset, _)| offset);
        let end = if last_start > 0 { start + last_start } else { limit };
        best.map_or(Cut { end, next: end }, |(_, cut)| cut)
    }

    /// What the white space that begins at `start` separates, and where the text goes on after it.
    /// A line keeps its indent.
    fn gap_at(&self, start: usize) -> (Boundary, usize) {
        let rest = &self.text[start..];
        let gap = &rest[..rest.len() - rest.trim_start_matches(is_space).len()];
        match (gap.find('\n'), gap.rfind('\n')) {
            (Some(first), Some(last)) if first < last => (Boundary::Paragraph, start + last + 1),
            (_, Some(last)) => (Boundary::Line, start + last + 1),
            _ => {
                // The last space may carry a combining mark.
                let end = start + gap.len();
                let mut cursor = GraphemeCursor::new(end, self.text.len(), true);
                let is_whole = cursor.is_boundary(self.text, 0) != Ok(false);
                (
                    Boundary::Word,
                    if is_whole { end } else { self.text.floor_char_boundary(end - 1) },
                )
            }
        }
    }

    fn is_kept_whole(&self, offset: usize) -> bool {
        let around = self.kept_whole.get(self.kept_whole.partition_point(|it| it.end <= offset));
        around.is_some_and(|range| range.start < offset)
    }
}

fn is_gap(grapheme: &str) -> bool {
    grapheme.chars().all(is_space)
}

/// A no-break space is left out, as its name asks.
fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n' | '\u{3000}')
}
