//! Streams a sheet's cells as rows of text.

use std::io::{Read, Seek};

use calamine::{DataRef, ExcelDateTime, Xlsx};

use super::archive::damaged;
use super::error::{Flaw, ListError, Problem};
use super::fault::NO_RESULT;
use super::format::SECONDS_A_DAY;
use super::limits::{EXACT_DIGITS, LARGEST_ROW, MOST_COLUMNS};
use super::record::{Record, trim};
use super::styles::Styles;

/// The serial number of the first day after the year 9999, where a spreadsheet's dates end.
const END_OF_DATES: f64 = 2_958_466.0;

/// The non-empty rows. `is_uncalculated` says that a formula's result of 0 is only a placeholder.
pub(super) fn records<'a, R: Read + Seek>(
    workbook: &'a mut Xlsx<R>,
    name: &str,
    mut styles: Styles,
    is_uncalculated: bool,
) -> Result<impl Iterator<Item = Result<Record, ListError>> + use<'a, R>, ListError> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let mut record = Record::default();
    let (mut bytes, mut has_ended) = (0, false);
    let mut cell_numbers = 0..u32::MAX;
    let mut next = move || {
        while !has_ended {
            let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? else {
                has_ended = true;
                break;
            };
            let cell_number = cell_numbers.next().unwrap_or(u32::MAX);
            let lacks_result = cell.formula.is_some()
                && (cell.value == DataRef::Empty || (is_uncalculated && is_zero(&cell.value)));
            let (text, flaw) = match &cell.value {
                // Scripts write formulas without results, and such a row would pass for empty.
                DataRef::Empty if lacks_result => (String::new(), Some(Flaw::Formula)),
                value => text_of(value),
            };
            if text.is_empty() && flaw.is_none() {
                continue;
            }
            let (number, index) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
            let mut finished = None;
            if number != record.number {
                bytes = 0;
                finished =
                    Some(std::mem::replace(&mut record, Record { number, ..Record::default() }));
            }
            let shown = if lacks_result {
                Some(NO_RESULT.to_owned())
            } else {
                styles.shown(cell_number, index, &cell.value, &text)
            };
            bytes += text.len().max(shown.as_ref().map_or(0, String::len));
            if index >= MOST_COLUMNS {
                return Err(Problem::Columns.in_row(number));
            } else if bytes > LARGEST_ROW {
                return Err(Problem::Long.in_row(number));
            } else if index < record.cells.len() {
                return Err(damaged(format_args!("the cells of row {number} are out of order")));
            }
            record.cells.resize(index, String::new());
            record.cells.push(text);
            record.flaws.extend(flaw.map(|it| (index, it)));
            record.shown.extend(shown.map(|it| (index, it)));
            if let Some(finished) = finished.filter(|it| !it.is_empty()) {
                return Ok(Some(finished));
            }
        }
        Ok(Some(std::mem::take(&mut record)).filter(|it| !it.is_empty()))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

fn is_zero(value: &DataRef<'_>) -> bool {
    match value {
        DataRef::Float(number) => *number == 0.0,
        DataRef::DateTime(time) => time.as_f64() == 0.0,
        _ => false,
    }
}

/// A cell's plain text, which no number format has changed, and what its type says against it as an id.
fn text_of(value: &DataRef<'_>) -> (String, Option<Flaw>) {
    match value {
        DataRef::Empty => (String::new(), None),
        DataRef::String(text) => (trim(text).to_owned(), None),
        DataRef::SharedString(text) => (trim(text).to_owned(), None),
        DataRef::Int(number) => (number.to_string(), None),
        DataRef::Float(number) => float(*number),
        DataRef::Bool(true) => ("TRUE".to_owned(), Some(Flaw::Other)),
        DataRef::Bool(false) => ("FALSE".to_owned(), Some(Flaw::Other)),
        DataRef::Error(error) => (error.to_string(), Some(Flaw::Other)),
        DataRef::DateTime(time) => (date(time), Some(Flaw::Date)),
        DataRef::DateTimeIso(text) => {
            (text.trim_end_matches("T00:00:00").replacen('T', " ", 1), Some(Flaw::Date))
        }
        DataRef::DurationIso(text) => (text.clone(), Some(Flaw::Date)),
    }
}

fn float(number: f64) -> (String, Option<Flaw>) {
    if number.abs() >= 10_f64.powi(EXACT_DIGITS as i32) {
        (number.to_string(), Some(Flaw::Rounded))
    } else if number.fract() == 0.0 {
        (number.to_string(), None)
    } else {
        // A spreadsheet shows 0.1 + 0.2 as 0.3.
        let shown = format!("{number:.*e}", EXACT_DIGITS - 1).parse().unwrap_or(number);
        (shown.to_string(), Some(Flaw::Fraction))
    }
}

fn date(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if !(0.0..END_OF_DATES).contains(&days) {
        return days.to_string();
    }
    if time.is_duration() || days < 1.0 {
        let seconds = (days * SECONDS_A_DAY).round() as u64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
