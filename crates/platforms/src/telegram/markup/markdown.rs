//! What Telegram's two kinds of Markdown share.

use super::error::is_space;

pub(super) const FENCE: &str = "```";

/// Reads what follows an opening fence. Returns the block's language, which may be empty, and the
/// number of bytes before its first line.
pub(super) fn fence_header(after_fence: &str) -> (&str, usize) {
    let end = after_fence.find(|c| is_space(c) || c == '`');
    let end = end.filter(|end| !after_fence[*end..].starts_with('`')).unwrap_or(0);
    let (language, rest) = after_fence.split_at(end);
    let line_break = ["\r\n", "\n\r", "\n", "\r"].into_iter().find(|it| rest.starts_with(it));
    (language, end + line_break.map_or(0, str::len))
}

/// Whether the `marker` at `offset` looks like the start of formatting. That in `file_name`,
/// `2 * 3`, `*.log` or `~/tmp` does not, and closing it would cost the text a character.
pub(super) fn looks_like_opening(source: &str, offset: usize, marker: &str) -> bool {
    let (before, after) = (&source[..offset], &source[offset + marker.len()..]);
    let is_in_word = |c: char| c.is_ascii_alphanumeric();
    match after.strip_prefix(marker) {
        // Telegram reads `**` as an empty pair. The two in `2**3` are none.
        Some(after) => !(before.ends_with(is_in_word) && after.starts_with(is_in_word)),
        None => {
            let follows_word = before.strip_suffix(marker).unwrap_or(before).ends_with(is_in_word);
            !follows_word
                && after.starts_with(|c: char| !c.is_whitespace() && !"./,;:)".contains(c))
        }
    }
}

/// Tells the `[` of a link from that of `list[0]`. It looks at each stretch of a source only once.
#[derive(Default)]
pub(super) struct Brackets {
    next_closing: usize,
}

impl Brackets {
    /// Whether a URL follows the `]` that comes next after `offset`. Offsets must not go back.
    pub(super) fn has_url_after(&mut self, source: &str, offset: usize) -> bool {
        if self.next_closing <= offset {
            let mut closings = source[offset..].match_indices(']').map(|(at, _)| offset + at);
            self.next_closing =
                closings.find(|at| !source[..*at].ends_with('\\')).unwrap_or(source.len());
        }
        source[self.next_closing..].starts_with("](")
    }
}

/// The content of a block whose closing fence is missing or half written.
pub(super) fn without_unfinished_fence(content: &str) -> &str {
    content.trim_end_matches('`')
}
