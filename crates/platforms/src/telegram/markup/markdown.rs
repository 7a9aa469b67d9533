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

/// Whether the `marker` at `offset` looks like the start of formatting. That in `file_name` or
/// `2 * 3` does not, and closing it would cost the text a character.
pub(super) fn looks_like_opening(source: &str, offset: usize, marker: &str) -> bool {
    let (before, after) = (&source[..offset], &source[offset + marker.len()..]);
    // Telegram reads `**` as an empty pair, wherever it stands.
    after.starts_with(marker)
        || !before.ends_with(|c: char| c.is_ascii_alphanumeric())
            && after.starts_with(|c: char| !c.is_whitespace())
}

/// The content of a block whose closing fence is missing or half written.
pub(super) fn without_unfinished_fence(content: &str) -> &str {
    content.trim_end_matches('`')
}
