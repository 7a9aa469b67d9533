//! Reads CSV, TSV and bare lists.

use std::cmp::Reverse;
use std::io::{Read, Seek};

use super::error::{ListError, Problem};
use super::header::{self, Wanted};
use super::limits::HEAD_ROWS;
use super::lines::Text;
use super::quotes::Checked;
use super::record::{Record, trim};
use super::{Row, id, table};

/// The first separator wins a tie, so a list with one column is read with a comma.
const SEPARATORS: [u8; 4] = *b",;\t|";

pub(super) fn read<E: From<ListError>>(
    text: &mut Text<impl Read + Seek>,
    wanted: &Wanted,
    each: &mut impl FnMut(&[String], Row) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    let declared = text.lines()?.next()?.and_then(|(_, line)| declared_separator(line));
    let separator = declared.map_or_else(|| likeliest_separator(text, wanted), Ok)?;
    let records = records(text, separator, declared.is_some())?;
    table::read(records, Some(separator.into()), wanted, each)
}

/// Excel's `sep=;` line.
fn declared_separator(line: &str) -> Option<u8> {
    let line = line.trim_matches(['"', ' ']).to_ascii_lowercase();
    let (&separator, padding) = line.strip_prefix("sep=")?.as_bytes().split_first()?;
    let is_mark = separator == b'\t' || (separator.is_ascii_punctuation() && separator != b'"');
    (is_mark && padding.iter().all(|it| SEPARATORS.contains(it))).then_some(separator)
}

/// The separator that brings out a header or, failing that, sets the most ids apart.
fn likeliest_separator(
    text: &mut Text<impl Read + Seek>,
    wanted: &Wanted,
) -> Result<u8, ListError> {
    let mut scored = Vec::new();
    for separator in SEPARATORS {
        // An error may be this separator's fault. If not, the real reading meets it again.
        let head = records(text, separator, false)?.take(HEAD_ROWS).map_while(Result::ok);
        let head: Vec<_> = head.collect();
        let header = header::find(&head, wanted).map(|(index, _)| head[index].cells.len());
        let has_id = |record: &Record| match wanted {
            Wanted::Place(place) => id::is_likely(record.cell(*place)),
            _ => record.filled().any(id::is_likely),
        };
        let split = || head.iter().filter(|it| it.cells.len() > 1);
        let with_id = split().filter(|it| has_id(it)).count();
        // `1,234,567;Ann` has an id either way, but only its semicolon leaves a whole one.
        let certain = split().filter(|it| it.filled().any(id::is_certain)).count();
        let rows = if header == Some(1) { (0, 0, 0) } else { (with_id, certain, split().count()) };
        scored.push((separator, (header, rows)));
    }
    Ok(scored.into_iter().min_by_key(|it| Reverse(it.1)).map_or(b',', |it| it.0))
}

/// The non-empty rows.
fn records<'a, R: Read + Seek>(
    text: &'a mut Text<R>,
    separator: u8,
    skips_first_line: bool,
) -> Result<impl Iterator<Item = Result<Record, ListError>> + 'a, ListError> {
    let mut lines = text.lines()?;
    if skips_first_line {
        lines.next()?;
    }
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(Checked::new(lines, separator.into()));
    let mut fields = csv::StringRecord::new();
    let all = std::iter::from_fn(move || match reader.read_record(&mut fields) {
        Ok(false) => None,
        Ok(true) => {
            let cells = fields.iter().map(|it| trim(it).to_owned()).collect();
            Some(Ok(Record { number: reader.get_ref().number, cells, ..Record::default() }))
        }
        Err(error) => Some(Err(match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            _ => Problem::Encoding("UTF-8").in_row(reader.get_ref().number),
        })),
    });
    Ok(all.filter(|it| !it.as_ref().is_ok_and(Record::is_empty)))
}
