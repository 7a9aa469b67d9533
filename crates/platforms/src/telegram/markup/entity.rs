use std::cmp::Reverse;
use std::ops::Range;

/// A text as a reader sees it, and its formatting.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::telegram) struct RichText {
    pub(in crate::telegram) text: String,
    pub(in crate::telegram) entities: Vec<Entity>,
}

/// A formatted stretch of a text. Its range is in bytes, while the Bot API counts in UTF-16.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::telegram) struct Entity {
    pub(super) range: Range<usize>,
    pub(super) kind: Kind,
}

/// The kinds are in the order in which Telegram lists entities that cover the same stretch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Quote,
    ExpandableQuote,
    /// A block of code, with its language or an empty string.
    Pre(String),
    Code,
    /// A Unix time and its format.
    DateTime(i32, String),
    Link(String),
    /// A link whose URL Telegram does not take, such as one to `http://grafana:3000`.
    UnusableLink(String),
    Mention(i64),
    Bold,
    Italic,
    Underline,
    Strikethrough,
    Spoiler,
    CustomEmoji(i64),
}

impl Kind {
    /// A style may overlap other entities, and two that touch are one.
    pub(super) fn is_style(&self) -> bool {
        (Self::Bold..=Self::Spoiler).contains(self)
    }

    pub(super) fn is_quote(&self) -> bool {
        matches!(self, Self::Quote | Self::ExpandableQuote)
    }

    /// Whether Telegram removes the styles within it.
    pub(super) fn excludes_styles(&self) -> bool {
        matches!(self, Self::Pre(_) | Self::Code | Self::DateTime(..))
    }
}

impl RichText {
    pub(in crate::telegram) fn unformatted(text: String) -> Self {
        Self { text, entities: Vec::new() }
    }

    /// Formats the text from `start` to its present end, unless that is empty.
    pub(super) fn format_from(&mut self, start: usize, kind: Kind) {
        let range = start..self.text.len();
        self.entities.extend((!range.is_empty()).then_some(Entity { range, kind }));
    }

    /// Telegram's limits count code points.
    pub(in crate::telegram) fn length(&self) -> usize {
        self.text.chars().count()
    }

    /// The text with no formatting. Each link's URL follows its words, so that it is not lost.
    pub(in crate::telegram) fn to_plain(&self) -> String {
        self.to_plain_with(Vec::new())
    }

    /// As [`RichText::to_plain`], with more text to insert at some offsets.
    pub(super) fn to_plain_with(&self, mut insertions: Vec<(usize, String)>) -> String {
        for Entity { range, kind } in &self.entities {
            if let Kind::Link(url) | Kind::UnusableLink(url) = kind
                && !is_same_address(&self.text[range.clone()], url)
            {
                insertions.push((range.end, format!(" ({url})")));
            }
        }
        self.text_with(&mut insertions)
    }

    /// Writes the URL of each unusable link into the text, after its words.
    pub(super) fn spell_out_unusable_links(&mut self) {
        let unusable = self.entities.iter().filter_map(|Entity { range, kind }| match kind {
            Kind::UnusableLink(url) => Some((range.end, format!(" ({url})"))),
            _ => None,
        });
        let mut insertions: Vec<_> = unusable.collect();
        self.text = self.text_with(&mut insertions);
        let mut added = vec![0];
        insertions.iter().for_each(|(_, text)| added.push(added[added.len() - 1] + text.len()));
        for Entity { range, .. } in &mut self.entities {
            range.start += added[insertions.partition_point(|(at, _)| *at <= range.start)];
            range.end += added[insertions.partition_point(|(at, _)| *at < range.end)];
        }
    }

    /// The text with these insertions, which it sorts by their offsets.
    fn text_with(&self, insertions: &mut [(usize, String)]) -> String {
        insertions.sort_by_key(|(offset, _)| *offset);
        let (mut plain, mut copied) = (String::with_capacity(self.text.len()), 0);
        for (offset, insertion) in &*insertions {
            plain.extend([&self.text[copied..*offset], insertion]);
            copied = *offset;
        }
        plain + &self.text[copied..]
    }
}

/// Puts each entity before those that it contains.
pub(super) fn sort(entities: &mut [Entity]) {
    fn key(it: &Entity) -> (usize, Reverse<usize>, &Kind) {
        (it.range.start, Reverse(it.range.end), &it.kind)
    }
    entities.sort_by(|a, b| key(a).cmp(&key(b)));
}

fn is_same_address(words: &str, url: &str) -> bool {
    fn bare(address: &str) -> &str {
        let address = address.strip_prefix("http://").unwrap_or(address);
        address.strip_suffix('/').unwrap_or(address)
    }
    bare(words) == bare(url)
}
