//! A hash of what a body says, which a client's second try at it has too.

use blake3::{Hash, Hasher};

/// No platform takes more files in one call.
const MOST_RENAMED: usize = 50;
/// A shorter name is one that the platform gave the part, such as `photo`.
const SHORTEST_MADE_UP: usize = 8;

#[derive(Default)]
pub(super) struct Digest {
    /// A body that is not multipart.
    pub(super) whole: Option<Hash>,
    texts: Vec<(String, String)>,
    files: Vec<(String, Hash)>,
}

impl Digest {
    pub(super) fn add_text(&mut self, field: String, text: String) {
        self.texts.push((field, text));
    }

    pub(super) fn add_file(&mut self, field: String, content: Hash) {
        self.files.push((field, content));
    }

    /// Clients make up a new boundary for each try, and a new name for a file's part, to which a
    /// field refers. So the boundary is left out, and such a name is replaced by the file's index.
    pub(super) fn finish(mut self) -> Hash {
        if let Some(whole) = self.whole {
            return whole;
        }
        for (index, (field, _)) in self.files.iter_mut().enumerate().take(MOST_RENAMED) {
            let is_made_up = field.len() >= SHORTEST_MADE_UP
                && self.texts.iter().any(|(_, text)| text.contains(field.as_str()));
            if is_made_up {
                let made_up = std::mem::replace(field, format!("\0{index}"));
                self.texts.iter_mut().for_each(|(_, text)| *text = text.replace(&made_up, field));
            }
        }
        let texts = self.texts.iter().map(|(field, text)| (field, blake3::hash(text.as_bytes())));
        let mut hasher = Hasher::new();
        for (field, content) in texts.chain(self.files.iter().map(|(field, it)| (field, *it))) {
            hasher.update(blake3::hash(field.as_bytes()).as_bytes()).update(content.as_bytes());
        }
        hasher.finalize()
    }
}
