//! Checks the quotes of delimited text on its way to the CSV reader.
//!
//! That reader never objects: it lets an unclosed quote take the rest of the file, and does not
//! see a quote that follows a space.

use std::io::{self, Read};

use super::error::{ListError, Problem};
use super::limits::LARGEST_ROW;
use super::lines::Lines;
use super::record::{is_blank, trim};

/// Well-formed CSV, at most one row for each read, so that the row's number is known.
pub(super) struct Checked<'a> {
    lines: Lines<'a>,
    separator: char,
    row: String,
    handed: usize,
    /// The line on which the latest row begins.
    pub(super) number: u64,
}

impl<'a> Checked<'a> {
    pub(super) fn new(lines: Lines<'a>, separator: char) -> Self {
        Self { lines, separator, row: String::new(), handed: 0, number: 0 }
    }

    fn next_row(&mut self) -> Result<(), ListError> {
        self.row.clear();
        self.handed = 0;
        let mut is_open = false;
        while let Some((number, line)) = self.lines.next()? {
            if !is_open {
                self.number = number;
            }
            if is_open || line.contains('"') {
                let copied = copy(line, self.separator, is_open, &mut self.row);
                is_open = copied.ok_or_else(|| Problem::Quote.in_row(self.number))?;
            } else {
                self.row.push_str(line);
            }
            if number > self.number && self.row.len() > LARGEST_ROW {
                let problem = if is_open { Problem::Quote } else { Problem::Long };
                return Err(problem.in_row(self.number));
            }
            self.row.push('\n');
            if !is_open {
                return Ok(());
            }
        }
        if is_open { Err(Problem::Quote.in_row(self.number)) } else { Ok(()) }
    }
}

impl Read for Checked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.handed == self.row.len() {
            self.next_row().map_err(io::Error::other)?;
        }
        let count = (&self.row.as_bytes()[self.handed..]).read(buffer)?;
        self.handed += count;
        Ok(count)
    }
}

/// Copies a line without the spaces around its quoted cells. Returns whether it ends inside one,
/// or nothing if its quotes do not pair.
fn copy(mut rest: &str, separator: char, mut is_open: bool, row: &mut String) -> Option<bool> {
    let cell_end = |text: &str| text.find(separator).unwrap_or(text.len());
    loop {
        let cell = rest.trim_start_matches(|it| it != separator && is_blank(it));
        let quoted = if is_open { Some(rest) } else { cell.strip_prefix('"') };
        if let Some(quoted) = quoted {
            if !is_open {
                row.push('"');
            }
            let Some(close) = closing_quote(quoted) else {
                row.push_str(quoted);
                return Some(true);
            };
            let (inside, after) = (&quoted[..close], &quoted[close + 1..]);
            let (trailing, next) = after.split_at(cell_end(after));
            if trim(trailing).is_empty() {
                row.push_str(inside);
            } else if is_open || inside.contains(separator) {
                return None;
            } else {
                // The quotes of `"Big" Joe` are part of the text.
                row.push_str(&cell[..cell_end(cell)].replace('"', "\"\""));
            }
            row.push('"');
            (rest, is_open) = (next, false);
        } else {
            let (plain, next) = cell.split_at(cell_end(cell));
            row.push_str(plain);
            rest = next;
        }
        let Some(next) = rest.strip_prefix(separator) else { return Some(false) };
        row.push(separator);
        rest = next;
    }
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let quote = from + text[from..].find('"')?;
        if !text[quote + 1..].starts_with('"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}
