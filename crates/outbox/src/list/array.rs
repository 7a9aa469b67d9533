//! Reads a JSON array, one element at a time.
//!
//! The elements are cut apart here and parsed one by one, because a parser of the whole array
//! would hold an element of any size in memory.

use std::io::{BufRead, Read, Seek};

use serde_json::value::RawValue;

use super::Row;
use super::error::{ListError, Problem};
use super::header::Wanted;
use super::json::Keys;
use super::limits::LARGEST_ROW;
use super::lines::{self, Text};

pub(super) fn read<E: From<ListError>>(
    text: &mut Text<impl Read + Seek>,
    wanted: &Wanted,
    each: &mut impl FnMut(&[String], Row) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    let encoding = text.encoding();
    let mut scanner = Scanner { source: text.bytes()?, position: Position::START };
    let mut keys = Keys::default();
    let mut element = Vec::new();
    scanner.open()?;
    let mut is_closed = scanner.skip_space()? == Some(b']');
    let mut number = 0;
    while !is_closed {
        number += 1;
        let start = scanner.position;
        let end = scanner.element(&mut element)?;
        // A lost quote or bracket makes an element run on, so bad syntax is told first.
        let explain = |problem| explain(problem, &element, start, end).in_row(number);
        if element.len() > LARGEST_ROW {
            return Err(explain(Problem::Long).into());
        }
        let json = lines::checked(&element, encoding).map_err(|it| it.in_row(number))?;
        let row = keys.row(number, json, wanted).map_err(explain)?;
        if end.is_none() {
            return Err(scanner.position.fault(UNCLOSED).in_list().into());
        }
        each(&keys.columns, row)?;
        is_closed = end == Some(b']');
        if !is_closed {
            scanner.step(b',');
            scanner.skip_space()?;
        }
    }
    scanner.step(b']');
    if scanner.skip_space()?.is_some() {
        return Err(scanner.position.fault("there is more after the array").in_list().into());
    }
    Ok(keys.columns)
}

const UNCLOSED: &str = "the list ends before the array is closed";

/// The fault in an element's syntax, placed in the whole text, or else `problem`.
fn explain(problem: Problem, element: &[u8], start: Position, end: Option<u8>) -> Problem {
    let Err(error) = serde_json::from_slice::<&RawValue>(element) else {
        // Half a surrogate pair is found only when its string is decoded.
        return match problem {
            Problem::Json(why) => start.fault(without_position(&why)),
            other => other,
        };
    };
    let after = |bytes: &[u8]| bytes.iter().fold(start, |position, it| position.after(*it));
    if error.is_eof() {
        return match end {
            _ if element.len() > LARGEST_ROW => problem,
            Some(_) => after(element).fault("expected a whole value"),
            None => after(element).fault(UNCLOSED),
        };
    }
    let above = element.split_inclusive(|it| *it == b'\n').take(error.line().saturating_sub(1));
    let offset = (above.map(<[u8]>::len).sum::<usize>() + error.column()).saturating_sub(1);
    let position = after(element.get(..offset).unwrap_or(element));
    match without_position(&error.to_string()) {
        "trailing characters" => position.fault("expected `,` or `]`"),
        why => position.fault(why),
    }
}

/// The parser counts lines and columns from the beginning of the element.
fn without_position(message: &str) -> &str {
    message.rsplit_once(" at ").map_or(message, |it| it.0)
}

/// A place in the text, as an editor shows it.
#[derive(Clone, Copy)]
struct Position {
    line: u64,
    column: u64,
    follows_return: bool,
}

impl Position {
    const START: Self = Self { line: 1, column: 1, follows_return: false };

    fn after(self, byte: u8) -> Self {
        let (line, column) = match byte {
            b'\n' if self.follows_return => (self.line, 1),
            b'\n' | b'\r' => (self.line + 1, 1),
            // These bytes continue a character.
            0x80..=0xbf => (self.line, self.column),
            _ => (self.line, self.column + 1),
        };
        Self { line, column, follows_return: byte == b'\r' }
    }

    fn fault(self, why: &str) -> Problem {
        Problem::Syntax { why: why.to_owned(), line: self.line, column: self.column }
    }
}

struct Scanner<R> {
    source: R,
    /// That of the next byte.
    position: Position,
}

impl<R: BufRead> Scanner<R> {
    /// Passes the opening bracket, and the lines of comment that may stand above it.
    fn open(&mut self) -> Result<(), ListError> {
        while let Some(byte) = self.skip_space()? {
            self.step(byte);
            if byte == b'[' {
                break;
            }
            self.skip_while(|it| !matches!(it, b'\n' | b'\r'))?;
        }
        Ok(())
    }

    /// Reads up to the `,` or `]` that ends an element and returns it, or stops once the element
    /// is too long.
    fn element(&mut self, element: &mut Vec<u8>) -> Result<Option<u8>, ListError> {
        element.clear();
        let (mut depth, mut is_string, mut is_escaped) = (0_usize, false, false);
        self.skip_while(|byte| {
            match byte {
                _ if element.len() > LARGEST_ROW => return false,
                _ if is_escaped => is_escaped = false,
                b'"' => is_string = !is_string,
                _ if is_string => is_escaped = byte == b'\\',
                b',' | b']' if depth == 0 => return false,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            element.push(byte);
            true
        })
    }

    fn skip_space(&mut self) -> Result<Option<u8>, ListError> {
        self.skip_while(|it| it.is_ascii_whitespace())
    }

    /// Returns the first byte that is not skipped, and leaves it unread.
    fn skip_while(&mut self, mut skips: impl FnMut(u8) -> bool) -> Result<Option<u8>, ListError> {
        loop {
            let bytes = self.source.fill_buf()?;
            let count = bytes.iter().take_while(|it| skips(**it)).count();
            self.position = bytes[..count].iter().fold(self.position, |at, it| at.after(*it));
            let next = bytes.get(count).copied();
            self.source.consume(count);
            if next.is_some() || count == 0 {
                return Ok(next);
            }
        }
    }

    /// Passes the byte that was just looked at.
    fn step(&mut self, byte: u8) {
        self.source.consume(1);
        self.position = self.position.after(byte);
    }
}
