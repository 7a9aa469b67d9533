//! A row of a table, before it is known to be a title, a header or a recipient.

use super::error::Flaw;

#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) number: u64,
    /// Trimmed.
    pub(super) cells: Vec<String>,
    /// The cells whose type, which their text does not show, makes them unfit for an id.
    pub(super) flaws: Vec<(usize, Flaw)>,
    /// What a sheet shows in place of a cell's plain text, in order. The header and the ids are
    /// judged without it.
    pub(super) shown: Vec<(usize, String)>,
}

impl Record {
    pub(super) fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|it| !it.is_empty())
    }

    /// The number of cells, without the empty ones at the end.
    pub(super) fn width(&self) -> usize {
        self.cells.iter().rposition(|it| !it.is_empty()).map_or(0, |last| last + 1)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.width() == 0 && self.flaws.is_empty()
    }

    pub(super) fn joined(&self, separator: &str) -> String {
        self.filled().collect::<Vec<_>>().join(separator)
    }
}

/// Spaces, and the invisible marks that come along when text is copied from a page or a chat.
pub(super) fn is_blank(char: char) -> bool {
    char.is_whitespace()
        || matches!(char, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(char, '\u{2060}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(is_blank)
}
