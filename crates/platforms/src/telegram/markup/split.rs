//! Cuts a formatted text into messages. Each part gets its share of every entity.

use botpace_profile::{Cutter, Length};

use super::entity::{Entity, Kind, RichText};

/// Telegram shows no formatting past this many entities.
pub(in crate::telegram) const MOST_ENTITIES: usize = 100;
/// Telegram refuses a message whose entities take more than about 9,500 bytes.
const MOST_URL_BYTES: usize = 8_000;

impl RichText {
    /// Whether it needs no cut to keep within `limit`, and within the room for URLs.
    pub(in crate::telegram) fn fits(&self, limit: Length) -> bool {
        limit.holds(&self.text) && self.url_bytes() <= MOST_URL_BYTES
    }

    pub(in crate::telegram) fn url_bytes(&self) -> usize {
        self.entities.iter().map(url_bytes).sum()
    }

    /// The parts of a normalized text, with up to `most_entities` each. The first keeps within
    /// `first`, which may be a caption's limit, and the others within `later`.
    pub(in crate::telegram) fn parts(
        &self,
        first: Length,
        later: Length,
        most_entities: usize,
    ) -> impl Iterator<Item = Self> {
        let inline = self.entities.iter().filter(|it| !it.kind.is_style() && !it.kind.is_quote());
        let short =
            inline.map(|it| it.range.clone()).filter(|it| later.holds(&self.text[it.clone()]));
        let cutter = Cutter::new(&self.text, short);
        let (mut start, mut upcoming, mut open) = (0, &self.entities[..], Vec::<&Entity>::new());
        let parts = std::iter::from_fn(move || {
            (start < self.text.len()).then_some(())?;
            let limit = if start == 0 { first } else { later };
            let by_length = start + limit.prefix_of(&self.text[start..]);
            let candidates = open.iter().copied().chain(upcoming);
            let by_entities = first_excess(
                candidates.take_while(|it| it.range.start < by_length),
                start,
                most_entities,
            );
            let cut = cutter.cut(start, by_entities.unwrap_or(by_length));

            let begun;
            (begun, upcoming) =
                upcoming.split_at(upcoming.partition_point(|it| it.range.start < cut.next));
            open.extend(begun);
            let part = self.slice(start..cut.end, open.iter().copied());
            open.retain(|it| it.range.end > cut.next);
            start = cut.next;
            Some(part)
        });
        parts.filter(|part| !part.is_blank())
    }
}

/// Where the first entity begins for which a part that begins at `start` has no room.
fn first_excess<'e>(
    entities: impl Iterator<Item = &'e Entity>,
    start: usize,
    most: usize,
) -> Option<usize> {
    let mut bytes = 0;
    entities.enumerate().find_map(|(index, entity)| {
        bytes += url_bytes(entity);
        let is_excess = index >= most || bytes > MOST_URL_BYTES;
        (is_excess && entity.range.start > start).then_some(entity.range.start)
    })
}

fn url_bytes(entity: &Entity) -> usize {
    if let Kind::Link(url) = &entity.kind { url.len() } else { 0 }
}
