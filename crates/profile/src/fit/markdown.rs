//! Splits Markdown that the platform reads as it is. Its markers count towards the length.

use super::cutter::Cutter;
use super::spans::{Span, spans};
use crate::Length;

/// Room for the markers that close a part: a fence, or one of each kind of emphasis.
const ROOM_FOR_CLOSERS: usize = 20;

/// The parts of a source. Code, links and emphasis stay whole if they fit a message. Otherwise each
/// part closes them, and the next opens them again.
pub(super) fn parts(source: &str, limit: Length) -> impl Iterator<Item = String> {
    let spans = spans(source);
    let kept_whole = spans.iter().flat_map(|Span { whole, inner }| {
        // A long span is cut within, but never so that a part has its marker and nothing else.
        if limit.holds(&source[whole.clone()]) {
            [whole.clone(), 0..0]
        } else {
            [whole.start..inner.start + 1, inner.end.saturating_sub(1)..whole.end]
        }
    });
    let cutter = Cutter::new(source, kept_whole);
    let mut upcoming = spans.into_iter().filter(|span| !span.inner.is_empty()).peekable();
    let (mut start, mut open, mut openers) = (0, Vec::<Span>::new(), String::new());
    let parts = std::iter::from_fn(move || {
        (start < source.len()).then_some(())?;
        let reach =
            |reserved| start + limit.less(openers.len() + reserved).prefix_of(&source[start..]);
        let mut cut = cutter.cut(start, reach(0));
        open.extend(std::iter::from_fn(|| upcoming.next_if(|span| span.whole.start < cut.end)));
        let is_cut_at = |span: &&Span, end| span.inner.start < end && end < span.inner.end;
        if open.iter().any(|span| is_cut_at(&span, cut.end)) {
            cut = cutter.cut(start, reach(ROOM_FOR_CLOSERS).min(cut.end));
        }
        let cut_spans: Vec<_> = open.iter().filter(|span| is_cut_at(span, cut.end)).collect();
        let closers: String = cut_spans.iter().rev().map(|span| span.closer(source)).collect();
        let words = &source[start..cut.end];
        let part = (!words.trim().is_empty()).then(|| format!("{openers}{words}{closers}"));
        openers = cut_spans.iter().map(|span| span.opener(source)).collect();
        open.retain(|span| span.inner.end > cut.next);
        start = cut.next;
        Some(part)
    });
    parts.flatten()
}

/// The source with its last block of code closed, if that has no closing fence yet.
pub(super) fn closed(source: &str) -> Option<String> {
    let unclosed = spans(source).into_iter().find(Span::is_unclosed)?;
    // The text may end with half of the fence.
    let end = source.trim_end_matches('`').len().max(unclosed.inner.start);
    Some(source[..end].trim_end().to_owned() + &unclosed.closer(source))
}
