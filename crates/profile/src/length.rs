/// How long a message's text may be. The default is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Length {
    pub(crate) characters: Option<usize>,
    pub(crate) bytes: Option<usize>,
}

impl Length {
    /// At most this many Unicode code points.
    pub const fn characters(most: usize) -> Self {
        Self { characters: Some(most), bytes: None }
    }

    /// Whether a text keeps within it.
    pub fn holds(self, text: &str) -> bool {
        self.prefix_of(text) == text.len()
    }

    /// How many bytes of a text keep within it. The time this takes does not depend on the rest.
    pub fn prefix_of(self, text: &str) -> usize {
        let text = &text[..text.floor_char_boundary(self.bytes.unwrap_or(usize::MAX))];
        // No text has more characters than bytes, so a short one is not counted.
        let most = self.characters.filter(|most| text.len() > *most);
        most.and_then(|most| text.char_indices().nth(most)).map_or(text.len(), |(end, _)| end)
    }

    /// The objection to a text that does not keep within it.
    pub fn objection(self, text: &str) -> Option<String> {
        (!self.holds(text)).then_some(())?;
        let (length, unit, most) = match self.bytes.filter(|most| text.len() > *most) {
            Some(most) => (text.len(), "bytes", most),
            None => (text.chars().count(), "characters", self.characters?),
        };
        Some(format!("the text has {length} {unit}, and a message takes {most}"))
    }

    /// What is left of it after `taken` bytes.
    pub(crate) fn less(self, taken: usize) -> Self {
        let less = |most: Option<usize>| most.map(|most| most.saturating_sub(taken));
        Self { characters: less(self.characters), bytes: less(self.bytes) }
    }
}
