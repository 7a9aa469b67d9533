//! Removes a call's secrets from text that someone else wrote, such as an error that quotes the
//! URL.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

const MARK: &str = "[redacted]";
/// This many characters of a secret in a row are removed, so that a quote that is cut short or
/// broken up gives nothing away.
const SHORTEST_FRAGMENT: usize = 8;
/// A shorter secret, or part of one, would be found in ordinary words.
const SHORTEST_SECRET: usize = 4;
/// The names that HTML has for the punctuation in tokens and webhook paths.
const ENTITIES: [(&str, u8); 5] =
    [("colon", b':'), ("sol", b'/'), ("period", b'.'), ("lowbar", b'_'), ("equals", b'=')];

/// Finds secrets in any letter case: as they are, escaped for a URL, JSON or HTML, or in Base64.
///
/// ```
/// let redactor = botpace_profile::Redactor::new(["123:s3cret-part"]);
/// assert_eq!(
///     redactor.redact("Cannot POST /bot123%3As3cret-part/sendMessage"),
///     "Cannot POST /bot[redacted]/sendMessage"
/// );
/// ```
#[derive(Clone)]
pub struct Redactor {
    fragments: Vec<Vec<u8>>,
}

impl Redactor {
    /// A redactor for these secrets.
    pub fn new<'s>(secrets: impl IntoIterator<Item = &'s str>) -> Self {
        let mut fragments = Vec::new();
        for secret in secrets {
            // The number in `123:abc` or `123/abc` is a public id.
            let parts = secret.split([':', '/']).filter(|part| part.parse::<u64>().is_err());
            let plain = parts.chain([secret]).filter(|it| it.len() >= SHORTEST_SECRET);
            // Base64 spells a secret in one of three ways, by where in its text the secret begins.
            let encoded = (0..3)
                .filter_map(|start| secret.as_bytes().get(start..))
                .map(|rest| BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() - rest.len() % 3]));
            let encoded = encoded.filter(|it| it.len() >= SHORTEST_FRAGMENT);
            for spelling in plain.map(str::to_owned).chain(encoded) {
                let windows = spelling.as_bytes().windows(SHORTEST_FRAGMENT.min(spelling.len()));
                fragments.extend(windows.map(<[u8]>::to_ascii_lowercase));
            }
        }
        fragments.sort_unstable();
        fragments.dedup();
        Self { fragments }
    }

    /// The text with `[redacted]` in place of each secret.
    pub fn redact(&self, text: &str) -> String {
        let (starts, bytes) = unescaped(text.as_bytes());
        let mut is_secret = vec![false; text.len()];
        for index in 0..bytes.len() {
            for end in index + SHORTEST_SECRET..=bytes.len().min(index + SHORTEST_FRAGMENT) {
                if self.fragments.binary_search_by(|it| it[..].cmp(&bytes[index..end])).is_ok() {
                    is_secret[starts[index]..*starts.get(end).unwrap_or(&text.len())].fill(true);
                }
            }
        }
        let (mut redacted, mut was_secret) = (String::new(), false);
        for (index, character) in text.char_indices() {
            match (std::mem::replace(&mut was_secret, is_secret[index]), is_secret[index]) {
                (_, false) => redacted.push(character),
                (false, true) => redacted.push_str(MARK),
                (true, true) => {}
            }
        }
        redacted
    }
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Redactor")
    }
}

/// The bytes that a text stands for, in lower case, and where in the text each begins.
fn unescaped(text: &[u8]) -> (Vec<usize>, Vec<u8>) {
    let (mut starts, mut bytes, mut index) = (Vec::new(), Vec::new(), 0);
    while let Some(&first) = text.get(index) {
        starts.push(index);
        let (mut byte, mut end) = (first, index + 1);
        // An escape can stand for the start of another, as in `%253A`.
        while let Some((decoded, length)) = escape(byte, &text[end..]) {
            (byte, end) = (decoded, end + length);
        }
        bytes.push(byte.to_ascii_lowercase());
        index = end;
    }
    (starts, bytes)
}

/// The byte that `first` and the start of `rest` stand for, and how much of `rest` that takes.
fn escape(first: u8, rest: &[u8]) -> Option<(u8, usize)> {
    let number =
        |digits: &[u8], radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    match (first, rest) {
        (b'%', _) => Some((number(rest.get(..2)?, 16)?, 2)),
        (b'\\', [b'u', ..]) => Some((number(rest.get(1..5)?, 16)?, 5)),
        (b'\\', [escaped @ (b'/' | b'\\'), ..]) => Some((*escaped, 1)),
        (b'&', _) => {
            let name = &rest[..rest.iter().take(8).position(|byte| *byte == b';')?];
            let byte = match name {
                [b'#', b'x' | b'X', digits @ ..] => number(digits, 16)?,
                [b'#', digits @ ..] => number(digits, 10)?,
                b"amp" => b'&',
                _ => ENTITIES.iter().find(|(known, _)| known.as_bytes() == name)?.1,
            };
            Some((byte, name.len() + 1))
        }
        _ => None,
    }
}
