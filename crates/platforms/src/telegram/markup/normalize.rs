//! What Telegram does to a text and its entities before it measures and stores them.

use std::ops::Range;

use super::entity::{Entity, Kind, RichText, sort};

impl RichText {
    /// The text as Telegram stores it: cleaned, trimmed, and with entities that nest properly.
    pub(super) fn normalized(mut self) -> Self {
        self.entities.retain(|it| !matches!(it.kind, Kind::UnusableLink(_)));
        self.clean();
        self.entities = nested(self.entities);
        let end = self.text.trim_end_matches([' ', '\n']).len();
        // White space at the start stays if it is formatted, as the indent of a block of code is.
        let first_entity = self.entities.first().map_or(end, |it| it.range.start.min(end));
        let start = first_entity - self.text[..first_entity].trim_start_matches([' ', '\n']).len();
        self.slice(start..end, &self.entities)
    }

    /// A stretch of the text, with as much of each of these entities as lies within it.
    pub(super) fn slice<'e>(
        &self,
        part: Range<usize>,
        entities: impl IntoIterator<Item = &'e Entity>,
    ) -> Self {
        let clip = |offset: usize| offset.clamp(part.start, part.end) - part.start;
        let clipped = entities.into_iter().filter_map(|Entity { range, kind }| {
            let range = clip(range.start)..clip(range.end);
            (!range.is_empty()).then(|| Entity { range, kind: kind.clone() })
        });
        let mut entities: Vec<_> = clipped.collect();
        sort(&mut entities);
        Self { text: self.text[part].to_owned(), entities }
    }

    /// Whether it has nothing that Telegram counts as visible.
    pub(in crate::telegram) fn is_blank(&self) -> bool {
        self.text.chars().all(|c| {
            c.is_whitespace()
                || matches!(
                    c,
                    '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2800}' | '\u{feff}' | '\u{fffc}'
                )
                || ('\u{e0000}'..='\u{e007f}').contains(&c)
        })
    }

    /// Turns control characters into spaces, and removes the characters that Telegram does.
    fn clean(&mut self) {
        let mut text = String::with_capacity(self.text.len());
        // The offset of each removed character, and how many bytes have been removed up to there.
        let mut removals = Vec::new();
        for (offset, c) in self.text.char_indices() {
            match c {
                '\r' | '\u{2028}'..='\u{202e}' | '\u{30a}' | '\u{333}' | '\u{33f}' => {
                    removals.push((offset, offset + c.len_utf8() - text.len()));
                }
                '\0'..' ' if c != '\n' => text.push(' '),
                _ => text.push(c),
            }
        }
        let moved = |offset| match removals.partition_point(|(at, _)| *at < offset) {
            0 => offset,
            count => offset - removals[count - 1].1,
        };
        self.entities.retain_mut(|Entity { range, .. }| {
            *range = moved(range.start)..moved(range.end);
            range.start < range.end
        });
        self.text = text;
    }
}

/// Quotes do not nest, and neither do links, code and their like: of two that overlap, the first
/// stays. One of the latter that crosses a quote's edge is dropped. Styles are cut up to fit.
fn nested(mut entities: Vec<Entity>) -> Vec<Entity> {
    sort(&mut entities);
    let (styles, others): (Vec<_>, Vec<_>) =
        entities.into_iter().partition(|it| it.kind.is_style());
    let (mut quotes, mut inline): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|it| it.kind.is_quote());
    for group in [&mut quotes, &mut inline] {
        group.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    }
    let quote_edges: Vec<_> = edges(&quotes).collect();
    inline.retain(|it| within(&quote_edges, &it.range).is_empty());

    let styles = merged(styles);
    let style_starts = styles.iter().map(|it| it.range.start);
    let mut cuts: Vec<_> = style_starts.chain(quote_edges).chain(edges(&inline)).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let is_unstyled = |offset| {
        let around = inline.get(inline.partition_point(|it| it.range.end <= offset));
        around.is_some_and(|it| it.range.start <= offset && it.kind.excludes_styles())
    };
    let mut pieces = Vec::new();
    for Entity { range, kind } in styles {
        let mut start = range.start;
        for &end in within(&cuts, &range).iter().chain([&range.end]) {
            pieces.extend(
                (!is_unstyled(start)).then(|| Entity { range: start..end, kind: kind.clone() }),
            );
            start = end;
        }
    }
    let mut all = [quotes, inline, pieces].concat();
    sort(&mut all);
    all
}

/// Joins the styles of one kind that touch or overlap.
fn merged(mut styles: Vec<Entity>) -> Vec<Entity> {
    styles.sort_by_key(|it| -> (Kind, usize) { (it.kind.clone(), it.range.start) });
    styles.dedup_by(|later, earlier| {
        let touches = later.kind == earlier.kind && later.range.start <= earlier.range.end;
        if touches {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        touches
    });
    styles
}

fn edges(entities: &[Entity]) -> impl Iterator<Item = usize> {
    entities.iter().flat_map(|it| [it.range.start, it.range.end])
}

/// Those of some sorted offsets that lie strictly inside a range.
fn within<'o>(offsets: &'o [usize], range: &Range<usize>) -> &'o [usize] {
    let later = &offsets[offsets.partition_point(|it| *it <= range.start)..];
    &later[..later.partition_point(|it| *it < range.end)]
}
