//! Decodes a text list into numbered lines of bounded length.

use std::io::{BufRead, BufReader, Read, Seek};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::{ListError, Problem, excerpt};
use super::limits::{LARGEST_ROW, MOST_ROWS};
use super::record::trim;

/// A text list, which can be read more than once.
pub(super) struct Text<R> {
    source: R,
    /// None for UTF-8, which is checked and not decoded, so that a bad byte is never replaced.
    encoding: Option<&'static Encoding>,
}

impl<R: Read + Seek> Text<R> {
    pub(super) fn new(source: R, label: Option<&str>) -> Result<Self, ListError> {
        let find = |label: &str| {
            Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| Problem::Label(excerpt(label)).in_list())
        };
        Ok(Self { source, encoding: label.map(find).transpose()?.filter(|it| *it != UTF_8) })
    }

    pub(super) fn encoding(&self) -> Option<&'static Encoding> {
        self.encoding
    }

    /// The text from its beginning, without a BOM. It is UTF-8 only once it is [`checked`].
    pub(super) fn bytes(&mut self) -> Result<BufReader<Box<dyn Read + '_>>, ListError> {
        self.source.rewind()?;
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(self.encoding)
            .utf8_passthru(self.encoding.is_none())
            .bom_override(true)
            .strip_bom(true)
            .build(&mut self.source);
        Ok(BufReader::new(Box::new(decoded)))
    }

    /// The lines from the first.
    pub(super) fn lines(&mut self) -> Result<Lines<'_>, ListError> {
        Ok(Lines {
            encoding: self.encoding,
            source: self.bytes()?,
            line: Vec::new(),
            number: 0,
            empty: 0,
            follows_return: false,
        })
    }
}

/// Decoded bytes as text, unless they show that the list is in another encoding.
pub(super) fn checked<'a>(
    bytes: &'a [u8],
    encoding: Option<&'static Encoding>,
) -> Result<&'a str, Problem> {
    let wrong = || Problem::Encoding(encoding.unwrap_or(UTF_8).name());
    if bytes.contains(&0) {
        return Err(Problem::Nul);
    }
    let text = str::from_utf8(bytes).map_err(|_| wrong())?;
    if encoding.is_some() && text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(wrong());
    }
    Ok(text)
}

pub(super) struct Lines<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    encoding: Option<&'static Encoding>,
    line: Vec<u8>,
    number: u64,
    empty: u64,
    follows_return: bool,
}

impl Lines<'_> {
    /// The next line and its number. LF, CRLF and CR all end one.
    pub(super) fn next(&mut self) -> Result<Option<(u64, &str)>, ListError> {
        self.number += 1;
        if !self.fill()? {
            return Ok(None);
        }
        let line = checked(&self.line, self.encoding).map_err(|it| it.in_row(self.number))?;
        self.empty += u64::from(trim(line).is_empty());
        if self.empty > MOST_ROWS {
            return Err(Problem::Rows.in_list());
        }
        // Files that were joined have a BOM in the middle, and DOS's `copy` ends them with ^Z.
        Ok(Some((self.number, line.trim_matches(['\u{feff}', '\u{1a}']))))
    }

    /// The beginning of the last line read, even if that was refused.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.line
    }

    fn fill(&mut self) -> Result<bool, ListError> {
        self.line.clear();
        if std::mem::take(&mut self.follows_return) && self.source.fill_buf()?.starts_with(b"\n") {
            self.source.consume(1);
        }
        loop {
            let bytes = self.source.fill_buf()?;
            if bytes.is_empty() {
                return Ok(!self.line.is_empty());
            }
            let end = bytes.iter().position(|it| matches!(it, b'\n' | b'\r'));
            let taken = end.unwrap_or(bytes.len());
            self.line.extend_from_slice(&bytes[..taken]);
            self.follows_return = bytes.get(taken) == Some(&b'\r');
            self.source.consume(taken + usize::from(end.is_some()));
            if self.line.len() > LARGEST_ROW {
                return Err(Problem::Long.in_row(self.number));
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}
